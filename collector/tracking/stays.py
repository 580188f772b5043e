"""A device's time on one floor or in one named room: its position, radius and named point."""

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

Estimate = tuple[complex, float, float]
"""The position, and the variances of the filter and of the fixes that it rests on."""


class Sighting(NamedTuple):
    """One scan's own fix. Metres are NaN in a room that has only a name."""

    point: int
    place: int
    """A number for its floor, or for its room if that has only a name."""
    spot: complex
    """Where `point` is."""
    position: complex
    probability: float
    radius: float
    age: float
    """The mean age of its readings, in seconds."""


class Path(NamedTuple):
    """The position and its radius."""

    motion: Motion
    noise: float
    """The variance of the fixes that it rests on."""

    @classmethod
    def start(cls, first: Sighting) -> "Path":
        return cls(Motion.start(first.position, noise := _noise(first)), noise)

    def then(self, elapsed: float, seen: Sighting) -> "Path":
        if math.isnan(noise := _noise(seen)):
            return self
        motion = self.motion.then(elapsed, seen.position, noise, seen.age)
        gain = min(max(motion.variance / noise, 0.1), 1.0)
        return Path(motion, self.noise + gain * (noise - self.noise))

    def estimate(self, later: float = 0.0) -> Estimate:
        variance = self.motion.spread(later) if later else self.motion.variance
        return self.motion.position, variance, self.noise

    def joined(self, elapsed: float, later: "Path") -> Estimate:
        """With hindsight: `later` was followed backwards, as far as the next scan."""
        if math.isnan(noise := (self.noise + later.noise) / 2):
            return self.estimate()
        return *self.motion.joined(elapsed, later.motion, noise), noise


def radius_of(variance: float, noise: float) -> float:
    """With nothing to average, this gives the single fix's own radius."""
    return math.sqrt((LASTING * noise + (1 - LASTING) * variance) / NOISE)


def _noise(seen: Sighting) -> float:
    return NOISE * seen.radius**2 + 1e-12


class Naming:
    """The surveyed point to name, which changes only when the device is clearly nearer another."""

    __slots__ = "_spot", "point", "probability"

    def __init__(self, first: Sighting) -> None:
        self.point, self._spot, self.probability = first.point, first.spot, first.probability

    def update(self, elapsed: float, seen: Sighting, position: complex) -> None:
        if abs(position - seen.spot) < NEARER * abs(position - self._spot):
            self.point, self._spot, self.probability = seen.point, seen.spot, seen.probability
        chance = seen.probability
        if seen.point != self.point:  # At best it was the runner-up.
            chance = min(chance, 1 - chance) / 2
        self.probability += -math.expm1(-elapsed / CHANCE_S) * (chance - self.probability)
