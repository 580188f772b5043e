"""Learn from held-out scans how far an algorithm's answers can be trusted."""

from typing import Any, Self

import numpy as np
from msgspec import Struct

from collector.algorithms.base import Algorithm
from collector.algorithms.tally import Tally, tally
from collector.arrays import Floats, Ints
from collector.maps.fixes import OK, UNCERTAIN, UNKNOWN, Fixes
from collector.maps.queries import Queries
from collector.trust.holdout import folds, shrink
from collector.trust.misfit import Fit, Misfit
from collector.trust.trials import Trials, own_error, run_trials

COVERAGE = 0.9
RADIUS_PRIOR = 0.4, 1.0, -0.1
"""What ln(radius) gains from ln(spread), the misfit and ln(radios), until a survey says more."""
LEAST_SLOPES = 0.1, 0.8
"""Of the first two. One survey hardly shows what a worse fit costs; degrading its scans does."""
ROUND_SCATTER = 1.71
"""The 90% radius over the mean error, for normal scatter in a plane. Real errors have no lighter
tail, but held-out ones on a grid do, since each is about one spacing."""
PRIOR_POINTS = 15
"""The priors count as much as this many held-out points."""
CHANCE_PRIOR, CHANCE_FIRMNESS = (1.0, 0.5, -2.0), (0.1, 4.0, 0.3)
"""The named point's log odds are the first, plus the others times the log odds of its votes and the
misfit, until a survey says more; and how hard each is pulled back."""
USUAL_SHARE, ALLOWANCE = 0.98, 0.4
"""A scan is uncertain if it fits worse than this share of the held-out ones, and worse than their
median by this much, for real scans are taken on other days than the survey."""
MANY_DEVICES, OTHER_DEVICE = 3, 1.85
"""A survey by fewer devices does not show how another fits: allow this many times the median."""
SURE = 1e-4
"""No share of the votes is nearer than this to 0 or 1."""


class Calibration(Struct):
    """Kept in the map file for each algorithm. The defaults serve a survey too small to split."""

    blur_m: float
    """Added to the spread of the votes, which is 0 if they all fall on one point."""
    radius: tuple[float, ...] = (1.0, *RADIUS_PRIOR)
    """ln(radius) is the first, plus the rest times the terms of RADIUS_PRIOR."""
    chance: tuple[float, ...] = CHANCE_PRIOR
    worst_misfit: float = 1.0
    """Above this a fix is uncertain."""
    shrink: float = 1.0
    """Real errors over held-out ones."""

    @classmethod
    def fit(cls, algorithm: Algorithm[Any]) -> Self:
        calibration = cls(algorithm.points.spacing / 2)
        if parts := folds(algorithm.training):
            calibration._learn(run_trials(algorithm, parts), algorithm)
        return calibration

    def _learn(self, trials: Trials, algorithm: Algorithm[Any]) -> None:
        truth, found, fit, error, right = trials
        if not (located := found.point >= 0).any():
            return
        median, usual = np.quantile(fit.misfit[located], (0.5, USUAL_SHARE))
        times = 1 if len(np.unique(algorithm.training.device)) >= MANY_DEVICES else OTHER_DEVICE
        self.worst_misfit = float(max(usual, median + ALLOWANCE, median * times))
        # The scans of one point are near copies: together they count as one.
        weight = 1 / np.bincount(truth)[truth]
        terms = np.column_stack([np.ones(len(truth)), _log_odds(found.point_share), fit.unlike])
        self.chance = _chance(terms[located], right[located], np.sqrt(weight[located]))
        if (known := ~np.isnan(error)).any():
            self.shrink = shrink(algorithm.training, error[known].mean(), own_error(algorithm))
            error = error[known] * self.shrink
            self.blur_m = max(float(np.median(error)), self.blur_m) / 2
            terms = np.column_stack(self._radius_terms(found, fit))
            self.radius = _radius(terms[known], error, weight[known], self.blur_m)

    def _radius_terms(self, found: Tally, fit: Fit) -> tuple[Floats, ...]:
        return np.log(found.spread + self.blur_m), fit.unlike, np.log1p(fit.radios)

    def judge(self, found: Tally, fit: Fit) -> tuple[Floats, Floats, Ints]:
        """The probability of each named point, the radius and the status."""
        spread, unlike, heard = self._radius_terms(found, fit)
        scale, by_spread, by_misfit, by_radios = self.radius
        radius = np.exp(scale + by_spread * spread + by_misfit * unlike + by_radios * heard)
        odds, by_votes, by_misfit = self.chance
        chance = 1 / (
            1 + np.exp(-odds - by_votes * _log_odds(found.point_share) - by_misfit * unlike)
        )
        status = np.where(fit.misfit > self.worst_misfit, UNCERTAIN, OK)
        status[found.point < 0] = UNKNOWN
        return chance, radius, status

    def fixes(self, algorithm: Algorithm[Any], queries: Queries) -> Fixes:
        points, votes = algorithm.points, algorithm.locate(queries)
        found = tally(points, votes)
        judged = self.judge(found, Misfit.of(points)(queries, votes))
        return Fixes(points.points, found.point, found.x, found.y, *judged, votes)


def _log_odds(share: Floats) -> Floats:
    return np.log((share + SURE) / (1 + SURE - share))


def _chance(terms: Floats, right: Floats, weight: Floats) -> tuple[float, ...]:
    """Logistic regression, with a prior so that a survey without errors does not mean certainty."""
    from scipy.optimize import minimize

    def cost(slopes: Floats) -> float:
        odds, pull = terms @ slopes, np.square(slopes - CHANCE_PRIOR) @ CHANCE_FIRMNESS
        return float(weight @ (np.logaddexp(0, odds) - right * odds) + pull)

    bounds = (None, None), (0.05, None), (None, CHANCE_PRIOR[2] / 2)
    return tuple(minimize(cost, CHANCE_PRIOR, bounds=bounds).x.tolist())


def _radius(terms: Floats, error: Floats, weight: Floats, blur_m: float) -> tuple[float, ...]:
    """Ridge regression for how the error varies, then the scale that covers enough of it."""
    target = np.log(error + blur_m) - terms @ RADIUS_PRIOR
    centred = terms - np.average(terms, 0, weight)
    scatter = centred.T * weight @ centred
    ridge = PRIOR_POINTS * np.diag((0.3, 0.1, 0.3))
    slopes = RADIUS_PRIOR + np.linalg.solve(scatter + ridge, centred.T @ (weight * target))
    slopes[:2] = np.maximum(slopes[:2], LEAST_SLOPES)
    relative = np.maximum(error, blur_m / 2) / np.exp(terms @ slopes)
    scale = max(np.quantile(relative, COVERAGE, method="higher"), ROUND_SCATTER * relative.mean())
    return float(np.log(scale)), *slopes.tolist()
