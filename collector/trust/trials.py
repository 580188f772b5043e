"""Locate each held-out scan on the rest of the survey."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from collector.algorithms.base import Algorithm
from collector.algorithms.tally import Tally, tally
from collector.arrays import Floats, Ints
from collector.trust.holdout import Fold
from collector.trust.misfit import Fit, Misfit

OWN_SCANS = 300
"""Enough for a mean."""


class Trials(NamedTuple):
    """One value for each scan. Points are rows of the whole survey's fingerprints."""

    truth: Ints
    found: Tally
    fit: Fit
    error: Floats
    """In metres; NaN if there is no position, or no coordinates."""
    right: Floats
    """1 if the point found has the true name or is the nearest left to the truth, else 0. A point
    held out of a grid has several nearest and a real scan only one, so those count in part."""


def run_trials(algorithm: Algorithm[Any], folds: Iterable[Fold]) -> Trials:
    """Refit an algorithm, with its settings, on each fold. There must be at least one."""
    parts = [_trials(type(algorithm)(fold.rest, algorithm.settings), fold) for fold in folds]
    return _joined(parts)  # type: ignore[no-any-return]


def own_error(algorithm: Algorithm[Any]) -> float:
    """The mean error of scans that went into the map: the least that real ones can have."""
    training = algorithm.training
    rows = np.arange(0, len(training.samples), -(-len(training.samples) // OWN_SCANS))
    found = tally(algorithm.points, algorithm.locate(training.samples.take(rows)))
    x, y = training.stays.xy[training.sample_stay[rows]].T
    errors = np.hypot(found.x - x, found.y - y)
    return float(np.nansum(errors) / max(np.isfinite(errors).sum(), 1))


def _joined(parts: Sequence[Any]) -> Any:
    """Put arrays end to end, or named tuples of them."""
    if isinstance(parts[0], tuple):
        return type(parts[0])(*map(_joined, zip(*parts, strict=True)))
    return np.concatenate(parts)


def _trials(rest: Algorithm[Any], fold: Fold) -> Trials:
    from scipy.spatial import KDTree

    points, scans, truth = fold.whole.fingerprints, fold.scans, fold.truth
    votes = rest.locate(scans)
    found = tally(rest.points, votes)
    found = found._replace(point=fold.rows[found.point])
    x, y = points.xy[truth].T
    places = np.nan_to_num(points.apart)
    gaps = KDTree(places[fold.rows[:-1]]).query(places[truth], 4)[0]
    nearest = 1.01 * gaps[:, 0]
    near = np.linalg.norm(points.apart[found.point] - places[truth], axis=1) <= nearest
    credit = near / np.sqrt((gaps <= nearest[:, None]).sum(axis=1))
    right = np.where(points.name[found.point] == points.name[truth], 1, credit) * (found.point >= 0)
    fit = Misfit.of(rest.points)(scans, votes)
    return Trials(truth, found, fit, np.hypot(found.x - x, found.y - y), right)
