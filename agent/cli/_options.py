"""Options that several subcommands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from surveydb.channels import band_of, frequency_of
from surveydb.records import MAX_TEXT

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

DEFAULT_DB = Path("survey.db")
DEFAULT_SAMPLES = 30
FLOOR = click.IntRange(-1000, 1000)
FILE = click.Path(dir_okay=False, path_type=Path)


def name(_context: object, _option: object, text: str | None) -> str | None:
    """Check a name that goes into the survey."""
    if text is not None and not (0 < len(text.strip()) <= MAX_TEXT and text.isprintable()):
        raise click.BadParameter(f"give 1 to {MAX_TEXT} printable characters.")
    return text and text.strip()


def _frequencies(_context: object, _option: object, text: str | None) -> set[int]:
    found = set()
    for part in text.replace(",", " ").split() if text else ():
        number = int(part) if part.isdecimal() and len(part) < 5 else 0
        if not (frequency := number if band_of(number) else frequency_of(number)):
            raise click.BadParameter(f"{part} is no channel number and no frequency in MHz.")
        found.add(frequency)
    if text is not None and not found:
        raise click.BadParameter("give at least one channel, or leave the option out for all.")
    return found


def _together(*options: Decorator) -> Decorator:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


db = click.option(
    "--db", type=FILE, metavar="FILE", help=f"The survey file.  [default: {DEFAULT_DB}]"
)
storey = _together(
    click.option("--floor", type=FLOOR, metavar="N", help="The floor; B1 is -1."),
    click.option("--building", callback=name, help="The building's name."),
)
upload = click.option(
    "--upload", metavar="URL", help="Also send the scans to this address from `collector serve`."
)
prune = click.option(
    "--prune", is_flag=True, help="Remove unlabelled scans from the file once the server has them."
)
radio = _together(
    click.option(
        "--iface",
        "interfaces",
        multiple=True,
        metavar="NAME",
        help="The Wi-Fi interface, if there are several. Repeat it to share the channels out.",
    ),
    click.option("--monitor", is_flag=True, help="Listen to beacons instead of scanning."),
    click.option(
        "--disconnect", is_flag=True, help="Let --monitor cut the card's connection while it runs."
    ),
    click.option(
        "--channels",
        "frequencies",
        metavar="LIST",
        callback=_frequencies,
        help="Only these, by number or in MHz: 1,6,11,5180.",
    ),
    click.option("--device", callback=name, help="Record under this name, not the card's id."),
)
