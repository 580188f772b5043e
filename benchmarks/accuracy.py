"""Every algorithm, with its defaults, on the eleven public sets: ``python -m benchmarks.accuracy``.

Name algorithms as arguments to run only those.
"""

import statistics
import sys

import numpy as np

from benchmarks.common import baselines, build, geometric_mean, load, mean_error, print_table, trial
from collector import algorithms

PEERS = {"nearest scan": "nearest_m", "random forest": "forest_m", "tuned WKNN": "tuned_wknn_m"}


def error_row(label: str, errors: list[float]) -> list[object]:
    """Metres on each set, then the geometric mean of their ratios to the nearest scan's."""
    nearest = [peers["nearest_m"] for peers in baselines().values()]
    return [label, *errors, f"**{geometric_mean(np.divide(errors, nearest)):.3f}**"]


def floor_row(label: str, percents: list[float]) -> list[str]:
    return [label, *(f"{value:.1f}" for value in (*percents, statistics.mean(percents)))]


def main(names: list[str]) -> None:
    errors: dict[str, list[float]] = {name: [] for name in names}
    floors: dict[str, list[float]] = {name: [] for name in names}
    storeyed = []
    for data in baselines():
        radio_map, test = build(data), load(data, "test")
        if len(radio_map.fingerprints.storeys) > 1:
            storeyed.append(data)
        for name in names:
            result = trial(radio_map, test, name)
            errors[name].append(mean_error(radio_map, result))
            if data in storeyed:
                floors[name].append(100 * np.mean(result.agrees("floor") == 1))

    rows = [error_row(f"`{name}`", errors[name]) for name in names]
    for peer, column in PEERS.items():
        rows.append(error_row(peer, [peers[column] for peers in baselines().values()]))
    print_table(["mean error, m", *baselines(), "ratio"], rows)

    nearest = [baselines()[data]["nearest_floor_pct"] for data in storeyed]
    rates = [floor_row(f"`{name}`", floors[name]) for name in names]
    print_table(["right floor, %", *storeyed, "mean"], [*rates, floor_row("nearest scan", nearest)])


if __name__ == "__main__":
    main(sys.argv[1:] or algorithms.names())
