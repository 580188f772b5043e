"""What to do about a survey: points to check, and places to add."""

from functools import cached_property

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from collector.arrays import Floats, Ints
from collector.evaluation.crossval import CrossValidation
from collector.maps.queries import Queries
from collector.trust.holdout import FOLDS, Fold, folds, single_visits
from collector.trust.trials import run_trials
from surveydb.records import Point
from surveydb.site import Site

SUSPECT_TIMES, SUSPECT_SPACINGS = 4.0, 2.5
"""A suspect is this many median held-out errors, and this many spacings, from its label."""
HEARD_SHARE = 0.5
"""A stay's typical scan has the APs that this share of its scans heard."""
GOOD_FIT = 0.9
"""It must fit the other place as well as this share of the held-out scans fit theirs."""
SURE = 0.97
"""The share of the votes that another floor or room needs to make a point suspect."""
NEIGHBOURS, REACH_M, REACH_SPACINGS = 32, 10.0, 4.0
"""New points are sought halfway to this many neighbours, within the longer of these distances.
That keeps them inside the building."""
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


class _EveryStay(Fold):
    """A typical scan for each held-out stay, so that points outside the sample are checked too."""

    def __init__(self, fold: Fold) -> None:
        super().__init__(fold.whole, fold.held)
        self.rest, self.rows = fold.rest, fold.rows

    @cached_property
    def scans(self) -> Queries:
        stays = self.whole.stays.take(self.held)
        stays = stays.keep(stays.share >= HEARD_SHARE)
        return Queries.of_columns(stays.aps, stays.starts, stays.ap, stays.mean, stays.listened > 0)

    @cached_property
    def truth(self) -> Ints:
        return self.whole.stay_point[self.held]


def suspects(result: CrossValidation) -> list[Suspect]:
    """Points with a visit that fits the rest of the map well, but somewhere else. Worst first."""
    points, algorithm = result.points, result.locator.algorithm
    training = algorithm.training
    parts = map(_EveryStay, folds(training, every=True))
    row, found, fit, metres, right = run_trials(algorithm, parts)
    radius = result.locator.calibration.judge(found, fit)[1]
    usual = np.nanmedian(result.errors) if result.expected_error else 0.0
    far = max(SUSPECT_TIMES * usual, SUSPECT_SPACINGS * points.spacing)
    astray = metres > np.maximum(far, 2 * radius)
    company = np.bincount(points.level)[points.level[row]] > FOLDS
    misplaced = (
        company & (points.level[found.point] != points.level[row]) & (found.level_share > SURE)
    )
    renamed = np.isnan(metres) & (right == 0) & (found.point_share > SURE)
    renamed &= ~np.isin(row, training.stay_point[single_visits(training)])
    fits = (found.point >= 0) & (fit.misfit <= np.quantile(result.trials.fit.misfit, GOOD_FIT))
    doubtful = np.flatnonzero(fits & (astray | misplaced | renamed))
    listed: dict[int, Suspect] = {}
    for at in doubtful[np.lexsort((fit.misfit[doubtful], -np.where(astray, metres, 0)[doubtful]))]:
        likely, gap = points.points[found.point[at]], float(metres[at]) if astray[at] else None
        reason = f"its scans fit {likely}" + (f", {gap:.0f} m away" if gap else "")
        listed.setdefault(row[at], Suspect(points.points[row[at]], likely, gap, reason))
    return list(listed.values())


def suggestions(result: CrossValidation, count: int = 5) -> list[Suggestion]:
    """Where more scans would help most, best first."""
    return [*_rooms(result), *_gaps(result, count)][:count]


def _rooms(result: CrossValidation) -> list[Suggestion]:
    points, training, hits = result.points, result.locator.algorithm.training, result.point_hits
    once = np.isin(np.arange(len(points)), training.stay_point[single_visits(training)])
    wanting = np.flatnonzero(np.isnan(points.xy[:, 0]) & (once | (hits < GOOD_ROOM)))
    return [
        Suggestion(
            points.points[row],
            f"named right {hits[row]:.0%} of the time; scan there again, moving around the room"
            if hits[row] < GOOD_ROOM
            else "visited only once; scan there again on another day",
        )
        for row in wanting[np.argsort(hits[wanting], kind="stable")].tolist()
    ]


def _gaps(result: CrossValidation, count: int) -> list[Suggestion]:
    """Midpoints between neighbours, by the width of the gap times the error around it."""
    from scipy.spatial import KDTree

    points = result.points
    rows, scored = np.flatnonzero(~np.isnan(points.xy[:, 0])), ~np.isnan(result.point_errors)
    if len(rows) < 2 or not scored.any():
        return []
    places = points.apart[rows]
    tree = KDTree(places)
    reach = max(REACH_M, REACH_SPACINGS * points.spacing)
    near = tree.query(places, NEIGHBOURS + 1, distance_upper_bound=reach)[1][:, 1:]
    one, rank = np.nonzero((near < len(rows)) & (near > np.arange(len(rows))[:, None]))
    middles = (places[one] + places[near[one, rank]]) / 2
    gap = tree.query(middles)[0]
    # The median, so that one mislabelled point does not draw every suggestion.
    around = KDTree(points.apart[scored]).query(middles, range(1, min(5, scored.sum()) + 1))[1]
    error: Floats = np.median(result.point_errors[scored][around], axis=1)
    worth = gap * error
    chosen: list[Suggestion] = []
    least = WORTHWHILE * worth.max(initial=0)
    while len(chosen) < count and worth.max(initial=0) > least:
        best = int(worth.argmax())
        beside, (x, y) = points.points[rows[one[best]]], middles[best, :2].round(1).tolist()
        place = Point(None, x, y, beside.floor, beside.building)
        if _in_a_wall(result.locator.algorithm.training.site, place):
            worth[(middles == middles[best]).all(axis=1)] = 0
            continue
        reason = f"{gap[best]:.1f} m from any point, with errors of {error[best]:.1f} m around it"
        chosen.append(Suggestion(place, reason))
        worth[np.linalg.norm(middles - middles[best], axis=1) < 3 * gap[best]] = 0
    return chosen


def _in_a_wall(site: Site, place: Point) -> bool:
    x, y = place.x or 0, place.y or 0
    steps = -ELBOW_M, ELBOW_M
    return len({site.zone(replace(place, x=x + u, y=y + v)) for u in steps for v in steps}) > 1
