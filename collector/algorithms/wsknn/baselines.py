"""`gls-cf` and `els-cf`: the curve-fitting methods that WSKNN's paper starts from."""

from collections.abc import Mapping
from typing import Any, ClassVar

from msgspec.structs import replace

from collector.algorithms.wsknn.algorithm import Wsknn
from collector.algorithms.wsknn.settings import PAPER, WsknnSettings
from collector.fingerprints.training import Training

_FROM_NEAREST = WsknnSettings(distance="euclidean", k=1, anchor=0, stretch=False, reach_m=None)


class GlsCf(Wsknn):
    """The gradient search alone, from the nearest point and over its whole subarea."""

    name = "gls-cf"
    defaults = replace(_FROM_NEAREST, tolerance_m=0.05, exhaustive="none")
    paper: ClassVar[Mapping[str, Any]] = PAPER

    @classmethod
    def tune(cls, training: Training) -> dict[str, Any]:
        return {}


class ElsCf(GlsCf):
    """The least J on a grid over the whole of the subarea that matches the scan."""

    name = "els-cf"
    defaults = replace(
        _FROM_NEAREST,
        favour=None,
        subarea="matched",
        gradient=False,
        exhaustive="whole",
        step_m=0.8,
    )

    @classmethod
    def tune(cls, training: Training) -> dict[str, Any]:
        return {"step_m": max(round(training.fingerprints.spacing / 2.5, 1), 0.1)}
