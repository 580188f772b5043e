"""Where a device is on one floor: a Kalman filter for each gait, weighed by how well it predicts.

Positions are complex numbers, x + iy, and noise is the same along both axes. A last belief, that
the device is simply where its latest fix put it, lets a track recover from a lift ride or a bad
start.
"""

import math
from typing import NamedTuple

import numpy as np

from collector.arrays import Array, Floats
from collector.jit import helper, kernel
from collector.tracking.gaits import JUMP, OPPOSITE, USUAL, VELOCITIES, step

WILD = 2e-4
"""The odds of a fix that is simply wrong. They beat those of a jump, which so takes two fixes."""

_Step = tuple[float, float, float, float]
"""A :class:`Step` as a plain tuple, which Numba takes far quicker."""
_FIRST = np.outer(np.append(USUAL, 0), (1, 0, 0, 1))


class Motion(NamedTuple):
    """What the fixes so far say. They may as well be given from the last to the first."""

    position: complex
    variance: float
    beliefs: Floats
    """Rows of moments about `fix`, which mix by adding: w, w·x, w·y and w·mean square."""
    fix: complex
    """The latest."""

    @classmethod
    def start(cls, fix: complex, noise: float) -> "Motion":
        return cls(fix, noise, _FIRST * (1, 0, 0, noise), fix)

    def spread(self, elapsed: float) -> float:
        """The variance of the position after this long without a fix."""
        return self.variance + step(elapsed)[1].drift

    def then(self, elapsed: float, fix: complex, noise: float, age: float) -> "Motion":
        """With a fix of variance `noise`, whose readings were on average `age` seconds old."""
        chances, change = step(elapsed)
        # Only a steady track may disbelieve a fix: not one that has just done so, or has jumped.
        wild = 0.0 if self.beliefs[-1, 0] > JUMP / WILD / 2 else WILD
        mixed = chances.dot(self.beliefs)
        mean, variance, beliefs = _corrected(
            mixed, VELOCITIES, change[:], fix - self.fix, noise, age, wild
        )
        return Motion(fix + mean, variance, beliefs, fix)

    def joined(self, elapsed: float, later: "Motion", noise: float) -> tuple[complex, float]:
        """The position and its variance, given also the fixes from `elapsed` later, backwards."""
        chances, change = step(elapsed)
        ahead = later.beliefs[OPPOSITE] / USUAL[:, None]
        mean, variance = _joined(
            chances.dot(self.beliefs), VELOCITIES, change[:], later.fix - self.fix, ahead, noise
        )
        return self.fix + mean, variance


@kernel
def _corrected(
    mixed: Floats,
    velocities: Array,
    change: _Step,
    moved: complex,
    noise: float,
    age: float,
    wild: float,
) -> tuple[complex, float, Floats]:
    """The Kalman step for fix = position − age·velocity + noise, where the fix has `moved`."""
    reach, _, _, jump = change
    beliefs = np.zeros((len(velocities) + 1, 4))
    for row in range(len(mixed)):
        gait = row % len(velocities)
        weight, mean, variance = _gaussian(mixed[row])
        mean += reach * velocities[gait] - moved
        variance = _later(variance, gait, change)
        residual, expected = age * velocities[gait] - mean, variance + noise
        likelihood = _likelihood(residual, expected, noise) + 1e-30
        gain = likelihood / (likelihood + wild) * variance / expected
        _add(
            beliefs[gait],
            weight * (likelihood + wild),
            mean + gain * residual,
            variance * (1 - gain),
        )
    _add(beliefs[-1], jump, 0j, noise)
    total, mean, variance = _gaussian(beliefs.sum(axis=0))
    return mean, variance, beliefs / total


@kernel
def _joined(
    mixed: Floats, velocities: Array, change: _Step, moved: complex, ahead: Floats, noise: float
) -> tuple[complex, float]:
    """Multiply each belief by the next scan's for the same gait, unless a jump lies between."""
    reach, _, _, jump = change
    moments = mixed.sum(axis=0) * jump
    for row in range(len(mixed)):
        gait = row % len(velocities)
        weight, mean, variance = _gaussian(mixed[row])
        odds, goal, doubt = _gaussian(ahead[gait])
        residual = goal + moved - reach * velocities[gait] - mean
        expected = variance + _later(doubt, gait, change) + 1e-12
        weight *= odds * _likelihood(residual, expected, noise)
        gain = variance / expected
        _add(moments, weight, mean + gain * residual, variance * (1 - gain))
    return _gaussian(moments)[1:]


@helper
def _later(variance: float, gait: int, change: _Step) -> float:
    """A standing device's variance grows in proportion, but never faster than a walker's."""
    _, drift, forget, _ = change
    return variance + drift if gait else min(variance * forget, variance + drift)


@helper
def _likelihood(residual: complex, expected: float, noise: float) -> float:
    """Against that of a fix exactly where a certain belief expects it."""
    return noise / expected * math.exp(-_square(residual) / (2 * expected))


@helper
def _add(moments: Floats, weight: float, mean: complex, variance: float) -> None:
    moments[0] += weight
    moments[1] += weight * mean.real
    moments[2] += weight * mean.imag
    moments[3] += weight * (variance + _square(mean) / 2)


@helper
def _gaussian(moments: Floats) -> tuple[float, complex, float]:
    """The weight, mean and variance."""
    weight = moments[0] + 1e-300
    mean = complex(moments[1] / weight, moments[2] / weight)
    return weight, mean, max(moments[3] / weight - _square(mean) / 2, 0.0)


@helper
def _square(z: complex) -> float:
    return z.real * z.real + z.imag * z.imag
