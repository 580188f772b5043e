"""A device's path through one place: its position, its radius and the point to name.

R = NOISE r²                                    from a fix's own radius r
R̄ ← R̄ + (P / R) (R − R̄)                         the mean R of the fixes that the track rests on
r² = (LASTING R̄ + (1 − LASTING) P) / NOISE      the track's radius; a lone fix keeps its own
"""

import math
from typing import NamedTuple

from collector.tracking.motion import Motion

NOISE = 0.1
"""The variance of a fix along one axis, from scan to scan, as a share of its radius squared."""
LASTING = 0.8
"""The share of a fix's squared error that the map causes, so that no averaging removes it."""
NEARER = 0.6
"""Another point is named once it is at this share of the distance to the one named now."""
CHANCE_S = 5.0
"""The time over which the probability of the named point is averaged."""
FASTEST_M_PER_S, ERRATIC, ERRATIC_SCANS = 3.0, 0.35, 10
"""Scans are unrelated if this share of about this many steps between them are impossible."""


class Sighting(NamedTuple):
    """One scan's own fix, as a measurement. Metres are NaN in a room that has only a name."""

    point: int
    place: int
    """A number for its storey, or for its room if that has only a name."""
    spot: complex
    """Where `point` is."""
    z: complex
    R: float
    probability: float
    age: float
    """The mean age of its readings, in seconds."""


class Path(NamedTuple):
    motion: Motion
    mean_R: float

    @classmethod
    def start(cls, first: Sighting) -> "Path":
        return cls(Motion.start(first.z, first.R), first.R)

    def then(self, dt: float, seen: Sighting) -> "Path":
        if math.isnan(seen.R):
            return self
        motion = self.motion.then(dt, seen.z, seen.R, seen.age)
        gain = min(max(motion.P / seen.R, 0.1), 1.0)
        return Path(motion, self.mean_R + gain * (seen.R - self.mean_R))

    def estimate(self, dt: float = 0.0) -> tuple[complex, float]:
        """The position and the radius, `dt` after the latest fix."""
        P = self.motion.predicted(dt) if dt else self.motion.P
        return self.motion.position, _radius(P, self.mean_R)

    def joined(self, dt: float, later: "Path") -> tuple[complex, float]:
        """The same with hindsight: `later` was followed backwards, as far as the next scan."""
        if math.isnan(R := (self.mean_R + later.mean_R) / 2):
            return self.estimate()
        x, P = self.motion.joined(dt, later.motion, R)
        return x, _radius(P, R)


def _radius(P: float, mean_R: float) -> float:
    return math.sqrt((LASTING * mean_R + (1 - LASTING) * P) / NOISE)


class Naming:
    """The surveyed point to name, which changes only when the device is clearly nearer another."""

    def __init__(self, first: Sighting) -> None:
        self.point, self._spot, self.probability = first.point, first.spot, first.probability

    def update(self, dt: float, seen: Sighting, position: complex) -> None:
        if abs(position - seen.spot) < NEARER * abs(position - self._spot):
            self.point, self._spot, self.probability = seen.point, seen.spot, seen.probability
        p = seen.probability
        if seen.point != self.point:  # The named point was at best this scan's second choice.
            p = min(p, 1 - p) / 2
        # An exponential moving average:  p̄ ← p̄ + (1 − e^(−Δt / CHANCE_S)) (p − p̄)
        self.probability += -math.expm1(-dt / CHANCE_S) * (p - self.probability)


class Steps:
    """Tells when a device's scans are no path, as when a table mixes several unnamed devices."""

    _last: Sighting | None = None
    _impossible = 0.0

    def unrelated(self, dt: float, seen: Sighting) -> bool:
        """A step is impossible if it is longer than both radii and what can be walked in Δt."""
        last, self._last = self._last or seen, seen
        radii = math.sqrt(last.R / NOISE) + math.sqrt(seen.R / NOISE)
        impossible = abs(seen.z - last.z) > radii + FASTEST_M_PER_S * dt
        self._impossible += (impossible - self._impossible) / ERRATIC_SCANS
        return self._impossible > ERRATIC
