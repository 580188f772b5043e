"""Values at reference points, spread into a grid over one floor for drawing."""

from typing import NamedTuple

import numpy as np
import scipy

from collector.arrays import Array, Floats
from collector.fingerprints.table import Fingerprints, Storey

UNHEARD_DBM = -100.0
"""Where an AP is drawn on the scale at a point that listened for it in vain."""
USABLE_DBM = -80.0
"""A weaker AP comes and goes, so it does not count towards coverage."""
CELLS = 240
"""Along a grid's longer side, unless fewer are asked for."""
LEAST_REACH_M, LEAST_REACH_CELLS = 1.5, 5
"""A point's reach is the floor's spacing, but at least this, and enough cells to be seen."""
SWELL, SHRINK = 1.3, 0.6
"""The surveyed area is the points swollen by this many reaches, which closes the gaps between
them, then shrunk by this many."""


class Surface(NamedTuple):
    """A picture of numbers, placed in metres as a :class:`surveydb.site.Plan` is."""

    left: float
    bottom: float
    width: float
    height: float
    values: Floats
    """(rows, columns), the top row first. NaN away from the surveyed area."""


def signal(
    points: Fingerprints, floor: int | None, building: str | None, ap: int, cells: int = CELLS
) -> Surface | None:
    """The mean dBm of the AP with this index."""
    dbm = np.where(points.listened[:, points.aps.channel[ap]] > 0, UNHEARD_DBM, np.nan)
    entries = points.ap == ap
    dbm[points.row[entries]] = points.mean[entries]
    return surface(points, floor, building, dbm, cells)


def coverage(points: Fingerprints, floor: int | None, building: str | None) -> Surface | None:
    """How many radios a scan hears at a usable level."""
    return surface(points, floor, building, usable_radios(points))


def expected_error(
    points: Fingerprints,
    floor: int | None,
    building: str | None,
    point_errors: Floats,
    cells: int = CELLS,
) -> Surface | None:
    """Metres, from cross-validation's `point_errors`. One point's is mostly luck: blur more."""
    return surface(points, floor, building, point_errors, cells, blur=0.8)


def usable_radios(points: Fingerprints) -> Floats:
    """For each point, how many radios a scan there hears at USABLE_DBM or more."""
    weight = np.array(points.aps.weight)[points.ap] if points.aps.weight else 1.0
    heard = (points.mean >= USABLE_DBM) * points.share * weight
    return np.bincount(points.row, heard, len(points)).astype(np.float64)


def surface(
    points: Fingerprints,
    floor: int | None,
    building: str | None,
    values: Floats,
    cells: int = CELLS,
    blur: float = 0.5,
) -> Surface | None:
    """Smooth `values`, one for each of `points`, over a floor. None if it has no finite value.

    `blur` is the smoothing as a share of a point's reach.
    """
    here = np.array([storey == Storey(building, floor, True) for storey in points.storeys])
    known = here[points.storey] & np.isfinite(values)
    if not known.any():
        return None
    xy = points.xy[known]
    reach = _reach(xy, cells)
    corner, size = xy.min(axis=0) - 1.5 * reach, np.ptp(xy, axis=0) + 3 * reach
    cell = size.max() / cells
    columns, rows = np.ceil(size / cell).astype(int).tolist()
    column, row = ((xy - corner) / cell).astype(int).T

    def summed(weights: Floats) -> Array:
        return np.bincount(row * columns + column, weights, rows * columns).reshape(rows, columns)

    count, total = summed(np.ones(len(xy))), summed(values[known])
    swollen = scipy.ndimage.distance_transform_edt(count == 0) <= SWELL * reach / cell
    near = scipy.ndimage.distance_transform_edt(swollen) > SHRINK * reach / cell
    weight, total = (
        scipy.ndimage.gaussian_filter(a, blur * reach / cell, mode="constant")
        for a in (count, total)
    )
    grid = np.divide(total, weight, out=np.full(near.shape, np.nan), where=near & (weight > 0))
    left, bottom = corner.tolist()
    return Surface(left, bottom, float(columns * cell), float(rows * cell), grid[::-1])


def _reach(xy: Floats, cells: int) -> float:
    places = np.unique(xy, axis=0)
    if len(places) < 2:
        return LEAST_REACH_M
    span = np.ptp(places, axis=0).max()
    gap = min(np.median(scipy.spatial.KDTree(places).query(places, 2)[0][:, 1]), span / 2)
    return float(max(gap, LEAST_REACH_M, span * LEAST_REACH_CELLS / cells))
