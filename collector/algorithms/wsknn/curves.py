"""Curves from signal to distance, one for each subarea and AP.

    metres = f(rss) = Σ cₖ tᵏ, where t is the level scaled to run from −1 to 1

The coefficients are fitted by least squares, from the normal equations (TᵀT) c = Tᵀ metres.
"""

from typing import NamedTuple, Self

import numpy as np

from collector.algorithms.wsknn.subareas import Subareas
from collector.arrays import Floats, Ints, rows_of, starts_of
from collector.fingerprints.table import Fingerprints
from collector.jit import helper

# The columns of a curve: the range of dBm that it was fitted to, its residual variance, the mean
# distance, its R², and coefficients for t, which runs from -1 to 1 over that range.
WEAKEST, STRONGEST, VARIANCE, MEAN, EXPLAINED, COEFFICIENTS = range(6)
RIDGE = 1e-6
"""Settles a fit to fewer distinct levels than it has coefficients."""
LEAST_EXPLAINED = 0.1
"""The share of the distances' variance that any curve is taken to explain."""
LEAST_RANGE_DB = 0.5
"""A signal that varies less over a subarea says nothing of distance."""


class Curves(NamedTuple):
    """Subarea `k` has curves for the APs `ap[starts[k]:starts[k + 1]]`, in rising order."""

    starts: Ints
    ap: Ints
    curve: Floats
    ap_xy: Floats
    """For each of the map's APs."""

    @classmethod
    def fit(
        cls, points: Fingerprints, subareas: Subareas, ap_xy: Floats, degree: int, min_points: int
    ) -> Self:
        """Fit every polynomial by least squares, all at once."""
        metres = np.hypot(*(points.xy[points.row] - ap_xy[points.ap]).T)
        key = subareas.of_point[points.row].astype(np.int64) * len(points.aps) + points.ap
        entries = np.flatnonzero(~np.isnan(metres))
        entries = entries[np.argsort(key[entries], kind="stable")]
        keys, counts = np.unique(key[entries], return_counts=True)
        enough = counts >= max(min_points, degree + 1)
        entries, keys, counts = entries[enough.repeat(counts)], keys[enough], counts[enough]
        curve = _polynomials(counts, points.mean[entries], metres[entries], degree)
        curve[:, VARIANCE] += points.spacing**2 / 12  # A point stands for a cell around it.
        varied = curve[:, STRONGEST] - curve[:, WEAKEST] >= LEAST_RANGE_DB
        subarea, ap = np.divmod(keys[varied], len(points.aps))
        starts = starts_of(np.bincount(subarea, minlength=len(subareas.box)))
        return cls(starts, ap.astype(np.int32), curve[varied].astype(np.float32), ap_xy)


def _polynomials(counts: Ints, dbm: Floats, metres: Floats, degree: int) -> Floats:
    starts = starts_of(counts)
    row, first = rows_of(starts), starts[:-1]
    weakest, strongest = np.minimum.reduceat(dbm, first), np.maximum.reduceat(dbm, first)
    span = np.maximum(strongest - weakest, LEAST_RANGE_DB).astype(np.float64)
    t = 2 * (dbm - weakest[row]) / span[row] - 1
    mean = np.add.reduceat(metres, first) / counts
    metres = metres - mean[row]
    moments, targets, power = [], [], np.ones(len(t))
    for exponent in range(2 * degree + 1):
        moments.append(np.add.reduceat(power, first))
        if exponent <= degree:
            targets.append(np.add.reduceat(power * metres, first))
        power *= t
    terms = np.arange(degree + 1)
    normal = np.column_stack(moments)[:, terms[:, None] + terms] + RIDGE * np.diag(terms)
    target = np.column_stack(targets)
    coefficients = np.linalg.solve(normal, target[..., None])[..., 0]
    scatter = np.add.reduceat(metres**2, first)
    residual = (scatter - (coefficients * target).sum(axis=1)).clip(0)
    # One more point's worth of the plain scatter, so that a lucky fit to few is not trusted fully.
    variance = (residual + scatter / counts) / (counts - degree)
    explained = (1 - variance * (counts - 1) / (scatter + 1e-9)).clip(LEAST_EXPLAINED, 1)
    coefficients[:, 0] += mean
    return np.column_stack([weakest, strongest, variance, mean, explained, coefficients])


@helper
def metres_at(curve: Floats, index: int, dbm: float) -> float:
    """f(rss) of one curve. Beyond the fitted range it keeps the value at the end."""
    weakest, strongest = curve[index, WEAKEST], curve[index, STRONGEST]
    t = min(max(2.0 * (dbm - weakest) / (strongest - weakest) - 1, -1.0), 1.0)
    metres = 0.0
    for column in range(curve.shape[1] - 1, COEFFICIENTS - 1, -1):
        metres = metres * t + curve[index, column]
    return metres
