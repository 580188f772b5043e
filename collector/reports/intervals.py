"""Confidence intervals, by resampling places: the scans taken at one are not independent."""

from collections.abc import Hashable, Sequence

import numpy as np

from collector.arrays import Array, Floats, numbered
from collector.fingerprints.holdout import AREA_M
from surveydb.records import Point

Interval = tuple[float, float]

CONFIDENCE, RESAMPLES = 0.95, 1000
LEAST_PLACES = 5
"""With fewer, a resample says little, and no interval is given."""
MOST_GROUPS, STEPS = 500, 400
"""More places than this are pooled, and quantiles are read off this many steps, so that the work
does not grow with the test set."""


class Bootstrap:
    """The same resamples serve every algorithm, so their differences are paired."""

    def __init__(self, truth: Sequence[Point]) -> None:
        point, points = numbered(truth)
        place, places = numbered(map(_place, points, np.bincount(point).tolist()))
        self.places = len(places)
        groups = min(self.places, MOST_GROUPS)
        random = np.random.default_rng(0)
        self._group = random.permutation(self.places)[place[point]] % groups
        self._drawn = random.multinomial(groups, np.full(groups, 1 / groups), RESAMPLES) * 1.0

    def mean(self, values: Array) -> Interval | None:
        """Of one value for each scan. NaNs are left out."""
        known = ~np.isnan(values)
        groups = self._drawn.shape[1]
        total, count = (
            self._drawn @ np.bincount(self._group[known], weights, groups)
            for weights in (values[known], None)
        )
        return self._middle(total[count > 0] / count[count > 0])

    def quantiles(self, values: Floats, shares: Sequence[float]) -> list[Interval | None]:
        known = ~np.isnan(values)
        if not known.any():
            return [None for _ in shares]
        steps = np.unique(np.quantile(values[known], np.linspace(0, 1, STEPS), method="higher"))
        counts = np.zeros((self._drawn.shape[1], len(steps)))
        np.add.at(counts, (self._group[known], steps.searchsorted(values[known])), 1)
        below = self._drawn @ counts.cumsum(axis=1)
        below = below[below[:, -1] > 0]
        return [self._middle(steps[(below < s * below[:, -1:]).sum(axis=1)]) for s in shares]

    def _middle(self, resampled: Floats) -> Interval | None:
        if self.places < LEAST_PLACES or not len(resampled):
            return None
        low, high = np.quantile(resampled, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]).tolist()
        return (low, high) if low < high else None


def _place(point: Point, scans: int) -> Hashable:
    """A point, or on a walk, where each scan has a point of its own, the square that it is in."""
    if scans > 1 or point.x is None or point.y is None:
        return point
    return point.building, point.floor, point.x // AREA_M, point.y // AREA_M
