"""An algorithm's fit: its tuned settings, its state and its calibration.

A fit is a cache. A map keeps it so as to answer at once, and makes it again from its own training
data when the algorithm has changed since.
"""

from typing import Any, Self

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict, astuple

from collector.algorithms.base import Algorithm, State
from collector.arrays import check
from collector.fingerprints.training import Training
from collector.maps import calibration
from collector.maps.calibration import Calibration
from collector.maps.locator import Locator


def version_of(kind: type[Algorithm[Any]]) -> tuple[int, int]:
    return kind.version, calibration.VERSION


class Fit(Struct):
    settings: dict[str, Any]
    state: State
    calibration: Calibration
    version: tuple[int, int] = (1, 1)
    """See :func:`version_of`. Maps of format 1 state none."""

    @classmethod
    def of(cls, training: Training, kind: type[Algorithm[Any]]) -> Self:
        """Tune, fit and calibrate."""
        algorithm = kind(training, kind.configured(kind.tune(training)))
        settings = asdict(algorithm.settings)
        return cls(settings, algorithm.state, Calibration.fit(algorithm), version_of(kind))

    def check(self, training: Training, kind: type[Algorithm[Any]]) -> None:
        """Raise an error unless this fit, which came from a file, is safe to use."""
        kind(training, kind.configured(self.settings), self.state).check()
        check(np.hstack(astuple(self.calibration)), np.float64, (None,), -1e9, 1e9)

    def locator(
        self, training: Training, kind: type[Algorithm[Any]], changes: dict[str, Any]
    ) -> Locator:
        """With other settings than the tuned ones, it is fitted and calibrated afresh."""
        settings = kind.configured(self.settings | changes)
        if settings == kind.configured(self.settings):
            return Locator(kind(training, settings, self.state), self.calibration)
        algorithm = kind(training, settings)
        return Locator(algorithm, Calibration.fit(algorithm))
