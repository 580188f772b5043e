"""Step 3: how alike the kept points' own fingerprints are."""

import math
from typing import NamedTuple, Self

import numpy as np

from collector.algorithms.search import relative_distance
from collector.arrays import Bools, Floats, Ints
from collector.fingerprints.table import Fingerprints
from collector.jit import helper


class Signals(NamedTuple):
    """The fingerprints, in the form that :func:`similarities` reads."""

    starts: Ints
    ap: Ints
    mean: Floats
    counts: Ints
    """(rows, channels): the APs heard on each."""
    listened: Bools
    aps: int

    @classmethod
    def of(cls, points: Fingerprints) -> Self:
        counts = np.zeros(points.listened.shape, np.int32)
        np.add.at(counts, (points.row, points.aps.channel[points.ap]), np.int32(1))
        listened = (points.listened > 0) | (counts > 0)
        return cls(points.starts, points.ap, points.mean, counts, listened, len(points.aps))


@helper
def similarities(
    signals: Signals, rows: Ints, metric: int, p: float, q: float, own: Floats
) -> Floats:
    """s(i,j) = −RFD(i,j), with twice the lowest finite value in place of −∞.

    `own` is scratch, with a 0 for each AP, and is left so.
    """
    starts, ap, mean, counts, listened, _ = signals
    s = np.zeros((len(rows), len(rows)))
    lowest = 0.0
    for i in range(1, len(rows)):
        a = rows[i]
        for at in range(starts[a], starts[a + 1]):
            own[ap[at]] = mean[at]
        for j in range(i):
            b = rows[j]
            total = common = np.float32(0)
            for at in range(np.uint64(starts[b]), np.uint64(starts[b + 1])):
                other = own[np.uint32(ap[at])]
                heard = np.float32(other < 0)
                gap = heard * abs(other - mean[at])
                total += gap * gap if q == 2 else np.float32(gap**q)
                common += heard
            both = 0
            for c in range(counts.shape[1]):
                both += counts[a, c] * listened[b, c] + counts[b, c] * listened[a, c]
            norm = math.sqrt(total) if q == 2 else float(total) ** (1 / q)
            n = np.float64(common)
            s[i, j] = -relative_distance(norm, n, both - n, metric, p)
            if s[i, j] > -np.inf:
                lowest = min(lowest, s[i, j])
        for at in range(starts[a], starts[a + 1]):
            own[ap[at]] = 0
    for i in range(len(rows)):
        for j in range(i):
            s[i, j] = s[j, i] = max(s[i, j], 2 * lowest if lowest < 0 else -1.0)
    return s


@helper
def median_off_diagonal(s: Floats) -> float:
    """Of a symmetric matrix. NumPy's median takes Numba seconds to compile."""
    values = np.empty(len(s) * (len(s) - 1) // 2)
    count = 0
    for i in range(len(s)):
        for j in range(i):
            values[count] = s[i, j]
            count += 1
    if count == 0:
        return 0.0
    return (_select(values, (count - 1) // 2) + _select(values, count // 2)) / 2


@helper
def _select(values: Floats, rank: int) -> float:
    """Hoare's selection: the value that sorting would put at `rank`."""
    low, high = 0, len(values) - 1
    while low < high:
        pivot, i, j = values[rank], low, high
        while i <= j:
            while values[i] < pivot:
                i += 1
            while values[j] > pivot:
                j -= 1
            if i <= j:
                values[i], values[j] = values[j], values[i]
                i, j = i + 1, j - 1
        if j < rank:
            low = i
        if rank < i:
            high = j
    return float(values[rank])
