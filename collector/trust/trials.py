"""Locate each held-out scan on the rest of the survey."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from collector.algorithms.base import Algorithm
from collector.algorithms.tally import Tally, tally
from collector.arrays import Bools, Floats, Ints
from collector.trust.holdout import Fold
from collector.trust.misfit import Misfit


class Trials(NamedTuple):
    """One value for each scan. Points are rows of the whole survey's fingerprints."""

    truth: Ints
    found: Tally
    misfit: Floats
    radios: Floats
    error: Floats
    """In metres; NaN if there is no position, or no coordinates."""
    right: Bools
    """Whether the point found has the true name, or was as near to the truth as any left."""


def run_trials(algorithm: Algorithm[Any], folds: Iterable[Fold]) -> Trials:
    """Refit an algorithm, with its settings, on each fold. There must be at least one."""
    parts = [_trials(type(algorithm)(fold.rest, algorithm.settings), fold) for fold in folds]
    truth, found, *others = zip(*parts, strict=True)
    joined = Tally(*map(np.concatenate, zip(*found, strict=True)))
    return Trials(np.concatenate(truth), joined, *map(np.concatenate, others))


def _trials(rest: Algorithm[Any], fold: Fold) -> Trials:
    from scipy.spatial import KDTree

    points, scans, truth = fold.whole.fingerprints, fold.scans, fold.truth
    votes = rest.locate(scans)
    found = tally(rest.points, votes)
    found = found._replace(point=fold.rows[found.point])
    x, y = points.xy[truth].T
    places = np.nan_to_num(points.apart)
    nearest = KDTree(places[fold.rows[:-1]]).query(places[truth])[0]
    near = np.linalg.norm(points.apart[found.point] - places[truth], axis=1) <= nearest + 1e-3
    right = (near | (points.name[found.point] == points.name[truth])) & (found.point >= 0)
    misfit, radios = Misfit.of(rest.points)(scans, votes)
    return Trials(truth, found, misfit, radios, np.hypot(found.x - x, found.y - y), right)
