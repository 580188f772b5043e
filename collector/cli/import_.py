"""collector import"""

from collections import Counter

import click

from collector.cli._input import ReadingCommand, input_options
from collector.cli._terminal import progress_bar
from collector.formats import Options
from collector.formats.importing import Taken, import_files
from surveydb.text import counted, printable

MAX_LISTED = 12
"""More files than this are summed up by format."""


@click.command("import", cls=ReadingCommand)
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("--db", default="survey.db", metavar="FILE", help="The survey to add to, or to make.")
@click.option("--dry-run", is_flag=True, help="Only say what would be imported.")
@input_options
def command(files: tuple[str, ...], db: str, dry_run: bool, reading: Options) -> None:
    """Add tables, other tools' data or other surveys to a survey.

    Each FILE is a file or a folder, recognised by content, or - for JSON lines. A failed import
    changes nothing, and a repeated one adds nothing.

    \b
      collector import scans.csv aps.csv --db survey.db
      collector import plan.xlsx --units ft --floor 2 --column point=Desk --dry-run
    """

    with progress_bar() as progress:
        result = import_files(files, db, reading, dry_run=dry_run, progress=progress)
    groups: dict[str, list[Taken]] = {}
    for taken in result.files:
        key = taken.file if len(result.files) <= MAX_LISTED else taken.format
        groups.setdefault(key, []).append(taken)
    lines = [line for group in groups.values() for line in _account(group)]
    passed = [
        f"{path}: skipped, as {why.split('. ')[0]}." for path, why in result.passed_over.items()
    ]
    if len(passed) > MAX_LISTED:
        passed[MAX_LISTED:] = [f"{len(passed) - MAX_LISTED:,} more files were skipped."]
    added = f"{counted(result.new, 'new scan')} to {db}."
    ending = f"Would add {added} Nothing was changed." if dry_run else f"Added {added}"
    for line in [*lines, *passed, ending]:
        click.echo(printable(line))


def _account(group: list[Taken]) -> list[str]:
    def total(field: str) -> int:
        return sum(getattr(taken, field) for taken in group)

    parts = []
    if scans := total("scans"):
        parts += [f"{counted(scans, 'scan')} ({total('placed'):,} with a position)"]
        parts += [counted(total("readings"), "reading")]
    if total("ap_positions"):
        parts += [counted(total("ap_positions"), "AP position")]
    if total("plans"):
        parts += ["floor plan"]
    skipped = sum((Counter(taken.skipped) for taken in group), Counter[str]())
    skipped["scans that the survey already has"] = scans - total("new")
    name = group[0].file if len(group) == 1 else counted(len(group), "file")
    return [
        f"{name} ({group[0].format}): {', '.join(parts) or 'nothing'}",
        *(f"  skipped {what}: {count:,}" for what, count in skipped.items() if count),
        *dict.fromkeys(f"  {note}" for taken in group for note in taken.notes),
    ]
