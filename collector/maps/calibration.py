"""Learn from held-out scans how far an algorithm's answers can be trusted.

With s the spread of the votes, v the named point's share of them, m the scan's misfit and n the
number of radios heard, there are three models:

    radius       ln r = a₀ + a₁ ln(s + blur) + a₂ m + a₃ ln(1 + n)     ridge regression
    probability  logit p = b₀ + b₁ logit v + b₂ m                      logistic regression
    status       uncertain if m > worst_misfit                         a high quantile of m

Each has a prior, so that a small survey still gives sensible answers.
"""

from typing import Any, Self

import numpy as np
import scipy
from msgspec import Struct

from collector.algorithms.base import Algorithm
from collector.algorithms.tally import Tally, tally
from collector.arrays import Floats, Ints
from collector.fingerprints.holdout import shrink
from collector.maps.fixes import OK, UNCERTAIN, UNKNOWN
from collector.maps.heldout import HeldOut
from collector.maps.misfit import Misfit

VERSION = 1
"""Raise it when stored calibrations no longer hold. Maps then calibrate again as they are used."""

COVERAGE = 0.9
RADIUS_PRIOR = 0.4, 1.0, -0.1
"""a₁, a₂ and a₃, until a survey says more."""
LEAST_SLOPES = 0.1, 0.8
"""The least a₁ and a₂. One survey's scans all fit about as well, so they hardly show what a worse
fit costs. These come from scans that were made worse on purpose."""
ROUND_SCATTER = 1.71
"""The 90% radius over the mean error, for normal scatter in a plane. The radius is never less.
Held-out errors on a grid would suggest less, because each is about one spacing."""
PRIOR_POINTS = 15
"""The prior of the radius counts as much as this many held-out points."""
CHANCE_PRIOR, CHANCE_FIRMNESS = (1.0, 0.5, -2.0), (0.1, 4.0, 0.3)
"""b₀, b₁ and b₂ until a survey says more, and how hard each is pulled back to that."""
USUAL_SHARE, ALLOWANCE = 0.98, 0.4
"""A scan is uncertain if it fits worse than this share of the held-out ones, and worse than their
median by this much. The allowance is for real scans being taken on other days than the survey."""
MANY_DEVICES, OTHER_DEVICE = 3, 1.85
"""A survey by fewer devices does not show how another fits: allow this many times the median."""
SURE = 1e-4
"""No share of the votes is nearer than this to 0 or 1."""
OWN_SCANS = 300
"""Enough for a mean."""


class Calibration(Struct):
    """Kept in the map file for each algorithm. The defaults serve a survey too small to split."""

    blur_m: float
    """Added to the spread of the votes, which is 0 if they all fall on one point."""
    radius: tuple[float, float, float, float] = (1.0, *RADIUS_PRIOR)
    """a₀ to a₃."""
    chance: tuple[float, float, float] = CHANCE_PRIOR
    """b₀ to b₂."""
    worst_misfit: float = 1.0
    shrink: float = 1.0
    """Real errors over held-out ones."""

    @classmethod
    def fit(cls, algorithm: Algorithm[Any]) -> Self:
        calibration = cls(algorithm.points.spacing / 2)
        if folds := algorithm.training.tuning_folds:
            calibration._learn(HeldOut.of(algorithm, folds), algorithm)
        return calibration

    def judge(self, found: Tally, misfit: Misfit) -> tuple[Floats, Floats, Ints]:
        """The probability of each named point, the radius and the status."""
        spread, m, radios = self._radius_terms(found, misfit)
        a0, a1, a2, a3 = self.radius
        b0, b1, b2 = self.chance
        radius = np.exp(a0 + a1 * spread + a2 * m + a3 * radios)
        probability = 1 / (1 + np.exp(-b0 - b1 * _logit(found.point_share) - b2 * m))
        status = np.where(misfit.total > self.worst_misfit, UNCERTAIN, OK)
        status[found.point < 0] = UNKNOWN
        return probability, radius, status

    def _learn(self, held_out: HeldOut, algorithm: Algorithm[Any]) -> None:
        truth, found, misfit, error, right = held_out
        if not (located := found.point >= 0).any():
            return
        median, usual = np.quantile(misfit.total[located], (0.5, USUAL_SHARE))
        times = 1 if len(np.unique(algorithm.training.device)) >= MANY_DEVICES else OTHER_DEVICE
        self.worst_misfit = float(max(usual, median + ALLOWANCE, median * times))
        # The scans of one point are near copies: together they count as one.
        weight = 1 / np.bincount(truth)[truth]
        terms = np.column_stack([np.ones(len(truth)), _logit(found.point_share), misfit.unlike])
        self.chance = _chance(terms[located], right[located], np.sqrt(weight[located]))
        if (known := ~np.isnan(error)).any():
            self.shrink = shrink(algorithm.points, error[known].mean(), _own_error(algorithm))
            error = error[known] * self.shrink
            self.blur_m = max(float(np.median(error)), self.blur_m) / 2
            terms = np.column_stack(self._radius_terms(found, misfit))
            self.radius = _radius(terms[known], error, weight[known], self.blur_m)

    def _radius_terms(self, found: Tally, misfit: Misfit) -> tuple[Floats, ...]:
        return np.log(found.spread + self.blur_m), misfit.unlike, np.log1p(misfit.radios)


