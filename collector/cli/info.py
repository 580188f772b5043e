from typing import Any

import click
import msgspec

from collector.cli._input import ReadingCommand, input_options
from collector.cli._terminal import print_table
from collector.formats import Options
from collector.reports.summary import Summary, summarise
from surveydb.text import printable

MOST_FLOORS = 40


@click.command("info", cls=ReadingCommand)
@click.argument("subject", metavar="[SURVEY|MAP]", default="survey.db")
@click.option("--aps", is_flag=True, help="List every AP too.")
@click.option("--json", "as_json", is_flag=True, help="Print everything as one object.")
@input_options
def command(subject: str, aps: bool, as_json: bool, reading: Options) -> None:
    """Summarise a survey, a map, or any file that can be imported.

    \b
      collector info survey.db
      collector info site.map --aps
    """

    summary = summarise(subject, reading)
    if as_json:
        click.echo(msgspec.json.format(msgspec.json.encode(summary)))
        return
    click.secho(printable(f"{subject}: {summary.kind}"), bold=True)
    for name, text in summary.facts().items():
        click.echo(f"  {name:<9}{printable(text)}")
    _print_floors(summary)
    if aps:
        rows = [msgspec.structs.astuple(ap) for ap in summary.aps]
        _print_filled(["AP", "SSID", "MHz", "scans", "strongest dBm"], rows)
    if summary.notes:
        click.echo("\n".join(["", *map(printable, summary.notes)]))


def _print_floors(summary: Summary) -> None:
    rows = [
        (
            *(at.building, at.floor, at.points, at.scans, at.aps, at.width, at.depth),
            *(at.rooms or None, "yes" if at.plan else None),
        )
        for at in summary.floors[:MOST_FLOORS]
    ]
    header = ["building", "floor", "points", "scans", "APs", "width m", "depth m", "rooms", "plan"]
    _print_filled(header, rows)
    if len(summary.floors) > MOST_FLOORS:
        click.echo(f"  and {len(summary.floors) - MOST_FLOORS:,} more (--json lists all)")


def _print_filled(header: list[str], rows: list[Any]) -> None:
    """Print the columns that hold anything."""
    if kept := [at for at in range(len(header)) if any(row[at] is not None for row in rows)]:
        click.echo()
        print_table([header[at] for at in kept], ([row[at] for at in kept] for row in rows), "  ")
