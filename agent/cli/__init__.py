"""The ``agent`` command. Each module here is one subcommand."""

import importlib
import sys
from typing import Any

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
    # sqlite-utils loads NumPy and pandas if it finds them, which would triple our memory.
    hidden: dict[str, Any] = dict.fromkeys({"numpy", "pandas"} - sys.modules.keys())
    sys.modules.update(hidden)
    importlib.import_module("sqlite_utils")
    for name in hidden:
        del sys.modules[name]
