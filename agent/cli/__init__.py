"""The ``agent`` command. Each module here is one subcommand."""

import click

from surveydb.commands import Commands

SUMMARIES = {
    "doctor": "Check that this machine can scan.",
    "scan": "Record scans, at a point or anywhere.",
    "survey": "Be guided from point to point, or along a walk.",
    "points": "List or correct the surveyed points.",
    "upload": "Send a survey's scans to a collector.",
}


@click.group(cls=Commands, package=__name__, summaries=SUMMARIES)
@click.version_option(package_name="wifiloc")
def main() -> None:
    """Record Wi-Fi signal levels once a second, for `collector` to map and locate.

    \b
    agent doctor
    agent scan --point kitchen
    agent scan --json | collector locate site.map -
    """
