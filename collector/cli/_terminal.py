"""Tables on standard output; messages and progress on standard error."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import click

from collector.progress import Progress, quietly
from surveydb.text import printable


def say(message: object) -> None:
    click.echo(printable(message), err=True)


def cell(value: object) -> str:
    if value is None:
        return "-"
    return f"{value:.2f}" if isinstance(value, float) else printable(value)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], indent: str = "") -> None:
    """Print aligned columns. Nothing is cut to fit the terminal, or taken for markup."""
    from rich.cells import cell_len

    values = [list(row) for row in rows]
    lines = [list(header), *([cell(value) for value in row] for row in values)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    numeric = [any(isinstance(row[at], int | float) for row in values) for at in range(len(header))]
    for number, line in enumerate(lines):
        gaps = [" " * (width - cell_len(text)) for text, width in zip(line, widths, strict=True)]
        parts = zip(line, gaps, numeric, strict=True)
        text = "  ".join(gap + text if right else text + gap for text, gap, right in parts)
        click.secho(indent + text.rstrip(), bold=number == 0)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Yield a function that shows a step and the share done, if a terminal is watching."""
    if not sys.stderr.isatty():
        yield quietly
        return
    from rich.console import Console
    from rich.progress import BarColumn, TextColumn, TimeElapsedColumn
    from rich.progress import Progress as Bar

    columns = BarColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Bar(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=1)
        yield lambda step, done: bar.update(task, description=step, completed=done)
