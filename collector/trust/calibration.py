"""Learn from held-out scans how far an algorithm's answers can be trusted."""

from typing import Any, Self

import numpy as np
from msgspec import Struct

from collector.algorithms.base import Algorithm
from collector.algorithms.tally import Tally, tally
from collector.arrays import Bools, Floats, Ints
from collector.maps.fixes import OK, UNCERTAIN, UNKNOWN, Fixes
from collector.maps.queries import Queries
from collector.maps.training import Training
from collector.trust.holdout import folds, shrink
from collector.trust.misfit import Misfit
from collector.trust.trials import Trials, run_trials

COVERAGE = 0.9
RADIUS_PRIOR = 0.4, 0.6, -0.1
"""What ln(radius) gains from ln(spread), the misfit and ln(radios), until a survey says more."""
PRIOR_POINTS = 15
"""The priors count as much as this many held-out points."""
USUAL_SHARE, ALLOWANCE = 0.98, 0.4
"""A scan is uncertain if it fits worse than this share of the held-out ones, and worse than their
median by this much. Real scans are taken on other days than the survey, with other devices."""
SURE = 1e-4
"""No share of the votes is nearer than this to 0 or 1."""


class Calibration(Struct, dict=True):
    """Stored in the map file for each algorithm. The defaults are for a survey too small to split."""

    blur_m: float
    """Added to the spread of the votes, which is 0 if they all fall on one point."""
    radius: tuple[float, ...] = (1.0, *RADIUS_PRIOR)
    """ln(radius) is the first, plus the rest times the terms of RADIUS_PRIOR."""
    chance: tuple[float, ...] = (0.0, 0.5)
    """The log odds of the named point are the first, plus the second times those of its votes."""
    worst_misfit: float = 1.0
    """Above this a fix is uncertain."""

    @classmethod
    def fit(cls, algorithm: Algorithm[Any]) -> Self:
        calibration = cls(algorithm.points.spacing / 2)
        if parts := folds(algorithm.training):
            calibration.learn(run_trials(algorithm, parts), algorithm.training)
        return calibration

    def learn(self, trials: Trials, training: Training) -> None:
        located = trials.found.point >= 0
        if not located.any():
            return
        # The scans of one point are near copies: together they count as one.
        weight = 1 / np.bincount(trials.truth)[trials.truth]
        median, usual = np.quantile(trials.misfit[located], (0.5, USUAL_SHARE))
        self.worst_misfit = float(max(usual, median + ALLOWANCE))
        odds = _log_odds(trials.found.point_share[located])
        self.chance = _logistic(odds, trials.right[located], weight[located] ** 0.5, self.chance)
        if (known := ~np.isnan(trials.error)).any():
            error = trials.error[known] * shrink(training, trials.error[known].mean())
            self.blur_m = max(float(np.median(error)), self.blur_m) / 2
            terms = np.column_stack(self._terms(trials.found, trials.misfit, trials.radios))
            self.radius = _radius(terms[known], error, weight[known], self.blur_m)

    def _terms(self, found: Tally, misfit: Floats, radios: Floats) -> tuple[Floats, ...]:
        return np.log(found.spread + self.blur_m), misfit, np.log1p(radios)

    def judge(self, found: Tally, misfit: Floats, radios: Floats) -> tuple[Floats, Floats, Ints]:
        """The probability of each named point, the radius and the status."""
        spread, unlike, heard = self._terms(found, misfit, radios)
        scale, by_spread, by_misfit, by_radios = self.radius
        radius = np.exp(scale + by_spread * spread + by_misfit * unlike + by_radios * heard)
        chance = 1 / (1 + np.exp(-self.chance[0] - self.chance[1] * _log_odds(found.point_share)))
        status = np.where(misfit > self.worst_misfit, UNCERTAIN, OK)
        status[found.point < 0] = UNKNOWN
        return chance, radius, status

    def fixes(self, algorithm: Algorithm[Any], queries: Queries) -> Fixes:
        points, votes = algorithm.points, algorithm.locate(queries)
        found = tally(points, votes)
        misfit, radios = Misfit.of(points)(queries, votes)
        return Fixes(
            points.points, found.point, found.x, found.y, *self.judge(found, misfit, radios), votes
        )


def _log_odds(share: Floats) -> Floats:
    return np.log((share + SURE) / (1 + SURE - share))


def _logistic(
    odds: Floats, right: Bools, weight: Floats, prior: tuple[float, ...]
) -> tuple[float, ...]:
    """Platt's scaling, pulled a little towards `prior` so that no errors do not mean certainty."""
    from scipy.optimize import minimize

    def cost(line: Floats) -> float:
        z = line[0] + line[1] * odds
        return float(
            weight @ (np.logaddexp(0, z) - right * z) + np.square(line - prior) @ (0.3, 4.0)
        )

    return tuple(minimize(cost, prior, bounds=[(None, None), (0.05, None)]).x.tolist())


def _radius(terms: Floats, error: Floats, weight: Floats, blur_m: float) -> tuple[float, ...]:
    """Ridge regression for how the error varies, then the scale that covers enough of it."""
    target = np.log(error + blur_m) - terms @ RADIUS_PRIOR
    centred = terms - np.average(terms, 0, weight)
    scatter = centred.T * weight @ centred
    ridge = PRIOR_POINTS * np.diag((0.3, 0.1, 0.3))
    slopes = RADIUS_PRIOR + np.linalg.solve(scatter + ridge, centred.T @ (weight * target))
    slopes[:2] = slopes[:2].clip(0)
    scale = np.quantile(
        np.maximum(error, blur_m) / np.exp(terms @ slopes), COVERAGE, method="higher"
    )
    return float(np.log(scale)), *slopes.tolist()