def _logit(share: Floats) -> Floats:
    return np.log((share + SURE) / (1 + SURE - share))


def _own_error(algorithm: Algorithm[Any]) -> float:
    """The mean error of scans that went into the map: the least that real ones can have."""
    training = algorithm.training
    rows = np.arange(0, len(training.samples), -(-len(training.samples) // OWN_SCANS))
    found = tally(algorithm.points, algorithm.locate(training.samples.take(rows)))
    x, y = training.observations.xy[training.sample_observation[rows]].T
    errors = np.hypot(found.x - x, found.y - y)
    return float(np.nansum(errors) / max(np.isfinite(errors).sum(), 1))


def _chance(X: Floats, right: Floats, w: Floats) -> tuple[float, float, float]:
    """Logistic regression, with a prior so that a survey without errors does not mean certainty."""

    def cost(b: Floats) -> float:
        # Σ w (ln(1 + e^(X b)) − right · X b) + Σ firmness (b − prior)²
        logit, pull = X @ b, np.square(b - CHANCE_PRIOR) @ CHANCE_FIRMNESS
        return float(w @ (np.logaddexp(0, logit) - right * logit) + pull)

    bounds = (None, None), (0.05, None), (None, CHANCE_PRIOR[2] / 2)
    b0, b1, b2 = scipy.optimize.minimize(cost, CHANCE_PRIOR, bounds=bounds).x.tolist()
    return b0, b1, b2


def _radius(X: Floats, error: Floats, w: Floats, blur: float) -> tuple[float, float, float, float]:
    """Ridge regression for how the error varies, then the scale that covers enough of it."""
    # a = prior + (Xᵀ W X + Λ)⁻¹ Xᵀ W (ln(error + blur) − X prior), with X centred
    target = np.log(error + blur) - X @ RADIUS_PRIOR
    centred = X - np.average(X, 0, w)
    ridge = PRIOR_POINTS * np.diag((0.3, 0.1, 0.3))
    a = RADIUS_PRIOR + np.linalg.solve(centred.T * w @ centred + ridge, centred.T @ (w * target))
    a[:2] = np.maximum(a[:2], LEAST_SLOPES)
    # a₀ = ln of the 90% quantile of error / e^(X a)
    relative = np.maximum(error, blur / 2) / np.exp(X @ a)
    scale = max(np.quantile(relative, COVERAGE, method="higher"), ROUND_SCATTER * relative.mean())
    a1, a2, a3 = a.tolist()
    return float(np.log(scale)), a1, a2, a3
