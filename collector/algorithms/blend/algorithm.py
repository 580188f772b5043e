"""`blend`: how likely a scan is on the smoothed survey, with a second opinion on the floor.

1. `field` smooths the survey, by `kriging`, into what each AP should read at each place.
2. `likelihood` scores a scan at every place, and keeps a shortlist of the best.
3. `floors` judges the floor from the whole scan, and turns both opinions into weights.
"""

from functools import cached_property
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from collector.algorithms.base import Algorithm, Settings, State, Votes
from collector.algorithms.blend.field import Field, fit_field, places_of, rows_from
from collector.algorithms.blend.floors import Floors, fit_floors, weigh
from collector.algorithms.blend.likelihood import likeliest
from collector.algorithms.refitting import refits
from collector.arrays import Floats, Ints, check
from collector.fingerprints.holdout import shrink
from collector.fingerprints.queries import Queries
from collector.fingerprints.training import Training

SHARPNESSES = {2.0: -2, 3.0: -1, 4.5: 0, 7.0: 1, 10.0: 2}
"""What tuning chooses from, each with its steps from the default."""
CAUTION, GAP_CAUTION = 0.002, 0.15
"""A choice n steps from the default must lower the error by n² times CAUTION. Holding a point out
leaves a gap, and gaps favour blurring. So GAP_CAUTION, times the gaps' share of the error, adds."""
NEGLIGIBLE = 0.01
"""A mean loss too small to choose by."""

_Shortlist = tuple[Ints, Floats, Floats]
"""For each scan: the likeliest places, their scores, and its offset from the survey in dB."""


class BlendSettings(Settings, frozen=True, kw_only=True):
    sharpness: Annotated[float, Meta(gt=0, le=100)] = 4.5
    """The power of the likelihood, over the root of the number of radios heard."""
    smoothing: Annotated[float, Meta(ge=0.001, le=100)] = 0.45
    """The noise in a fingerprint of one scan, against the variation across the site."""
    shortlist: Annotated[int, Meta(ge=1, le=200)] = 16
    """How many of the likeliest places get a weight."""


class Blend(Algorithm[BlendSettings]):
    """A probability over places, tuned on the survey itself."""

    name = "blend"
    defaults = BlendSettings()
    version = 2

    @classmethod
    def tune(cls, training: Training) -> dict[str, Any]:
        """Score the held-out scans once, then try each sharpness on those scores."""
        if not (folds := training.tuning_folds):
            return {}
        loss = np.full(len(SHARPNESSES), NEGLIGIBLE)
        count = sum(len(fold.truth) for fold in folds)
        for refit in refits(cls, cls.defaults, folds):
            blend, scans = refit.algorithm, refit.fold.scans
            shortlist = blend._shortlist(scans)
            loss += [refit.loss(blend._votes(scans, shortlist, s)) / count for s in SHARPNESSES]
        caution = CAUTION + GAP_CAUTION * (1 - shrink(training.fingerprints, loss.min()))
        cost = np.log(loss) + caution * np.square(list(SHARPNESSES.values()))
        return {"sharpness": list(SHARPNESSES)[cost.argmin()]}

    def fit(self) -> State:
        places, point = places_of(self.training)
        rows = rows_from(places)
        field, floors = fit_field(places, rows, self.settings.smoothing), fit_floors(places, rows)
        return field._asdict() | floors._asdict() | {"point": np.append(point, -1).astype(np.int32)}

    def check(self) -> None:
        field, floors, _ = self._model
        aps, places = self.points.aps, len(self.state["point"]) - 1
        check(self.state["point"], np.int32, (places + 1,), -1, len(self.points) - 1)
        Field(*field).check(places, aps)
        Floors(*floors).check(places, aps)

    @cached_property
    def _model(self) -> tuple[Any, ...]:
        parts = (tuple(self.state[name] for name in kind._fields) for kind in (Field, Floors))
        return *parts, (self.points.aps.channel, self.points.aps.weights)

    def _shortlist(self, queries: Queries) -> _Shortlist:
        field, _, aps = self._model
        scans = queries.starts, queries.ap, queries.rssi, queries.listened
        return likeliest(field, aps, *scans, self.settings.shortlist)

    def _votes(self, queries: Queries, shortlist: _Shortlist, sharpness: float) -> Votes:
        places, scores, offset = shortlist
        scans = queries.starts, queries.ap, queries.rssi, offset
        weights = weigh(self._model[1], *scans, places, scores, sharpness)
        return Votes(self.state["point"][places], weights)

    def locate(self, queries: Queries) -> Votes:
        return self._votes(queries, self._shortlist(queries), self.settings.sharpness)

    def explain(self, query: Queries) -> dict[str, Any]:
        _, scores, offset = shortlist = self._shortlist(query)
        points, weights, _ = self._votes(query, shortlist, self.settings.sharpness)
        likelihood = np.exp(self.settings.sharpness * scores[0])
        shares = {"likelihood": likelihood / max(likelihood.sum(), 1), "weight": weights[0]}
        return {"offset_db": offset.item(), "neighbours": self.describe(points[0], **shares)}
