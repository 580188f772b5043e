"""Compare fixes with the truth."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from collector.arrays import Array, Bools, Floats, numbered
from collector.maps.fingerprints import LEVEL_GAP_M, Level
from collector.maps.fixes import UNCERTAIN, Fixes
from surveydb.records import Point

FLOOR_PENALTY_M = 15.0
"""What the IPIN competition adds to an error for each floor that it is off."""


@dataclass
class Trial:
    """Where scans were taken, and where one algorithm put them."""

    truth: list[Point]
    fixes: Fixes

    @cached_property
    def located(self) -> Bools:
        return self.fixes.point >= 0

    @cached_property
    def true_xy(self) -> Floats:
        return _xy(self.truth)

    @cached_property
    def errors(self) -> Floats:
        """Horizontal metres, right floor or not. NaN where either side has no coordinates."""
        offsets = self.true_xy - np.column_stack([self.fixes.x, self.fixes.y])
        return np.hypot(offsets[:, 0], offsets[:, 1])  # type: ignore[no-any-return]

    def _both(self, field: str) -> tuple[Array, Array]:
        """A field of the true points and of the chosen ones."""
        sides = self.truth, self.fixes.points
        true, known = (np.array([getattr(p, field) for p in side], object) for side in sides)
        return true, known[self.fixes.point]

    def _agree(self, field: str) -> float | None:
        """A test set that leaves out what the map has is not scored on it."""
        true, chosen = self._both(field)
        stated = np.not_equal(true, None) | np.equal(chosen, None)  # type: ignore[call-overload]
        return _mean((true == chosen)[self.located & stated])

    @cached_property
    def right_point(self) -> Bools:
        """Whether each fix names the true point or, if the map lacks that, the nearest to it."""
        true, chosen = self._both("name")
        names = {point.name for point in self.fixes.points if point.name}
        by_name = np.array([p.name in names or p.x is None for p in self.truth], bool)
        same_floor = np.array(
            [
                point.floor in (None, (at := self.fixes.points[row]).floor)
                and point.building in (None, at.building)
                for point, row in zip(self.truth, self.fixes.point.tolist(), strict=True)
            ],
            bool,
        )
        right = np.where(by_name, true == chosen, self._chose_nearest())
        return right & same_floor & self.located  # type: ignore[no-any-return]

    def _chose_nearest(self) -> Bools:
        from scipy.spatial import KDTree

        points, row = self.fixes.points, self.fixes.point
        height = numbered(map(Level.of, points))[0] * LEVEL_GAP_M
        places = np.column_stack([np.nan_to_num(_xy(points)), height])
        truth = np.column_stack([np.nan_to_num(self.true_xy), height[row]])
        nearest = KDTree(places).query(truth)[0]
        chosen = np.linalg.norm(places[row] - truth, axis=1)
        return (chosen <= nearest + 1e-6) & ~np.isnan(self.errors)  # type: ignore[no-any-return]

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
            "floor_accuracy": self._agree("floor"),
            "building_accuracy": self._agree("building"),
            "point_accuracy": _mean(self.right_point[self.located]),
            # Hazen's is the quantile of MATLAB, and so of the competition's own script.
            "ipin_score": float(np.quantile(penalised, 0.75, method="hazen"))
            if len(errors)
            else None,
            "radius_coverage": _mean(errors <= self.fixes.radius[measured]),
            "mean_radius": _mean(self.fixes.radius[measured]),
            "uncertain": _mean(self.fixes.status[self.located] == UNCERTAIN),
        }


def _xy(points: list[Point]) -> Floats:
    return np.array([(point.x, point.y) for point in points], np.float64).reshape(-1, 2)


def _mean(values: Array) -> float | None:
    return float(values.mean()) if len(values) else None
