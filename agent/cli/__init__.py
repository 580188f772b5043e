"""The ``agent`` command. Each module here is one subcommand."""

import click

from surveydb.commands import Commands


@click.group(cls=Commands, package=__name__)
@click.version_option(package_name="wifiloc")
def main() -> None:
    """Record Wi-Fi signal levels once a second, for `collector` to map and locate.

    \b
    agent doctor
    agent scan --point kitchen
    agent scan --json | collector locate site.map -
    """
