"""The distances between fingerprints that the published methods and their baselines use."""

from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from collector.algorithms import search
from collector.algorithms.base import Settings
from collector.arrays import Floats, Ints
from collector.fingerprints.queries import Queries
from collector.fingerprints.table import Fingerprints
from collector.fingerprints.training import Training
from collector.jit import helper
from surveydb.records import WEAKEST_DBM

Count = Annotated[int, Meta(ge=1, le=1000)]
Dbm = Annotated[float, Meta(ge=WEAKEST_DBM, le=0)]
Share = Annotated[float, Meta(ge=0, le=1)]
Power = Annotated[float, Meta(ge=0, le=32)]
Epsilon = Annotated[float, Meta(gt=0, le=1000)]
Metres = Annotated[float, Meta(ge=0, le=1e12)]

USUAL_SPACING_M = 2.5
"""A denser survey does not bring a scan's neighbours closer together: the signals set that."""
_BARELY_HEARD = np.float32(2**-6)
"""The level of a reading at or under `unheard`: as good as 0, yet an AP in common."""


class DistanceSettings(Settings, frozen=True, kw_only=True):
    distance: Literal["rfd", "common", "filled", "euclidean", "manhattan", "sorensen"] = "rfd"
    """`common` is L / n over the strong APs in common; `filled` is L with `unheard` filled in."""
    form: Literal["additive", "printed"] = "additive"
    """Of the RFD: L / n - p ln sim, or L / (n + p ln sim)."""
    p: Annotated[float, Meta(ge=0, le=1000)] = 3.0
    q: Annotated[float, Meta(ge=0.5, le=8)] = 2.0
    """The norm L of `rfd` and `common`."""
    strong: Dbm = -85.0
    unheard: Dbm = -97.0
    by_share: bool = False
    """Where `unheard` is filled in, let a point's mean count the scans that missed the AP too."""
    min_share: Share = 0.0
    """A point's AP set leaves out those that less than this share of its scans heard."""


def widened(defaults: Settings, training: Training, *lengths: str) -> dict[str, float]:
    """These settings in metres, grown in step with a spacing of more than USUAL_SPACING_M."""
    scale = max(training.fingerprints.spacing / USUAL_SPACING_M, 1)
    return {name: round(getattr(defaults, name) * scale, 1) for name in lengths}


class Distance:
    """Reference points, ready to be searched under one of these distances."""

    def __init__(self, points: Fingerprints, settings: DistanceSettings) -> None:
        self._settings = settings
        self.points = points = _usual(points, settings.min_share) if settings.min_share else points
        self.metric = {
            "rfd": search.ADDITIVE if settings.form == "additive" else search.PRINTED,
            "common": search.COMMON,
            "filled": search.EUCLIDEAN,
            "euclidean": search.EUCLIDEAN,
            "manhattan": search.MANHATTAN,
            "sorensen": search.SORENSEN,
        }[settings.distance]
        values = self.levels(points.mean)
        if settings.by_share and self.metric < search.ADDITIVE:
            values = values * points.share
        p = settings.p if settings.distance == "rfd" else 0.0
        self._index = search.Index(points, values, self.metric, p, settings.q)

    def levels(self, rssi: Floats) -> Floats:
        """Turn dBm into the positive numbers that a search compares."""
        if self.metric < search.ADDITIVE:
            return (rssi - self._settings.unheard).clip(min=_BARELY_HEARD)
        levels = rssi - (WEAKEST_DBM - 1)
        if self._settings.distance == "common":
            levels[rssi <= self._settings.strong] = 0
        return levels

    def nearest(self, queries: Queries, k: int, within: Ints | None = None) -> tuple[Ints, Floats]:
        return self._index.nearest(queries, self.levels(queries.rssi), k, within)


@helper
def relative_weight(distance: float, least: float, epsilon: float, power: float) -> float:
    """1 / (distance + epsilon) ** power, on a scale on which the nearest point has 1."""
    return float(((least + epsilon) / (distance + epsilon)) ** power)


def _usual(points: Fingerprints, min_share: float) -> Fingerprints:
    """Each point without the APs that it seldom hears. Every AP stays at the point that hears it
    most often, and every point keeps the AP that it hears most often, so that all can match."""
    keep = points.share >= min_share
    rank = points.share + points.mean * 1e-4  # Of those heard equally often, the loudest.
    for group in (points.ap, points.row):
        best = np.full(group.max(initial=0) + 1, -np.inf, rank.dtype)
        np.maximum.at(best, group, rank)
        keep |= rank == best[group]
    return points.keep(keep)
