"""Split a survey so that locating one part on the rest is as hard as a real fix.

The scans of one visit are near copies, and so are those taken a step apart. Holding out single
scans would predict errors of centimetres, so whole visits are held out, an area at a time.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from collector.algorithms.tally import Tally
from collector.arrays import Array, Bools, Ints
from collector.maps.fingerprints import Fingerprints
from collector.maps.queries import Queries
from collector.maps.training import Training

FOLDS = 5
STANDING_SCANS, AREA_M = 3, 4.0
"""All visits to one point are held out together. With fewer scans than this the surveyor was on
the move, and one device's visits within a square of this side are."""
MAX_REFITTED = 50_000
"""Tuning and calibration use fewer folds where all would refit more stays than this."""
GAP_SHARE = 0.5
"""See :func:`shrink`. Thinned surveys give about 0.9. It is kept lower because real scans are also
taken on another day, which no split of one survey shows."""


@dataclass
class Fold:
    whole: Training
    held: Bools
    """For each of the survey's stays."""

    @cached_property
    def rest(self) -> Training:
        return self.whole.take(~self.held)

    @cached_property
    def scans(self) -> Queries:
        """The held-out samples."""
        return self.whole.samples.take(self.held[self.whole.sample_stay])

    @cached_property
    def truth(self) -> Ints:
        """For each of `scans`, its row of the whole survey's fingerprints."""
        stay = self.whole.sample_stay
        return self.whole.stay_point[stay[self.held[stay]]]

    @cached_property
    def rows(self) -> Ints:
        """For each point of `rest`, its row in the whole survey. A last -1 stands for no point."""
        rows = np.full(len(self.rest.fingerprints) + 1, -1)
        rows[self.rest.stay_point] = self.whole.stay_point[~self.held]
        return rows

    def loss(self, found: Tally) -> float:
        """The sum of the errors in metres; in rooms with only a name, of the Brier scores."""
        points, located = self.whole.fingerprints, found.point >= 0
        x, y = points.xy[self.truth].T
        right = points.name[self.rows[found.point]] == points.name[self.truth]
        brier = (found.point_share - right) ** 2 + ~right
        errors = np.where(np.isnan(x), brier, np.hypot(found.x - x, found.y - y))
        return float(np.nansum(errors[located]))


def folds(training: Training, every: bool = False) -> list[Fold]:
    """Unless `every` fold is asked for, a large survey gets only some. A tiny one has none."""
    if "_folds" not in training.__dict__:  # Every algorithm asks for the same ones.
        part = _parts(training)
        found = [Fold(training, part == number) for number in range(FOLDS)]
        training.__dict__["_folds"] = [f for f in found if not f.held.all() and len(f.truth)]
    kept: list[Fold] = training.__dict__["_folds"]
    return kept if every else kept[: max(MAX_REFITTED // len(training.stays), 1)]


def shrink(training: Training, error: float, own_error: float = 0.0) -> float:
    """What to multiply held-out errors by, given their mean, to expect those of real scans.

    A held-out point is a whole spacing from any other, but no real scan within a grid is that far
    from one. So GAP_SHARE of the spacing is taken out of the error, by squares. That goes
    no further than halfway to `own_error`, the mean for the survey's own scans, which meet no gap.
    """
    points = training.fingerprints
    gap = standing(points).mean() * (GAP_SHARE * points.spacing) ** 2
    gap = min(gap, (error**2 - own_error**2) / 2)
    return float(1 - gap / error**2) ** 0.5 if gap > 0 else 1.0


def standing(points: Fingerprints) -> Bools:
    """Whether each point has coordinates at which the surveyor stood for several scans."""
    return (points.scans >= STANDING_SCANS) & ~np.isnan(points.xy[:, 0])


def single_visits(training: Training) -> Bools:
    """For each stay, whether it is in a room with only a name that was visited only once."""
    stays = training.stays
    name = np.unique(np.column_stack([stays.name, training.visit]), axis=0)[:, 0]
    return np.isnan(stays.xy[:, 0]) & (np.bincount(name)[stays.name] == 1)  # type: ignore[no-any-return]


def _parts(training: Training) -> Ints:
    """The fold of each stay, or -1 if it is never held out."""
    stays, point = training.stays, training.stay_point
    visit = training.visit
    named = np.isnan(stays.xy[:, 0])
    moving = ~standing(training.fingerprints)[point, None]
    area = np.nan_to_num(np.where(moving, stays.xy // AREA_M * AREA_M, stays.xy))
    area = np.column_stack([area, stays.level, training.device[:, None] * moving])
    whole = named | (np.bincount(visit)[visit] > 1)  # A visit to a room, or a walk.
    unit = _numbered(*(area * ~whole[:, None]).T, np.where(whole, visit, -1))
    if unit.max() < 2:  # One walk, or a survey no larger than an area: hold out stretches of it.
        unit = np.where(named, unit + FOLDS, _stretches(np.zeros_like(point)))
        place = unit
    else:
        # Dealt out in the points' own order, so that a fold's areas are not neighbours.
        place = np.full(unit.max() + 1, len(point))
        np.minimum.at(place, unit, point)
        place = place[unit]
    part = _numbered(place, unit) % FOLDS
    alone = single_visits(training)
    part[alone] = _stretches(stays.name)[alone]
    part[alone & (np.bincount(stays.name)[stays.name] == 1)] = -1
    return part


def _numbered(*columns: Array) -> Ints:
    """Number the distinct rows in sorted order."""
    return np.unique(np.column_stack(columns), axis=0, return_inverse=True)[1].ravel()


def _stretches(group: Ints) -> Ints:
    """Cut each group's stays, in the order in which they were taken, into FOLDS stretches."""
    sizes = np.bincount(group)
    rank = np.argsort(np.argsort(group, kind="stable")) - (sizes.cumsum() - sizes)[group]
    return rank * FOLDS // sizes[group]  # type: ignore[no-any-return]
