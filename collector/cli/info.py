import click
import msgspec

from collector.cli._input import ReadingCommand, input_options
from collector.cli._terminal import print_table
from collector.formats import Options
from collector.reports.summary import summarise
from collector.reports.words import Row, filled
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
    _print([floor.row() for floor in summary.floors[:MOST_FLOORS]])
    if len(summary.floors) > MOST_FLOORS:
        click.echo(f"  and {len(summary.floors) - MOST_FLOORS:,} more (--json lists all)")
    _print([ap.row() for ap in summary.aps] if aps else [])
    if summary.notes:
        click.echo("\n".join(["", *map(printable, summary.notes)]))


def _print(rows: list[Row]) -> None:
    if rows:
        click.echo()
        print_table(*filled(rows), "  ")
