"""The steps that look at where the kept points lie: 2, the must-links of 3, 5, and K-means.

`xy` holds the points of one storey. Clusters and chains are numbered below the count of points.
"""

import numpy as np

from collector.arrays import Bools, Floats, Ints
from collector.jit import helper

ROUNDING_M = 1e-6
"""Points exactly a threshold apart are not "less than" it, however their coordinates round."""
KMEANS_ROUNDS = 50


@helper
def _near(xy: Floats, i: int, j: int, metres: float) -> bool:
    squared = (xy[i, 0] - xy[j, 0]) ** 2 + (xy[i, 1] - xy[j, 1]) ** 2
    return bool(squared < max(metres - ROUNDING_M, 0.0) ** 2)


@helper
def find_isolated(xy: Floats, metres: float, least: int, isolated: Bools) -> None:
    """Mark points with fewer than `least` neighbours, again and again, unless all would go."""
    n = len(xy)
    for i in range(n):
        isolated[i] = False
    left, before = n, n + 1
    while 0 < left < before:
        before = left
        for i in range(n):
            if isolated[i]:
                continue
            neighbours = 0
            for j in range(n):
                neighbours += j != i and not isolated[j] and _near(xy, i, j, metres)
            if neighbours < least:
                isolated[i] = True
                left -= 1
    if left == 0:
        for i in range(n):
            isolated[i] = False


@helper
def link(xy: Floats, metres: float, chain: Ints) -> None:
    """Give one number to the points that a chain of pairs at most `metres` apart joins."""
    for i in range(len(xy)):
        chain[i] = i
        for j in range(i):
            if chain[i] != chain[j] and _near(xy, i, j, metres + 2 * ROUNDING_M):
                kept, gone = min(chain[i], chain[j]), max(chain[i], chain[j])
                for k in range(i + 1):
                    if chain[k] == gone:
                        chain[k] = kept


@helper
def _centroid(xy: Floats, cluster: Ints, number: int) -> tuple[int, float, float]:
    """The size of a cluster, and its middle."""
    size, x, y = 0, 0.0, 0.0
    for i in range(len(xy)):
        if cluster[i] == number:
            size, x, y = size + 1, x + xy[i, 0], y + xy[i, 1]
    return size, x / max(size, 1), y / max(size, 1)


@helper
def mend(xy: Floats, chain: Ints, cluster: Ints) -> None:
    """Move points until no chain is split between clusters.

    A point never moves to a smaller cluster, so the sum of the squared sizes grows, and this ends.
    """
    moved = True
    while moved:
        moved = False
        for i in range(len(xy)):
            for j in range(i + 1, len(xy)):
                if chain[i] != chain[j] or cluster[i] == cluster[j]:
                    continue
                size_m, xm, ym = _centroid(xy, cluster, cluster[i])
                size_n, xn, yn = _centroid(xy, cluster, cluster[j])
                i_to_n = (xy[i, 0] - xn) ** 2 + (xy[i, 1] - yn) ** 2
                j_to_m = (xy[j, 0] - xm) ** 2 + (xy[j, 1] - ym) ** 2
                if size_n > size_m or (size_n == size_m and i_to_n < j_to_m - ROUNDING_M):
                    cluster[i] = cluster[j]
                else:
                    cluster[j] = cluster[i]
                moved = True


@helper
def kmeans(xy: Floats, count: int, cluster: Ints) -> None:
    """Lloyd's algorithm. The seeds are the first point, then each time the furthest from any."""
    count = min(count, len(xy))
    centres = np.empty((count, 2))
    seed = 0
    for number in range(count):
        centres[number, 0], centres[number, 1] = xy[seed, 0], xy[seed, 1]
        seed = _assign(xy, centres[: number + 1], cluster)[1]
    for _ in range(KMEANS_ROUNDS):
        for number in range(count):
            size, x, y = _centroid(xy, cluster, number)
            if size:
                centres[number, 0], centres[number, 1] = x, y
        if not _assign(xy, centres[:count], cluster)[0]:
            break


@helper
def _assign(xy: Floats, centres: Floats, cluster: Ints) -> tuple[bool, int]:
    """Put each point with its nearest centre. Return whether any moved, and the furthest."""
    moved, furthest, most = False, 0, 0.0
    for i in range(len(xy)):
        nearest, least = 0, np.inf
        for number in range(len(centres)):
            squared = (xy[i, 0] - centres[number, 0]) ** 2 + (xy[i, 1] - centres[number, 1]) ** 2
            if squared < least - ROUNDING_M:
                nearest, least = number, squared
        moved = moved or cluster[i] != nearest
        cluster[i] = nearest
        if least > most + ROUNDING_M:
            furthest, most = i, least
    return moved, furthest
