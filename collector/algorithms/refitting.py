"""Fit an algorithm again without each fold, to see how it does on scans that it never met."""

from collections.abc import Iterable, Iterator
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from collector.algorithms.base import Algorithm, Settings, Votes
from collector.algorithms.tally import Tally, tally
from collector.fingerprints.training import Fold

A = TypeVar("A", bound=Algorithm[Any])


class Refit(NamedTuple, Generic[A]):
    fold: Fold
    algorithm: A
    """Fitted to the rest of the survey."""

    def votes(self) -> Votes:
        """Its answers for the held-out scans."""
        return self.algorithm.locate(self.fold.scans)

    def tally(self, votes: Votes) -> Tally:
        """The points that it names are rows of the whole survey's fingerprints."""
        found = tally(self.algorithm.points, votes)
        return found._replace(point=self.fold.rows[found.point])

    def loss(self, votes: Votes) -> float:
        """The sum of the errors in metres; in rooms with only a name, of the Brier scores."""
        points, truth, found = self.fold.whole.fingerprints, self.fold.truth, self.tally(votes)
        x, y = points.xy[truth].T
        right = points.name[found.point] == points.name[truth]
        brier = (found.point_share - right) ** 2 + ~right
        errors = np.where(np.isnan(x), brier, np.hypot(found.x - x, found.y - y))
        return float(np.nansum(errors[found.point >= 0]))


def refits(kind: type[A], settings: Settings, folds: Iterable[Fold]) -> Iterator[Refit[A]]:
    return (Refit(fold, kind(fold.rest, settings)) for fold in folds)
