"""The nearest-neighbour baselines: `nn`, `knn` and `wknn`."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from collector.algorithms.base import Algorithm, Votes
from collector.algorithms.distances import Count, Distance, DistanceSettings, Epsilon, Power
from collector.fingerprints.queries import Queries

EPSILON = 1e-6
"""Keeps the weight of an exact match finite."""


class NeighbourSettings(DistanceSettings, frozen=True, kw_only=True):
    k: Count = 3
    epsilon: Epsilon = EPSILON
    power: Power = 1.0
    """Weights are 1 / (distance + epsilon) ** power; a power of 0 makes them equal."""


class Weighted(Algorithm[NeighbourSettings]):
    """The mean of the k nearest points, weighted by inverse distance."""

    name = "wknn"
    defaults = NeighbourSettings()
    paper: ClassVar[Mapping[str, Any]] = {"form": "printed", "p": 1.0}

    @cached_property
    def _distance(self) -> Distance:
        return Distance(self.points, self.settings)

    def locate(self, queries: Queries) -> Votes:
        rows, distances = self._distance.nearest(queries, self.settings.k)
        weights = (distances + self.settings.epsilon) ** -self.settings.power * (rows >= 0)
        return Votes(rows, weights)

    def explain(self, query: Queries) -> dict[str, Any]:
        rows, distances = self._distance.nearest(query, self.settings.k)
        weights = self.locate(query).weights[0]
        shares = weights / max(weights.sum(), np.finfo(float).tiny)
        return {"neighbours": self.describe(rows[0], distance=distances[0], weight=shares)}


class Unweighted(Weighted):
    """The plain mean of the k nearest points."""

    name = "knn"
    defaults = NeighbourSettings(k=4, power=0, distance="euclidean", unheard=-99)
    paper: ClassVar[Mapping[str, Any]] = {}


class Nearest(Unweighted):
    """The nearest point."""

    name = "nn"
    defaults = NeighbourSettings(k=1, power=0, distance="euclidean", unheard=-99)
