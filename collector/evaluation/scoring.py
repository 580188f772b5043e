"""Compare fixes with the truth."""

from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter

import numpy as np

from collector.arrays import Array, Bools, Floats
from collector.fingerprints.table import xy_of
from collector.maps.fixes import UNCERTAIN, Fixes
from collector.maps.naming import named_rightly
from surveydb.records import Point

FLOOR_PENALTY_M = 15.0
"""What the IPIN competition adds to an error for each floor that it is off."""


@dataclass
class Trial:
    """Where scans were taken, and where one algorithm put them."""

    truth: list[Point]
    fixes: Fixes
    right: Floats | None = None
    """`right_point`, where the points were held out of the map: see :class:`HeldOut`."""

    @cached_property
    def located(self) -> Bools:
        return self.fixes.point >= 0

    @cached_property
    def true_xy(self) -> Floats:
        return xy_of(self.truth)

    @cached_property
    def errors(self) -> Floats:
        """Horizontal metres, right floor or not. NaN where either side has no coordinates."""
        offsets = self.true_xy - np.column_stack([self.fixes.x, self.fixes.y])
        return np.hypot(offsets[:, 0], offsets[:, 1])  # type: ignore[no-any-return]

    @cached_property
    def chosen(self) -> list[Point]:
        """The point that each fix names; any point where there is no fix."""
        return [self.fixes.points[row] for row in self.fixes.point.tolist()]

    def _both(self, field: str) -> list[Array]:
        """A field of the true points and of the chosen ones."""
        sides = self.truth, self.chosen
        return [np.array(list(map(attrgetter(field), side)), object) for side in sides]

    def agrees(self, field: str) -> Floats:
        """1 or 0 for each fix's floor or building. NaN with no fix, or if the truth lacks it."""
        true, chosen = self._both(field)
        stated = [a is not None or b is None for a, b in zip(true, chosen, strict=True)]
        return np.where(self.located & np.array(stated, bool), true == chosen, np.nan)

    @cached_property
    def right_point(self) -> Floats:
        """1 where a fix names the true point or, if the map lacks that, the nearest to it."""
        if self.right is not None:
            return self.right
        return named_rightly(self.fixes.points, self.fixes.point, self.truth)[0].astype(np.float64)

    def metrics(self) -> dict[str, float | None]:
        """Metres and shares over the located scans; None for what the data cannot tell."""
        measured = ~np.isnan(self.errors)
        errors = self.errors[measured]
        true_floor, floor = (side[measured].astype(float) for side in self._both("floor"))
        penalised = errors + FLOOR_PENALTY_M * np.nan_to_num(np.abs(true_floor - floor))

        def quantile(share: float) -> float | None:
            return float(np.quantile(errors, share)) if len(errors) else None

        return {
            "scans": len(self.truth),
            "located": int(self.located.sum()),
            "mean": _mean(errors),
            "std": float(errors.std()) if len(errors) else None,
            "median": quantile(0.5),
            "p67": quantile(0.67),
            "p75": quantile(0.75),
            "p95": quantile(0.95),
            "max": quantile(1),
            "floor_accuracy": _mean(self.agrees("floor")),
            "building_accuracy": _mean(self.agrees("building")),
            "point_accuracy": _mean(self.right_point[self.located]),
            # Hazen's is the quantile of MATLAB, and so of the competition's own script.
            "ipin_score": float(np.quantile(penalised, 0.75, method="hazen"))
            if len(errors)
            else None,
            "radius_coverage": _mean(errors <= self.fixes.radius[measured]),
            "mean_radius": _mean(self.fixes.radius[measured]),
            "uncertain": _mean(self.fixes.status[self.located] == UNCERTAIN),
        }


def _mean(values: Array) -> float | None:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else None
