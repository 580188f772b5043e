"""What to do about a survey: points to check, and places to add."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import scipy
from msgspec import Struct
from msgspec.structs import replace

from collector.arrays import Ints
from collector.evaluation.crossval import CrossValidation
from collector.evaluation.gaps import Gaps
from collector.fingerprints.holdout import FOLDS
from collector.fingerprints.queries import Queries
from collector.fingerprints.training import Fold
from collector.maps.heldout import HeldOut
from surveydb.records import Point
from surveydb.site import Site

SUSPECT_TIMES, SUSPECT_SPACINGS = 4.0, 2.5
"""A suspect is this many median held-out errors, and this many spacings, from its label."""
HEARD_SHARE = 0.5
"""An observation's typical scan has the APs that this share of its scans heard."""
GOOD_FIT = 0.9
"""It must fit the other place as well as this share of the held-out scans fit theirs."""
SURE = 0.97
"""The share of the votes that another floor or room needs to make a point suspect."""
MOST_PLACES = 2000
"""New points are chosen among this many places, those that need one most."""
WORTHWHILE = 1 / 3
"""A place is suggested only if it is worth this share of the best."""
ELBOW_M = 0.3
"""Nobody can stand nearer than this to the outline of a room."""
GOOD_ROOM = 0.9
"""A room that is named right this often needs no more scans."""


class Suspect(Struct):
    """A point that is probably mislabelled."""

    point: Point
    likely: Point
    metres: float | None
    reason: str

    def __str__(self) -> str:
        return f"{self.point}: {self.reason}."


class Suggestion(Struct):
    """A place to survey next."""

    point: Point
    reason: str

    def __str__(self) -> str:
        return f"{self.point}: {self.reason}."


class _EveryObservation(Fold):
    """A typical scan for each observation, so that points outside the sample are checked too."""

    def __init__(self, fold: Fold) -> None:
        super().__init__(fold.whole, fold.held)
        self.rest, self.rows = fold.rest, fold.rows

    @cached_property
    def scans(self) -> Queries:
        observations = self.whole.observations.take(self.held)
        observations = observations.keep(observations.share >= HEARD_SHARE)
        return Queries.of_columns(
            observations.aps,
            observations.starts,
            observations.ap,
            observations.mean,
            observations.listened > 0,
        )

    @cached_property
    def truth(self) -> Ints:
        return self.whole.observation_point[self.held]


def suspects(result: CrossValidation) -> list[Suspect]:
    """Points with a visit that fits the rest of the map well, but somewhere else. Worst first."""
    points, algorithm = result.points, result.locator.algorithm
    training = algorithm.training
    parts = map(_EveryObservation, training.folds)
    row, found, misfit, metres, right = HeldOut.of(algorithm, parts)
    radius = result.locator.calibration.judge(found, misfit)[1]
    usual = np.nanmedian(result.errors) if result.expected_error else 0.0
    far = max(SUSPECT_TIMES * usual, SUSPECT_SPACINGS * points.spacing)
    astray = metres > np.maximum(far, 2 * np.maximum(radius, found.spread))
    company = np.bincount(points.storey)[points.storey[row]] > FOLDS
    misplaced = (
        company & (points.storey[found.point] != points.storey[row]) & (found.storey_share > SURE)
    )
    renamed = np.isnan(metres) & (right == 0) & (found.point_share > SURE)
    renamed &= ~training.visited_once[row]
    # A visit to a room is many observations, and one from its doorway proves nothing.
    visit = np.concatenate([training.visit[fold.held] for fold in training.folds])
    renamed &= np.bincount(visit, right)[visit] < np.bincount(visit)[visit] / 4
    fits = (found.point >= 0) & (misfit.total <= np.quantile(result.results.misfit.total, GOOD_FIT))
    doubtful = np.flatnonzero(fits & (astray | misplaced | renamed))
    listed: dict[int, Suspect] = {}
    for at in doubtful[
        np.lexsort((misfit.total[doubtful], -np.where(astray, metres, 0)[doubtful]))
    ]:
        likely, gap = points.points[found.point[at]], float(metres[at]) if astray[at] else None
        reason = f"its scans fit {likely}" + (f", {gap:.0f} m away" if gap else "")
        listed.setdefault(row[at], Suspect(points.points[row[at]], likely, gap, reason))
    left_out = (
        Suspect(point, likely, None, f"its scans fit {likely}, so the map leaves them out")
        for point, likely in training.mislabelled
    )
    return [*left_out, *listed.values()]


