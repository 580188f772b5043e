"""Radius and status.

*Coverage* is the share of test scans whose [radius](reference/trust.md) holds the truth, with
`blend`. It aims at 90%. The thirds are the scans with the smallest and the largest radius. *Other
algorithms* is the range of their coverage. The last two columns compare what `collector evaluate
survey.db` expects with what happened.

[table]

Next is the share of test scans that are `uncertain` or `unknown`. It should be low for ordinary
scans. It should be high when a floor or a building is left out of the survey, and that floor's or
building's scans are located. `tut3` and `tut4` are crowdsourced.

[table]

Independence: partly tuned on. Each map is calibrated on its own survey, but misses on the test sets
prompted the radius's lower bound and the threshold for `uncertain`. Their values were then set on
held-out training data.
"""

from collections.abc import Iterator

import numpy as np

from benchmarks.blend import Row, site, tested
from benchmarks.common import baselines, load, print_table
from collector import algorithms
from collector.evaluation.crossval import cross_validate
from collector.maps.fixes import OK
from collector.maps.radiomap import RadioMap


def radius() -> Iterator[Row]:
    for name in baselines():
        result = tested(name)
        metrics, located = result.metrics(), result.located
        by_radius = result.errors[located][np.argsort(result.fixes.radius[located])]
        tight, _, wide = (part.mean() for part in np.array_split(by_radius, 3))
        others = [
            tested(name, other).metrics()["radius_coverage"] for other in algorithms.names()[1:]
        ]
        yield (
            *(name, f"{metrics['radius_coverage']:.1%}", metrics["mean_radius"], tight, wide),
            f"{min(others):.0%} to {max(others):.0%}",
            *(cross_validate(site(name).locator()).expected_error, metrics["mean"]),
        )


def not_here() -> Iterator[Row]:
    for name in baselines():
        ordinary = np.mean(tested(name).fixes.status != OK)
        yield (
            name,
            f"{ordinary:.1%}",
            left_out(name, "building", "floor"),
            left_out(name, "building"),
        )


def left_out(name: str, *fields: str) -> str:
    """Leave out each floor or building in turn: the share of its test scans that are flagged."""
    train, test = load(name, "train"), load(name, "test")
    surveyed, asked = (
        np.array([str([getattr(head.point, field) for field in fields]) for head in scans.heads])
        for scans in (train, test)
    )
    if len(parts := np.unique(surveyed)) < 2:
        return ""
    flagged = []
    for part in parts:
        rest = RadioMap.from_scans([train.take(surveyed != part)], prepare=())
        flagged.extend(rest.locate_many(test.take(asked == part)).status != OK)
    return f"{np.mean(flagged):.0%}"


def main() -> None:
    thirds = "error in the tightest third, m", "in the widest third, m"
    errors = "cross-validation expects, m", "test error, m"
    print_table(
        ("set", "coverage", "mean radius, m", *thirds, "other algorithms", *errors), radius()
    )
    print_table(("set", "ordinary scans", "a floor left out", "a building left out"), not_here())


if __name__ == "__main__":
    main()
