"""Print how algorithms compare."""

from collections.abc import Mapping
from typing import Any

import click

from collector.cli._terminal import print_table

_COLUMNS = {
    "located": ("located", "the scans that got a position; the other columns count only these"),
    "expected_error": (
        "expected m",
        "the mean error to expect of new scans; the other errors read high",
    ),
    "mean": ("mean m", "the mean distance from the true position"),
    "median": ("median m", "half of the fixes were nearer than this"),
    "p95": ("95% m", "19 fixes in 20 were nearer than this"),
    "floor_accuracy": ("floor %", "fixes on the right floor"),
    "point_accuracy": ("point %", "fixes that name the true point, or the nearest surveyed one"),
    "radius_coverage": ("in radius %", "fixes whose radius holds the truth; it aims at 90"),
}


def print_scores(scores: Mapping[str, Mapping[str, Any]], several_floors: bool = True) -> None:
    """One row for each algorithm, then what each column means. `--json` has many more figures."""
    keys = [key for key in _COLUMNS if any(_matters(key, row) for row in scores.values())]
    if not several_floors and all(row["floor_accuracy"] == 1 for row in scores.values()):
        keys.remove("floor_accuracy")
    titles = [_COLUMNS[key][0] for key in keys]
    scales = [100 if title.endswith("%") else 1 for title in titles]
    rows = (
        [name, *(row[key] and row[key] * scale for key, scale in zip(keys, scales, strict=True))]
        for name, row in scores.items()
    )
    print_table(["algorithm", *titles], rows)
    click.echo()
    for title, meaning in map(_COLUMNS.__getitem__, keys):
        click.echo(f"  {title:<13}{meaning}")


def _matters(key: str, row: Mapping[str, Any]) -> bool:
    if key == "located":
        return bool(row["located"] < row["scans"])
    if key == "radius_coverage" and "held_out" in row:
        return False  # The radius is sized for real scans, which meet no gap in the survey.
    return row.get(key) is not None
