"""Whether a fix names the right point."""

from collections.abc import Sequence

import numpy as np
import scipy

from collector.arrays import Bools, Ints, numbered
from collector.fingerprints.table import STOREY_GAP_M, xy_of
from surveydb.records import Point

EQUALLY_NEAR_M = 0.01
MOST_TIES = 4
"""The neighbours of a point in a square grid."""


def named_rightly(points: list[Point], chosen: Ints, truth: Sequence[Point]) -> tuple[Bools, Ints]:
    """Whether each `chosen` index into `points` is the true point or, if they lack it, the nearest
    on its floor; and how many of them would have been right. -1, for no point, is wrong."""
    names = {point.name for point in points if point.name}
    by_name = np.array([true.name in names or true.x is None for true in truth], bool)
    pairs = [(points[row], true) for row, true in zip(chosen.tolist(), truth, strict=True)]
    same_name = np.array([named.name == true.name for named, true in pairs], bool)
    same_storey = np.array([_on_storey_of(*pair) for pair in pairs], bool)

    height = numbered((p.building, p.floor, p.x is None) for p in points)[0] * STOREY_GAP_M
    places = np.column_stack([xy_of(points), height])
    true_places = np.column_stack([np.nan_to_num(xy_of(truth)), height[chosen]])
    tree = scipy.spatial.KDTree(np.nan_to_num(places), balanced_tree=False)
    gaps = tree.query(true_places, MOST_TIES)[0]
    limit = gaps[:, 0] + EQUALLY_NEAR_M
    nearest = np.linalg.norm(places[chosen] - true_places, axis=1) <= limit

    right = np.where(by_name, same_name, nearest) & same_storey & (chosen >= 0)
    return right, np.where(by_name, 1, (gaps <= limit[:, None]).sum(axis=1))


def _on_storey_of(named: Point, true: Point) -> bool:
    """As far as the truth says."""
    return true.floor in (None, named.floor) and true.building in (None, named.building)
