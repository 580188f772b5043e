"""Refreshing a map.

Two sites were surveyed once and tested for two years: Minho 9 times, at the surveyed points, and
the UJI library in 24 months. The errors are those of `blend`. No refresh is told a position, or
sees a scan that it is scored on.

[table]

The halves of one visit are near copies, so each set's second row is the most favourable. In its
last row, the map is always one survey behind. Minho's worst case there follows a survey with many
new APs that were gone by the next.

Independence: partly tuned on. The rules were chosen on Minho's earlier surveys, the library's later
training sets and simulation. Two rules were added after this table showed a loss in the library:
that for a known radio's new BSSID, and that a minor change within a log does not cut it short.
"""

from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from benchmarks.common import build, load, mean_error, print_table, trial
from collector import RadioMap
from collector.ageing import refresh
from collector.arrays import numbered
from collector.scans.table import Scans

WAYS = {
    "old": "never refreshed",
    "half": "refreshed once, from the other half of each visit",
    "places": "refreshed once, from the other half of the visits",
    "chain": "refreshed after every earlier survey",
}


def refreshed(site: RadioMap, scans: Scans) -> RadioMap:
    scans.heads = [replace(head, point=None, visit=None) for head in scans.heads]
    return refresh(site, [scans], prepare=())[0]


def scores(name: str) -> Iterator[dict[str, tuple[float, float, int]]]:
    """For each later survey and each of WAYS: the mean error, the radius's share and the scans."""
    old, test = build(name), load(name, "test")
    period, chained = numbered(head.time for head in test.heads)[0], old
    for number in range(period.max() + 1):
        scans = test.take(period == number)
        visit = np.cumsum(np.diff(numbered(h.point for h in scans.heads)[0], prepend=-1) != 0)
        middle = np.bincount(visit, np.arange(len(scans))) / np.maximum(np.bincount(visit), 1)
        splits = {"half": np.arange(len(scans)) > middle[visit], "places": visit % 2 == 0}
        runs = {"old": [(old, scans)], "chain": [(chained, scans)]}
        for way, half in splits.items():
            runs[way] = [(refreshed(old, scans.take(~h)), scans.take(h)) for h in (half, ~half)]
        yield {way: _score(pairs) for way, pairs in runs.items()}
        chained = refreshed(chained, scans)


def _score(pairs: list[tuple[RadioMap, Scans]]) -> tuple[float, float, int]:
    results, sizes = [], [len(scans) for _, scans in pairs]
    for site, scans in pairs:
        result = trial(site, scans)
        results.append((mean_error(site, result), result.metrics()["radius_coverage"]))
    return *np.average(results, 0, sizes).tolist(), sum(sizes)


def rows(name: str) -> Iterator[list[object]]:
    periods = list(scores(name))
    untouched = np.array([period["old"][0] for period in periods])
    for way, label in WAYS.items():
        error, held, sizes = np.array([period[way] for period in periods]).T
        change = error / untouched - 1
        span = "" if way == "old" else f"{change.min():+.0%} to {change.max():+.0%}"
        mean, share = np.average([error, held], 1, sizes).tolist()
        yield [name, label, mean, span, f"{share:.0%}"]


def main() -> None:
    header = "set", "map", "mean error (m)", "change, best to worst survey", "radius holds"
    print_table(header, (row for name in ("uminho_longterm", "uji_library") for row in rows(name)))


if __name__ == "__main__":
    main()
