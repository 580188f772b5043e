"""Steps 4 to 6: the objective J, and the searches for its least value.

Positions here are metres from the start, which keeps coordinates in the millions exact.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from collector.arrays import Floats
from collector.jit import helper

# The rows of `terms`, which has a column for each AP that is heard and fitted:
AP_X, AP_Y, METRES, WEIGHT = range(TERMS := 4)
GOLDEN = (math.sqrt(5) - 1) / 2
MAX_CELLS = 500
"""Along each side of the grid over a whole subarea. A larger one gets a coarser grid."""
MAX_MOVES = 10_000


class Region(NamedTuple):
    """Where a search may go: a box around the start, and no further from it than `reach`."""

    left: float
    bottom: float
    right: float
    top: float
    reach: float


@helper
def objective(terms: Floats, count: int, x: Any, y: Any) -> Any:
    """J(l) = Σ w (f(rss) − ‖l − ap‖)², at one place or, from Python, at arrays of them."""
    total = 0.0
    for j in range(count):
        dx, dy = x - terms[AP_X, j], y - terms[AP_Y, j]
        gap = terms[METRES, j] - (dx * dx + dy * dy) ** 0.5
        total += terms[WEIGHT, j] * gap * gap
    return total


@helper
def _downhill(terms: Floats, count: int, x: float, y: float) -> tuple[float, float]:
    """−∇J / 2"""
    u = v = 0.0
    for j in range(count):
        dx, dy = x - terms[AP_X, j], y - terms[AP_Y, j]
        push = terms[WEIGHT, j] * (terms[METRES, j] / math.sqrt(dx * dx + dy * dy + 1e-12) - 1)
        u, v = u + push * dx, v + push * dy
    return u, v


@helper
def confine(region: Region, x: float, y: float) -> tuple[float, float]:
    x, y = min(max(x, region.left), region.right), min(max(y, region.bottom), region.top)
    if x * x + y * y > region.reach * region.reach:
        scale = region.reach / math.sqrt(x * x + y * y)
        return x * scale, y * scale
    return x, y


@helper
def _value_at(terms: Floats, count: int, region: Region, x: float, y: float) -> float:
    x, y = confine(region, x, y)
    return objective(terms, count, x, y)  # type: ignore[no-any-return]


@helper
def gradient_step(
    terms: Floats, count: int, region: Region, x: float, y: float, tolerance: float
) -> tuple[float, float]:
    """Step 5, once: go against the gradient, as far as a golden-section search finds best."""
    u, v = _downhill(terms, count, x, y)
    # At a wall of the box, slide along it.
    u = 0.0 if x == (region.right if u > 0 else region.left) else u
    v = 0.0 if y == (region.top if v > 0 else region.bottom) else v
    slope = math.sqrt(u * u + v * v)
    if slope == 0:
        return x, y
    u, v = u / slope, v / slope
    across = math.hypot(region.right - region.left, region.top - region.bottom)
    low, high = 0.0, min(across, 2 * region.reach)
    near, far = high - GOLDEN * high, GOLDEN * high
    at_near = _value_at(terms, count, region, x + near * u, y + near * v)
    at_far = _value_at(terms, count, region, x + far * u, y + far * v)
    while high - low > tolerance:
        if at_near <= at_far * (1 + 1e-9):  # Past the region's edge J is level: come back.
            high, far, at_far = far, near, at_near
            near = high - GOLDEN * (high - low)
            at_near = _value_at(terms, count, region, x + near * u, y + near * v)
        else:
            low, near, at_near = near, far, at_far
            far = low + GOLDEN * (high - low)
            at_far = _value_at(terms, count, region, x + far * u, y + far * v)
    return confine(region, x + far * u, y + far * v)


@helper
def local_step(
    terms: Floats, count: int, region: Region, x: float, y: float, step: float
) -> tuple[float, float]:
    """Step 6, once: the best of the eight points around."""
    best_x, best_y, least = x, y, np.inf
    for around in range(9):
        u, v = x + (around % 3 - 1) * step, y + (around // 3 - 1) * step
        if around != 4 and confine(region, u, v) == (u, v):
            value = objective(terms, count, u, v)
            if value < least:
                best_x, best_y, least = u, v, value
    return best_x, best_y


@helper
def grid_minimum(terms: Floats, count: int, region: Region, step: float) -> tuple[float, float]:
    """The least J on a grid over the whole region, unless it is less at the start.

    √J changes by at most √Σw in a metre, so the cells that cannot be better are passed over.
    """
    width, depth = region.right - region.left, region.top - region.bottom
    step = max(step, max(width, depth) / MAX_CELLS)
    weight = 1e-12
    for j in range(count):
        weight += terms[WEIGHT, j]
    best_x, best_y, least = 0.0, 0.0, math.sqrt(objective(terms, count, 0.0, 0.0))
    for row in range(int(depth / step + 1e-6) + 1):
        column = 0
        while column <= width / step + 1e-6:
            x, y = confine(region, region.left + column * step, region.bottom + row * step)
            value = math.sqrt(objective(terms, count, x, y))
            if value < least:
                best_x, best_y, least = x, y, value
            column += 1 + int((value - least) / (math.sqrt(weight) * step))
    return best_x, best_y
