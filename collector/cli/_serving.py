"""Options of the commands around the server."""

import re
from pathlib import Path

import click

FILE = click.Path(dir_okay=False, path_type=Path)
_UNITS_S = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}

tokens_option = click.option(
    "--tokens",
    type=FILE,
    envvar="COLLECTOR_TOKENS",
    show_envvar=True,
    help="The file of secrets, if not the one in your configuration folder.",
)


def age(_context: object, _option: object, text: str | None) -> float | None:
    """Read an age such as 30d as seconds."""
    if text is None:
        return None
    if text.strip().endswith("M"):
        raise click.BadParameter("M could be minutes or months. Write m for minutes, or use days.")
    if not (match := re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([smhdw])", text.strip().lower())):
        raise click.BadParameter("give a number and s, m, h, d or w, such as 30d.")
    return float(match[1]) * _UNITS_S[match[2]]
