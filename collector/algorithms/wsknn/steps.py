"""Steps 2 to 6, from a scan's nearest points to its position.

Step 1, which matches the scan to a subarea, has been done by the caller.

2. Weigh the k nearest points by w = 1 / (distance + epsilon)^power. Their mean is the rough point.
3. Keep the points in a square around it. Their mean is the start.
4. Turn each level into a distance f(rss) from its AP, and set J(l) = Σ w (f(rss) − ‖l − ap‖)².
5. From the start, go down the gradient of J.
6. Finish with an exhaustive search for the least J.
"""

import math
from typing import NamedTuple

import numpy as np

from collector.algorithms.distances import relative_weight
from collector.algorithms.tally import ANY_STOREY, heaviest_group
from collector.algorithms.wsknn.curves import EXPLAINED, MEAN, VARIANCE, Curves, metres_at
from collector.algorithms.wsknn.descent import (
    AP_X,
    AP_Y,
    METRES,
    TERMS,
    WEIGHT,
    Region,
    gradient_step,
    grid_minimum,
    local_step,
    objective,
)
from collector.algorithms.wsknn.start import holding, select, weighted_mean
from collector.arrays import Floats, Ints
from collector.jit import helper, kernel

# The stages of a path, whose rows are a stage, x, y and J:
ROUGH, START, GRADIENT, EXHAUSTIVE = range(4)
STAGES = "rough", "start", "gradient", "exhaustive"


class Rules(NamedTuple):
    """The settings as the kernel takes them: a step that is off has values that do nothing."""

    favour: float
    epsilon: float
    power: float
    square_m: float
    clamp: bool
    by_variance: bool
    stretch: bool
    anchor: float
    min_aps: int
    reach_m: float
    tolerance_m: float
    max_steps: int
    max_moves: int
    step_m: float


class Layout(NamedTuple):
    storey: Ints
    xy: Floats
    subarea: Ints
    """These three are for each point."""
    box: Floats
    storey_subareas: Ints
    """Storey `s` has the subareas `storey_subareas[s]:storey_subareas[s + 1]`."""


@kernel
def run_steps(
    starts: Ints,
    ap: Ints,
    rssi: Floats,
    rows: Ints,
    distances: Floats,
    subareas: Ints,
    layout: Layout,
    curves: Curves,
    rules: Rules,
    grid_m: float | None,
    path: Floats,
) -> tuple[Floats, Floats]:
    """The weights of each scan's nearest `rows`, and its position.

    `subareas` comes with those of step 1, or -1, and leaves with those that were searched.
    `grid_m` makes step 6 search the whole subarea. If it is None, that is not even compiled.
    The last scan's way is written to `path`, as far as there is room.
    """
    storey, xy, subarea_of, box, storey_subareas = layout
    weights, found = np.zeros(rows.shape), np.empty((len(rows), 2))
    sums = np.empty(len(storey_subareas))
    terms = np.empty((TERMS, len(curves.ap_xy) + 1))
    for scan in range(len(rows)):
        mine, weight, distance = rows[scan], weights[scan], distances[scan]
        found[scan, 0] = found[scan, 1] = np.nan
        if mine[0] < 0:
            continue
        matched = subareas[scan]
        for slot in range(len(mine)):
            if mine[slot] >= 0:
                weight[slot] = relative_weight(
                    distance[slot], distance[0], rules.epsilon, rules.power
                )
                on = storey[mine[slot]]
                if storey_subareas[on] <= matched < storey_subareas[on + 1]:
                    weight[slot] *= rules.favour
        top = heaviest_group(mine, weight, storey, storey, ANY_STOREY, sums)[0]
        for slot in range(len(mine)):
            if storey[mine[slot]] != storey[top]:
                weight[slot] = 0
        if math.isnan(xy[top, 0]):
            continue

        x, y = weighted_mean(mine, weight, xy, top)
        _note(path, 0, ROUGH, x, y, np.nan)
        select(mine, weight, xy, x, y, rules.square_m)
        x, y = weighted_mean(mine, weight, xy, top)
        first, last = storey_subareas[storey[top]], storey_subareas[storey[top] + 1]
        if rules.clamp:
            at = matched if first <= matched < last else subarea_of[top]
            x, y = min(max(x, box[at, 0]), box[at, 2]), min(max(y, box[at, 1]), box[at, 3])
        else:
            at = holding(box, first, last, x, y)
        subareas[scan] = at

        heard = slice(starts[scan], starts[scan + 1])
        count = gather_terms(curves, at, ap[heard], rssi[heard], x, y, rules, terms)
        left, bottom = min(box[at, 0] - x, 0.0), min(box[at, 1] - y, 0.0)
        right, above = max(box[at, 2] - x, 0.0), max(box[at, 3] - y, 0.0)
        region = Region(left, bottom, right, above, rules.reach_m)
        found[scan, 0], found[scan, 1] = _search(terms, count, region, x, y, rules, grid_m, path)
    return weights, found


