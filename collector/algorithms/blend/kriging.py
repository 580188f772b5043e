"""Local kriging: weights on a few places that, together, best stand in for a target.

Kriging solves (K + N) w = k for the weights w. K holds the covariances among the places, N their
noise, and k their covariances with the target. Places that say the same thing then share their
weight, and a target between places draws on both sides. It is used twice:

    to smooth the survey   K = exp(−metres / RANGE_M − WALL · D), and the target is a place
    to locate a scan       K = exp(−D / (REACH · mean D)), and the target is the scan

D is Sørensen's distance between two fingerprints. Each solve is over a few dozen places at most, so
its cost does not grow with the site.
"""

import math
from typing import NamedTuple

import numpy as np

from collector.arrays import Bools, Floats, Ints, check, check_rows
from collector.fingerprints.accesspoints import AccessPoints
from collector.jit import helper, kernel

FAINTEST_DBM = -100.0
"""The reading whose loudness is 0, the same as not being heard."""
RANGE_M = 20.0
"""Signal levels this far apart are correlated by 1/e."""
WALL = 0.3
"""What a wholly different fingerprint adds to a distance, in ranges: it hints at a wall."""
RIDGE = 0.05
"""The share of a fingerprint that is noise, when fingerprints stand in for a scan."""
REACH = 1.5
"""The kernel's width in signal space, as a multiple of the mean distance to the shortlist."""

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

    def check(self, places: int, aps: AccessPoints) -> None:
        check_rows(self.starts, self.ap, places, len(aps))
        check(self.loudness, np.float32, self.ap.shape, 0, 1e6)
        check(self.channel, np.int64, (len(aps),), 0, len(aps.channels) - 1)
        check(self.listened, np.bool_, (places, len(aps.channels)))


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
def total(values: Floats, count: int) -> float:
    """Of the first `count` values. NumPy's own sum takes Numba far longer to compile."""
    result = 0.0
    for i in range(count):
        result += values[i]
    return result


@helper
def _unpadded(places: Ints) -> int:
    """How many there are before the padding of -1."""
    count = len(places)
    while count and places[count - 1] < 0:
        count -= 1
    return count


@helper
def _scratch(aps: int, size: int) -> _Scratch:
    table = np.empty((size, aps + 1 + _LANES), np.float32)
    return np.zeros(aps, np.int32), np.empty(aps + 2, np.int32), table, np.empty((size, size))


@helper
def _compare(
    rows: _Rows,
    places: Ints,
    scan_ap: Ints,
    scan_loudness: Floats,
    listened: Bools,
    scratch: _Scratch,
) -> Floats:
    """Sørensen distances, in the lower triangle, among `places` and then a scan.

    Only the channels count that all of them listened on.
    """
    starts, ap, values, channel, covered = rows
    column, column_ap, table, distance = scratch
    count, used = len(places), 1
    for i in range(count + 1):
        for a in ap[starts[places[i]] : starts[places[i] + 1]] if i < count else scan_ap:
            fresh = column[np.uint32(a)] == 0  # No branch: it could not be predicted.
            column[np.uint32(a)] += used * fresh
            column_ap[used] = a
            used += fresh
    width = -(-used // _LANES) * _LANES
    for i in range(count + 1):
        for j in range(width):
            table[i, j] = 0
    for i in range(count):
        for entry in range(np.uint64(starts[places[i]]), np.uint64(starts[places[i] + 1])):
            table[i, np.uint32(column[np.uint32(ap[entry])])] = values[entry]
    for at, a in enumerate(scan_ap):
        table[count, column[a]] = scan_loudness[at]
    for c in range(len(listened)):
        shared = listened[c]
        for place in places:
            shared &= covered[place, c]
        for j in range(1, 1 if shared else used):
            if channel[column_ap[j]] == c:
                for i in range(count + 1):
                    table[i, j] = 0
    for j in range(1, used):
        column[column_ap[j]] = 0

    # 1 - 2 Σ min(a, b) / (Σ a + Σ b), where the diagonal first holds Σ a.
    for i in range(count + 1):
        for k in range(i, -1, -1):
            overlap = np.float32(0)
            for j in range(width):
                u, v = table[i, j], table[k, j]
                overlap += u if u < v else v
            both = distance[i, i] + distance[k, k] + 1e-3
            distance[i, k] = overlap if k == i else max(1 - 2 * overlap / both, 0.0)
    return distance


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
    """For each place, the weights on its neighbours that give its fingerprint without the noise.

    `near` starts with the place itself and is padded with -1. The weights add up to 1.
    """
    weights = np.zeros(near.shape)
    scratch = _scratch(len(rows[3]), near.shape[1] + 1)
    sides = np.empty((2, near.shape[1]))
    for place in range(len(near)):
        count = _unpadded(near[place])
        places = near[place, :count]
        matrix = _compare(rows, places, rows[1][:0], rows[2][:0], rows[4][place], scratch)
        for i, a in enumerate(places):
            for j, b in enumerate(places[:i]):
                metres = math.sqrt((xy[a, 0] - xy[b, 0]) ** 2 + (xy[a, 1] - xy[b, 1]) ** 2)
                matrix[i, j] = math.exp(-metres / RANGE_M - WALL * matrix[i, j])
            matrix[i, i] = 1 + noise[a]
            sides[0, i], sides[1, i] = matrix[i, 0] if i else 1.0, 1.0
        _solve(matrix, count, sides)
        # Ordinary kriging, whose weights add up to 1: w = A⁻¹k + λ A⁻¹1, where A = K + N.
        left = (1 - total(sides[0], count)) / total(sides[1], count)
        for i in range(count):
            weights[place, i] = sides[0, i] + left * sides[1, i]
    return weights


@kernel
def scan_weights(
    rows: _Rows,
    starts: Ints,
    ap: Ints,
    rssi: Floats,
    listened: Bools,
    offset: Floats,
    shortlist: Ints,
) -> Floats:
    """For each scan, less its `offset` in dB, the weights that make it from its shortlist."""
    weights = np.zeros(shortlist.shape)
    scratch = _scratch(len(rows[3]), shortlist.shape[1] + 1)
    heard = np.empty(len(rows[3]), np.float32)
    for scan in range(len(shortlist)):
        count = _unpadded(shortlist[scan])
        first, last = starts[scan], starts[scan + 1]
        for entry in range(first, last):
            heard[entry - first] = loudness(rssi[entry] - offset[scan])
        places = shortlist[scan, :count]
        matrix = _compare(rows, places, ap[first:last], heard, listened[scan], scratch)
        rate = -count / (REACH * total(matrix[count], count) + 1e-6)
        for i in range(count):
            for j in range(i):
                matrix[i, j] = math.exp(np.float32(rate * matrix[i, j]))
            matrix[i, i] = 1 + RIDGE
            weights[scan, i] = math.exp(np.float32(rate * matrix[count, i]))
        _solve(matrix, count, weights[scan : scan + 1])
    return weights