def suggestions(
    result: CrossValidation, count: int = 5, visited: Sequence[Point] = ()
) -> list[Suggestion]:
    """Where more scans would help most, best first. `visited` are further places that people are
    known to go to, such as a test set's."""
    return [*_rooms(result), *_gaps(result, count, visited)][:count]


def _rooms(result: CrossValidation) -> list[Suggestion]:
    points, training, hits = result.points, result.locator.algorithm.training, result.point_hits
    once = training.visited_once
    wanting = np.flatnonzero(points.named & (once | (hits < GOOD_ROOM)))
    return [
        Suggestion(
            points.points[row],
            f"named right {hits[row]:.0%} of the time; scan there again, moving around the room"
            if hits[row] < GOOD_ROOM
            else "visited only once; scan there again on another day",
        )
        for row in wanting[np.argsort(hits[wanting], kind="stable")].tolist()
    ]


def _gaps(result: CrossValidation, count: int, visited: Sequence[Point]) -> list[Suggestion]:
    """Greedy k-median over the places between the points, in the rooms and `visited`.

    A place c is d(c) from the nearest point, and has the held-out error e(c) around it. A new
    point p gains Σ e(c) · max(d(c) − |c − p|, 0).
    """
    points, site = result.points, result.locator.algorithm.training.site
    if (~points.named).sum() < 2 or not (scored := ~np.isnan(result.point_errors)).any():
        return []
    gaps = Gaps(points, site)
    also = gaps.places([point for point in dict.fromkeys(visited) if point.x is not None])
    places = np.vstack([gaps.midpoints(), also, *(grid for _, grid in gaps.in_rooms)])
    metres = gaps.metres(places)
    # Each square counts once, by its widest gap, however many places fell into it.
    widest = np.argsort(-metres, kind="stable")
    kept = widest[np.unique(places[widest] // gaps.step, axis=0, return_index=True)[1]]
    places, metres = places[kept], metres[kept]
    nearest = range(1, min(5, scored.sum()) + 1)
    around = scipy.spatial.KDTree(points.apart[scored]).query(places, nearest)[1]
    e = np.median(result.point_errors[scored][around], axis=1)  # One bad point must not lead.
    d = np.minimum(metres, gaps.reach)
    kept = np.argsort(-e * d, kind="stable")[:MOST_PLACES]
    places, metres, e, d = places[kept], metres[kept], e[kept], d[kept]
    between = scipy.spatial.distance.cdist(places, places)
    least, free = WORTHWHILE * (e * d).max(initial=0), np.ones(len(places), bool)

    chosen: list[Suggestion] = []
    gain = np.maximum(d - between, 0) @ e
    while len(chosen) < count and (free := free & (e * d > least)).any():
        best = int(np.where(free, gain, -1).argmax())
        place, free[best] = gaps.point(places[best]), False
        if not _in_a_wall(site, place):
            chosen.append(Suggestion(place, _reason(site.zone(place), metres[best], e[best])))
            d = np.minimum(d, between[best])
            gain = np.maximum(d - between, 0) @ e
    return chosen


def _reason(room: str | None, metres: float, error: float) -> str:
    where = f"in {room}, " if room else ""
    if np.isinf(metres):
        return f"{where}on a floor with no points"
    return f"{where}{metres:.1f} m from any point, with errors of {error:.1f} m at the nearest"


def _in_a_wall(site: Site, place: Point) -> bool:
    x, y = place.x or 0, place.y or 0
    steps = -ELBOW_M, ELBOW_M
    return len({site.zone(replace(place, x=x + u, y=y + v)) for u in steps for v in steps}) > 1