@helper
def gather_terms(
    curves: Curves,
    subarea: int,
    ap: Ints,
    rssi: Floats,
    x: float,
    y: float,
    rules: Rules,
    terms: Floats,
) -> int:
    """Step 4: fill in the terms of J, in metres from (x, y), and count them.

    The last is the anchor: the start, as an AP that should be no distance away.
    """
    starts, fitted, curve, ap_xy = curves
    count, total, at, last = 0, 0.0, starts[subarea], starts[subarea + 1]
    for entry in range(len(ap)):
        while at < last and fitted[at] < ap[entry]:
            at += 1
        if at < last and fitted[at] == ap[entry]:
            terms[AP_X, count] = ap_xy[ap[entry], 0] - x
            terms[AP_Y, count] = ap_xy[ap[entry], 1] - y
            metres = metres_at(curve, at, rssi[entry])
            weight = 1.0 / curve[at, VARIANCE] if rules.by_variance else 1.0
            if rules.stretch:
                metres = curve[at, MEAN] + (metres - curve[at, MEAN]) / curve[at, EXPLAINED]
                weight *= curve[at, EXPLAINED]
            terms[METRES, count], terms[WEIGHT, count] = metres, weight
            count, total = count + 1, total + weight
    terms[AP_X, count] = terms[AP_Y, count] = terms[METRES, count] = 0
    terms[WEIGHT, count] = rules.anchor * total
    return count + 1


@helper
def _search(
    terms: Floats,
    count: int,
    region: Region,
    x0: float,
    y0: float,
    rules: Rules,
    grid_m: float | None,
    path: Floats,
) -> tuple[float, float]:
    """Steps 5 and 6, from the start (x0, y0). A move is made only if it lowers J."""
    x = y = 0.0
    least = objective(terms, count, x, y)
    noted = _note(path, 1, START, x0, y0, least)
    if count - 1 < rules.min_aps:
        return x0, y0
    for stage in (GRADIENT, EXHAUSTIVE):
        descending = stage == GRADIENT
        for _ in range(rules.max_steps if descending else rules.max_moves):
            if descending:
                u, v = gradient_step(terms, count, region, x, y, rules.tolerance_m)
            elif grid_m is None:
                u, v = local_step(terms, count, region, x, y, rules.step_m)
            else:
                u, v = grid_minimum(terms, count, region, grid_m)
            value, moved = objective(terms, count, u, v), math.hypot(u - x, v - y)
            if not value < least:
                break
            x, y, least = u, v, value
            noted = _note(path, noted, stage, x0 + x, y0 + y, least)
            if descending and moved < rules.tolerance_m:
                break
    return x0 + x, y0 + y


@helper
def _note(path: Floats, row: int, stage: int, x: float, y: float, value: float) -> int:
    if row < len(path):
        path[row, 0], path[row, 1], path[row, 2], path[row, 3] = stage, x, y, value
    return row + 1
