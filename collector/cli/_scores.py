"""Print how algorithms compare."""

from collections.abc import Mapping
from typing import Any

from collector.cli._terminal import print_table

_METRES = "mean", "std", "median", "p67", "p75", "p95", "max"
_SHARES = {
    "floor_accuracy": "floor %",
    "point_accuracy": "point %",
    "radius_coverage": "in radius %",
}


def print_scores(scores: Mapping[str, Mapping[str, Any]]) -> None:
    """One row for each algorithm, without the columns that the data cannot fill."""
    titles = {"located": "located", "expected_error": "expected m"}
    titles |= {key: f"{key} m" for key in _METRES} | {"ipin_score": "IPIN m"} | _SHARES
    if any("held_out" in row for row in scores.values()):
        del titles["radius_coverage"]  # The radius is sized for real scans, which meet no gap.
    keys = [key for key in titles if any(row.get(key) is not None for row in scores.values())]
    rows = (
        [name, *(100 * row[key] if key in _SHARES and row[key] else row[key] for key in keys)]
        for name, row in scores.items()
    )
    print_table(["algorithm", *(titles[key] for key in keys)], rows)
