"""`blend`: a likelihood on the smoothed field, blended with kriging on the raw fingerprints.

1. `field` smooths the survey into what each AP should read at each place.
2. `likelihood` scores a scan at every place, and keeps a shortlist of the best.
3. `kriging` finds the mix of those places' fingerprints that best rebuilds the scan.
4. `floors` gives each floor a factor, from a regression on the whole scan.
5. :func:`_mix` makes one weight of the three for each place on the shortlist.
"""

from functools import cached_property
from itertools import product
from typing import Annotated, Any, NamedTuple

import numpy as np
from msgspec import Meta

from collector.algorithms.base import Algorithm, Settings, State, Votes
from collector.algorithms.blend.field import Field, fit_field, places_of, rows_from
from collector.algorithms.blend.floors import Floors, fit_floors, floor_factors
from collector.algorithms.blend.kriging import Rows, scan_weights, total
from collector.algorithms.blend.likelihood import likeliest
from collector.algorithms.refitting import refits
from collector.arrays import Floats, Ints, check
from collector.fingerprints.holdout import shrink
from collector.fingerprints.queries import Queries
from collector.fingerprints.training import Training
from collector.jit import kernel

KRIGING_POWER, KRIGING_SHARPNESS = 1.4, 0.6
"""Kriging weights are raised to this power, which prunes the small ones, and are multiplied by
the likelihood to this power."""

SHARPNESSES = {2.0: -2, 3.0: -1, 4.5: 0, 7.0: 1, 10.0: 2}
KRIGING_SHARES = {0.0: -2, 0.25: -1, 0.5: 0, 0.75: 1}
"""What tuning chooses from, each with its steps from the default."""
CAUTION, GAP_CAUTION = 0.002, 0.15
"""A choice n steps from the defaults must lower the error by n² times CAUTION. Holding a point out
leaves a gap, and gaps favour blurring. So GAP_CAUTION, times the gaps' share of the error, adds."""
NEGLIGIBLE = 0.01
"""A mean loss too small to choose by."""


class BlendSettings(Settings, frozen=True, kw_only=True):
    sharpness: Annotated[float, Meta(gt=0, le=100)] = 4.5
    """The power of the likelihood, over the root of the number of radios heard."""
    kriging: Annotated[float, Meta(ge=0, le=1)] = 0.5
    """The share of the weight that kriging gives out."""
    smoothing: Annotated[float, Meta(ge=0.001, le=100)] = 0.45
    """The noise in a fingerprint of one scan, against the variation across the site."""
    shortlist: Annotated[int, Meta(ge=1, le=200)] = 16
    """How many of the likeliest places get a weight."""


class _Evidence(NamedTuple):
    """(scans, shortlist) of reference points, scores, kriging weights and floor factors."""

    points: Ints
    scores: Floats
    kriged: Floats
    factors: Floats
    offset: Floats
    """Of each scan from the survey, in dB."""

    def votes(self, sharpness: float, kriging: float) -> Votes:
        weights = _mix(self.scores, self.kriged, self.factors, sharpness, kriging)
        return Votes(self.points, weights)


class Blend(Algorithm[BlendSettings]):
    """A probability over places, tuned on the survey itself."""

    name = "blend"
    defaults = BlendSettings()

    @classmethod
    def tune(cls, training: Training) -> dict[str, Any]:
        """Locate the held-out scans once, then try each way of weighing that evidence."""
        if not (folds := training.tuning_folds):
            return {}
        choices = list(product(SHARPNESSES, KRIGING_SHARES))
        loss = np.full(len(choices), NEGLIGIBLE)
        scans = sum(len(fold.truth) for fold in folds)
        for refit in refits(cls, cls.defaults, folds):
            evidence = refit.algorithm._evidence(refit.fold.scans)
            loss += [refit.loss(evidence.votes(*choice)) / scans for choice in choices]
        steps = np.array(list(product(SHARPNESSES.values(), KRIGING_SHARES.values())))
        caution = CAUTION + GAP_CAUTION * (1 - shrink(training.fingerprints, loss.min()))
        sharpness, kriging = choices[np.argmin(np.log(loss) + caution * (steps**2).sum(axis=1))]
        return {"sharpness": sharpness, "kriging": kriging}

    def fit(self) -> State:
        places, point = places_of(self.training)
        rows = rows_from(places)
        parts = rows, fit_field(places, rows, self.settings.smoothing), fit_floors(places, rows)
        state = {name: array for part in parts for name, array in part._asdict().items()}
        return state | {"point": np.append(point, -1).astype(np.int32)}

    def check(self) -> None:
        rows, field, floors, _ = self._model
        aps, places = self.points.aps, len(self.state["point"]) - 1
        check(self.state["point"], np.int32, (places + 1,), -1, len(self.points) - 1)
        Rows(*rows).check(places, aps)
        Field(*field).check(places, aps)
        Floors(*floors).check(places, aps)

    @cached_property
    def _model(self) -> tuple[Any, ...]:
        parts = (tuple(self.state[name] for name in kind._fields) for kind in (Rows, Field, Floors))
        return *parts, (self.state["channel"], self.points.aps.weights)

    def _evidence(self, queries: Queries) -> _Evidence:
        rows, field, floors, aps = self._model
        scans = queries.starts, queries.ap, queries.rssi
        places, scores, offset = likeliest(
            field, aps, *scans, queries.listened, self.settings.shortlist
        )
        kriged = scan_weights(rows, *scans, queries.listened, offset, places)
        factors = floor_factors(floors, *scans, offset, places)
        return _Evidence(self.state["point"][places], scores, kriged, factors, offset)

    def locate(self, queries: Queries) -> Votes:
        return self._evidence(queries).votes(self.settings.sharpness, self.settings.kriging)

    def explain(self, query: Queries) -> dict[str, Any]:
        evidence, settings = self._evidence(query), self.settings
        likelihood, kriging, weight = (
            evidence.votes(settings.sharpness, share).weights[0]
            for share in (0.0, 1.0, settings.kriging)
        )
        return {
            "offset_db": evidence.offset.item(),
            "neighbours": self.describe(
                evidence.points[0], likelihood=likelihood, kriging=kriging, weight=weight
            ),
        }


@kernel
def _mix(scores: Floats, kriged: Floats, factors: Floats, sharpness: float, share: float) -> Floats:
    """w ∝ factor · ((1 − share) · a / Σ a + share · b / Σ b)"""
    count = scores.shape[1]
    weights, b = np.zeros(scores.shape), np.empty(count)
    for scan in range(len(scores)):
        if scores[scan, 0] != 0:  # No place expects any of its APs.
            continue
        weight = weights[scan]
        for i in range(count):
            # a = exp(sharpness · score); b = kriged^KRIGING_POWER · exp(KRIGING_SHARPNESS · score)
            weight[i] = np.exp(np.float32(sharpness * scores[scan, i]))
            power = KRIGING_POWER * np.log(np.float32(max(kriged[scan, i], 1e-9)))
            b[i] = np.exp(np.float32(power + KRIGING_SHARPNESS * scores[scan, i]))
        per_a, per_b = (1 - share) / total(weight, count), share / total(b, count)
        for i in range(count):
            weight[i] = (per_a * weight[i] + per_b * b[i]) * factors[scan, i]
        scale = 1 / total(weight, count)
        for i in range(count):
            weight[i] *= scale
    return weights
