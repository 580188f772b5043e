"""The `collector` command. Each module here is a subcommand."""

import click

from surveydb.commands import Commands


@click.group(cls=Commands, package=__name__)
@click.version_option(package_name="wifiloc")
def main() -> None:
    """Build radio maps from Wi-Fi surveys, and locate scans on them.

    \b
      collector build survey.db -o site.map
      agent scan --json | collector locate site.map -
    """
