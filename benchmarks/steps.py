"""What each published step is worth.

One step of [WKNN-SAP or WSKNN](reference/algorithms.md) is switched off at a time, first from our
defaults and then from `--preset paper`. *Ratio* is as under [accuracy](#accuracy). *Moved* is the
share of fixes that the change moves by over 1 cm. *Bed* is the mean error on a [simulated copy of
the paper's test bed](#the-papers-own-figures).

[table]

Clustering does not pay. We found no thresholds under which it beat averaging the same neighbours,
so the defaults let it act only on groups that are clearly apart. The gain over the preset comes
from the additive distance, as putting each part back to the preset's values shows:

[table]

In WSKNN, either search does as well without the other:

[table]

The distance and the weights matter most. The searches gain a little while they are tied to their
start, and lose a lot when they may cross the whole subarea, as in the preset:

[table]

Independence: the ratios are held back, as under [accuracy](#accuracy). The beds are simulated.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from benchmarks.common import baselines, build, geometric_mean, load, mean_error, print_table, trial
from collector.evaluation.scoring import Trial
from collector.maps.radiomap import RadioMap
from collector.scans.table import Scans
from tests.testbeds import Bed, sap_bed, wsknn_bed

Changes = dict[str, Any]
Cases = list[tuple[RadioMap, Scans]]

SEEDS = range(5)
BEDS = {"wknn-sap": sap_bed, "wsknn": wsknn_bed}
PAPER = {"preset": "paper"}
MOVED_M = 0.01

STEPS: dict[str, dict[str, Changes]] = {
    "wknn-sap": {
        "1, dynamic neighbours (10 instead)": {"dynamic": False, "max_neighbours": 10},
        "2, isolated points": {"isolation": False},
        "3, must-links": {"must_links": False},
        "4 to 6, clustering": {"clustering": "none"},
        "5, mending": {"mending": False},
        "7, weights": {"power": 0},
    },
    "wsknn": {
        "1, subarea match": {"match_subarea": False},
        "2, weights": {"power": 0},
        "3, selection": {"selection": False},
        "5, gradient search": {"gradient": False},
        "6, exhaustive search": {"exhaustive": "none"},
        "4 to 6, both searches": {"gradient": False, "exhaustive": "none"},
    },
}
DEPARTURES = {
    "wknn-sap": {
        "distance": ("form", "p"),
        "AP sets": ("min_share",),
        "margin": ("margin", "margin_share", "max_neighbours"),
        "metres": ("isolation_m", "link_m"),
        "preference": ("p_coefficient",),
        "final points and weights": ("k", "epsilon", "power"),
    },
    "wsknn": {
        "distance and weights": ("distance", "by_share", "min_share", "k", "epsilon", "power"),
        "floor from step 1 alone": ("subarea_distance", "favour"),
        "square": ("square_m",),
        "size of subareas": ("subarea_points",),
        "unweighted J": ("by_variance",),
        "no stretch": ("stretch",),
        "no anchor": ("anchor",),
        "no anchor and no reach": ("anchor", "reach_m"),
    },
}
"""Where the defaults leave the papers, and the settings that each departure changes."""


@cache
def public() -> Cases:
    return [(build(name), load(name, "test")) for name in baselines()]


@cache
def simulated(make: Callable[[int], Bed]) -> Cases:
    beds = map(make, SEEDS)
    return [(RadioMap.from_scans([b.survey], b.site, prepare=()), b.test) for b in beds]


def trials(cases: Cases, name: str, changes: Changes) -> list[Trial]:
    return [trial(radio_map, test, name, **changes) for radio_map, test in cases]


def means(cases: Cases, results: list[Trial]) -> list[float]:
    return [mean_error(case[0], result) for case, result in zip(cases, results, strict=True)]


def scores(name: str, base: Changes, changes: Changes) -> list[str]:
    """The ratio on the public sets, the share of their fixes that move, and metres on the bed."""
    before, after = trials(public(), name, base), trials(public(), name, base | changes)
    nearest = [peers["nearest_m"] for peers in baselines().values()]
    ratio = geometric_mean(np.divide(means(public(), after), nearest))
    moved = [
        np.mean(np.hypot(a.fixes.x - b.fixes.x, a.fixes.y - b.fixes.y) > MOVED_M)
        for a, b in zip(before, after, strict=True)
    ]
    bed = simulated(BEDS[name])
    metres = np.mean(means(bed, trials(bed, name, base | changes)))
    return [f"{ratio:.3f}", f"{np.mean(moved):.1%}" if changes else "", f"{metres:.2f}"]


def print_steps(name: str) -> None:
    rows = {"nothing": {}} | STEPS[name]
    print_table(
        [f"`{name}` without", "ratio", "moved", "bed, m", "paper: ratio", "moved", "bed, m"],
        ([step, *scores(name, {}, off), *scores(name, PAPER, off)] for step, off in rows.items()),
    )


def print_departures(name: str) -> None:
    paper = public()[0][0].locator(name, "paper").settings
    print_table(
        [f"`{name}` with the preset's", "ratio", "moved", "bed, m"],
        (
            [label, *scores(name, {}, {key: paper[key] for key in keys})]
            for label, keys in DEPARTURES[name].items()
        ),
    )


if __name__ == "__main__":
    for each in BEDS:
        print_steps(each)
        print_departures(each)
