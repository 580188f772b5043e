"""How accurate `blend` is on the public test sets, and how honest its radius and status are.

    python -m benchmarks.blend [PLOT.png]

Each map is built from a set's training file alone. The tables are those of docs/blend.md and
docs/trust.md.
"""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from benchmarks.common import baselines, build, geometric_mean, load, mean_error, print_table, trial
from collector import algorithms
from collector.algorithms.blend import BlendSettings
from collector.evaluation.crossval import cross_validate
from collector.evaluation.scoring import Trial
from collector.maps.fixes import OK
from collector.maps.radiomap import RadioMap

Row = Sequence[object]

site = cache(build)


@cache
def tested(name: str, algorithm: str = "blend") -> Trial:
    return trial(site(name), load(name, "test"), algorithm)


def accuracy() -> Iterator[Row]:
    ratios = []
    for name, peer in baselines().items():
        result = tested(name)
        error = mean_error(site(name), result)
        peers = peer["nearest_m"], peer["forest_m"], peer["tuned_wknn_m"]
        ratios.append((error / peers[0], error / min(peers[1:])))
        floors = 100 * result.metrics()["floor_accuracy"], peer["nearest_floor_pct"]
        yield name, error, *peers, *ratios[-1], *floors
    means = (f"{geometric_mean(column):.3f}" for column in zip(*ratios, strict=True))
    yield "geometric mean", "", "", "", "", *means, "", ""


def members() -> Iterator[Row]:
    """What the tuning, each member and the smoothing are worth."""
    defaults = {"sharpness": BlendSettings().sharpness, "kriging": BlendSettings().kriging}
    for label, settings in (
        ("the default settings", defaults),
        ("the likelihood alone", {"kriging": 0}),
        ("kriging alone", {"kriging": 1}),
        ("no smoothing", {"smoothing": 0.001}),
    ):
        ratios = [
            mean_error(site(name), trial(site(name), load(name, "test"), **settings))
            / mean_error(site(name), tested(name))
            for name in baselines()
        ]
        yield label, f"{geometric_mean(ratios) - 1:+.1%}", f"{max(ratios) - 1:+.1%}"


def other_devices() -> Iterator[Row]:
    for name in baselines():
        test, usual = load(name, "test"), mean_error(site(name), tested(name))
        shifted = (replace(test, rssi=np.minimum(test.rssi + db, -1)) for db in (-10, 10))
        errors = (mean_error(site(name), trial(site(name), scans)) for scans in shifted)
        yield name, *(f"{error / usual - 1:+.1%}" for error in errors)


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


def plot(path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure((7, 4), layout="constrained")
    axes, names = figure.subplots(), list(baselines())
    nearest = np.array([peer["nearest_m"] for peer in baselines().values()])
    for label, marker, errors in (
        ("random forest", "s", [peer["forest_m"] for peer in baselines().values()]),
        (
            "WKNN tuned on the test set",
            "^",
            [peer["tuned_wknn_m"] for peer in baselines().values()],
        ),
        ("blend", "o", [mean_error(site(name), tested(name)) for name in names]),
    ):
        axes.plot(errors / nearest, names, marker, label=label)
    axes.axvline(1, color="grey")
    axes.invert_yaxis()
    axes.grid(axis="y", alpha=0.3)
    axes.set_xlabel("mean error over that of the nearest neighbour (lower is better)")
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(path, dpi=110)


def main() -> None:
    peers = "nearest, m", "forest, m", "tuned WKNN, m"
    ratios = "over nearest", "over the better peer"
    print_table(("set", "blend, m", *peers, *ratios, "floor, %", "nearest's floor, %"), accuracy())
    print_table(("with", "error", "on the worst set"), members())
    print_table(("set", "10 dB lower", "10 dB higher"), other_devices())
    thirds = "error in the tightest third, m", "in the widest third, m"
    errors = "cross-validation expects, m", "test error, m"
    print_table(
        ("set", "coverage", "mean radius, m", *thirds, "other algorithms", *errors), radius()
    )
    print_table(("set", "ordinary scans", "a floor left out", "a building left out"), not_here())
    if sys.argv[1:]:
        plot(sys.argv[1])


if __name__ == "__main__":
    main()
