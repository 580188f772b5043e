"""Local kriging: the weights on a place's neighbours that give its fingerprint without the noise.

Kriging solves (K + N) w = k for the weights w. K holds the covariances among the neighbours, N
their noise, and k their covariances with the place. Neighbours that agree share their weight.

    K = exp(−metres / RANGE_M − WALL · D), where D is Sørensen's distance between two fingerprints

Each solve is over a few dozen places, so its cost does not grow with the site.
"""

import math
from typing import NamedTuple

import numpy as np

from collector.arrays import Bools, Floats, Ints
from collector.jit import helper, kernel

FAINTEST_DBM = -100.0
"""The reading whose loudness is 0, the same as not being heard."""
RANGE_M = 20.0
"""Signal levels this far apart are correlated by 1/e."""
WALL = 0.3
"""What a wholly different fingerprint adds to a distance, in ranges: it hints at a wall."""

_LANES = 32
"""Dense rows are padded to a multiple of this, so that vector loops have no remainder."""


class Rows(NamedTuple):
    """Each place's own fingerprint, as ragged rows."""

    starts: Ints
    ap: Ints
    loudness: Floats
    channel: Ints
    """Of each AP."""
    listened: Bools
    """(places, channels)."""


_Rows = tuple[Ints, Ints, Floats, Ints, Bools]
""":class:`Rows` as a plain tuple, which Numba takes far quicker."""
_Scratch = tuple[Ints, Ints, Floats, Floats]
"""Each AP's column (0 for none), each column's AP, dense rows, and their distances."""


@helper
def loudness(dbm: Floats) -> Floats:
    """(level − FAINTEST_DBM)^1.5. It stretches the strong readings, which say the most."""
    above = np.maximum(dbm - np.float32(FAINTEST_DBM), np.float32(0))
    return above * np.sqrt(above)  # type: ignore[no-any-return]


@helper
def _compare(rows: _Rows, places: Ints, scratch: _Scratch) -> None:
    """Fill the lower triangle of the distances with Sørensen's, among `places`.

    Only the channels count that all of them listened on.
    """
    starts, ap, values, channel, covered = rows
    column, column_ap, table, distance = scratch
    count, used = len(places), 1
    for place in places:
        for entry in range(starts[place], starts[place + 1]):
            a = np.uint32(ap[entry])
            fresh = column[a] == 0  # No branch: it could not be predicted.
            column[a] += used * fresh
            column_ap[used] = a
            used += fresh
    width = -(-used // _LANES) * _LANES
    for i in range(count):
        for j in range(width):
            table[i, j] = 0
        for entry in range(np.uint64(starts[places[i]]), np.uint64(starts[places[i] + 1])):
            table[i, np.uint32(column[np.uint32(ap[entry])])] = values[entry]
    for c in range(covered.shape[1]):
        shared = True
        for place in places:
            shared &= covered[place, c]
        for j in range(1, 1 if shared else used):
            if channel[column_ap[j]] == c:
                for i in range(count):
                    table[i, j] = 0
    for j in range(1, used):
        column[column_ap[j]] = 0

    # 1 - 2 Σ min(a, b) / (Σ a + Σ b), where the diagonal first holds Σ a.
    for i in range(count):
        for k in range(i, -1, -1):
            overlap = np.float32(0)
            for j in range(width):
                u, v = table[i, j], table[k, j]
                overlap += u if u < v else v
            both = distance[i, i] + distance[k, k] + 1e-3
            distance[i, k] = overlap if k == i else max(1 - 2 * overlap / both, 0.0)


@helper
def _solve(matrix: Floats, count: int, sides: Floats) -> None:
    """Solve for each row of `sides`, in place. The matrix is positive definite and given by its
    lower triangle, which becomes its Cholesky factor with the diagonal inverted."""
    for i in range(count):
        for j in range(i + 1):
            rest = matrix[i, j]
            for k in range(j):
                rest -= matrix[i, k] * matrix[j, k]
            matrix[i, j] = rest * matrix[j, j] if j < i else 1 / math.sqrt(max(rest, 1e-6))
    # With A = L Lᵀ, solve L y = b forwards, then Lᵀ x = y backwards.
    for side in range(len(sides)):
        for i in range(count):
            sides[side, i] *= matrix[i, i]
            for k in range(i + 1, count):
                sides[side, k] -= matrix[k, i] * sides[side, i]
        for i in range(count - 1, -1, -1):
            sides[side, i] *= matrix[i, i]
            for k in range(i):
                sides[side, k] -= matrix[i, k] * sides[side, i]


@kernel
def smoothing_weights(rows: _Rows, xy: Floats, noise: Floats, near: Ints) -> Floats:
    """Each row of `near` starts with a place itself and is padded with -1. Weights add up to 1."""
    aps, most = len(rows[3]), near.shape[1]
    weights, matrix, sides = np.zeros(near.shape), np.empty((most, most)), np.empty((2, most))
    table = np.empty((most, aps + 1 + _LANES), np.float32)
    scratch = np.zeros(aps, np.int32), np.empty(aps + 2, np.int32), table, matrix
    for place in range(len(near)):
        count = most
        while near[place, count - 1] < 0:
            count -= 1
        _compare(rows, near[place, :count], scratch)
        for i in range(count):
            a = near[place, i]
            for j in range(i):
                b = near[place, j]
                metres = math.sqrt((xy[a, 0] - xy[b, 0]) ** 2 + (xy[a, 1] - xy[b, 1]) ** 2)
                matrix[i, j] = math.exp(-metres / RANGE_M - WALL * matrix[i, j])
            matrix[i, i] = 1 + noise[a]
            sides[0, i], sides[1, i] = matrix[i, 0] if i else 1.0, 1.0
        _solve(matrix, count, sides)
        # Ordinary kriging, whose weights add up to 1: w = A⁻¹k + λ A⁻¹1, where A = K + N.
        left, per_unit = 1.0, 0.0
        for i in range(count):
            left, per_unit = left - sides[0, i], per_unit + sides[1, i]
        for i in range(count):
            weights[place, i] = sides[0, i] + left / per_unit * sides[1, i]
    return weights
