"""Steps 2 and 3: from the nearest points to where the search starts, and in which subarea."""

import numpy as np

from collector.arrays import Floats, Ints
from collector.jit import helper


@helper
def weighted_mean(rows: Ints, weight: Floats, xy: Floats, origin: int) -> tuple[float, float]:
    """Summed as offsets from the row `origin`, since coordinates may be in the millions."""
    total = x = y = 0.0
    for slot in range(len(rows)):
        if weight[slot] > 0:
            total += weight[slot]
            x += weight[slot] * (xy[rows[slot], 0] - xy[origin, 0])
            y += weight[slot] * (xy[rows[slot], 1] - xy[origin, 1])
    return xy[origin, 0] + x / total, xy[origin, 1] + y / total


@helper
def select(rows: Ints, weight: Floats, xy: Floats, x: float, y: float, side: float) -> None:
    """Take the weight from points outside the square centred on (x, y), unless all are."""
    inside = 0
    for slot in range(len(rows)):
        if weight[slot] > 0:
            inside += _in_square(xy, rows[slot], x, y, side)
    for slot in range(len(rows)):
        if inside and weight[slot] > 0 and not _in_square(xy, rows[slot], x, y, side):
            weight[slot] = 0


@helper
def _in_square(xy: Floats, row: int, x: float, y: float, side: float) -> bool:
    return bool(max(abs(xy[row, 0] - x), abs(xy[row, 1] - y)) <= side / 2 + 1e-6)


@helper
def holding(box: Floats, first: int, last: int, x: float, y: float) -> int:
    """Of these subareas, the one in which (x, y) lies deepest, or else to which it is nearest."""
    best, most = first, -np.inf
    for at in range(first, last):
        depth = min(min(x - box[at, 0], box[at, 2] - x), min(y - box[at, 1], box[at, 3] - y))
        if depth > most + 1e-6:
            best, most = at, depth
    return best
