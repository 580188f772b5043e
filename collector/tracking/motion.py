"""Where a device is on one storey: an interacting multiple model (IMM) filter.

Each gait j is a mode, with a probability μⱼ and a Kalman filter for the position x and its variance
P. Positions are complex numbers and noise is alike on both axes, so P, Q, R and K are scalars.

    motion        x ← F x + B uⱼ + w,   w ~ N(0, Q), F = 1      see `gaits`
    measurement   z = H x − age uⱼ + v, v ~ N(0, R), H = 1      a fix, from readings `age` s old

Each step mixes the modes, predicts, updates, weighs the modes and combines them. A mode is kept as
its moments μ (1, Re x, Im x, P + |x|² / 2), so that mixing is a product with Π and combining is a
sum. Two things go beyond the textbook's IMM. A fix may be clutter, as in probabilistic data
association. And a last mode says that the device jumped to z, as after a ride in a lift.
"""

import math
from typing import NamedTuple

import numpy as np

from collector.arrays import Array, Floats
from collector.jit import helper, kernel
from collector.tracking.gaits import JUMP, OPPOSITE, USUAL, VELOCITIES, Step, transition

CLUTTER = 2e-4
"""λ, the odds that a fix is simply wrong. They beat those of a jump, so a jump takes two fixes."""


class Motion(NamedTuple):
    """What the fixes so far say. They may as well be given from the last to the first."""

    position: complex
    P: float
    modes: Floats
    """A row of moments for each mode, with the latest fix `z` as the origin."""
    z: complex

    @classmethod
    def start(cls, z: complex, R: float) -> "Motion":
        return cls(z, R, np.outer(np.append(USUAL, 0), (1, 0, 0, R)), z)

    def then(self, dt: float, z: complex, R: float, age: float) -> "Motion":
        """One step of the filter."""
        # Only a steady track may take a fix for clutter: not one that just did so, or that jumped.
        clutter = 0.0 if self.modes[-1, 0] > JUMP / CLUTTER / 2 else CLUTTER
        x, P, modes = _filter(*self._mixed(dt), VELOCITIES, z - self.z, R, age, clutter)
        return Motion(z + x, P, modes, z)

    def predicted(self, dt: float) -> float:
        """P + Q: the variance after this long without a fix."""
        return self.P + self._mixed(dt)[1][1]

    def joined(self, dt: float, later: "Motion", R: float) -> tuple[complex, float]:
        """The smoothed x and P. `later` ran backwards, as far as the next fix."""
        backward = later.modes[OPPOSITE] / USUAL[:, None]  # The prior π must count only once.
        x, P = _two_filters(*self._mixed(dt), VELOCITIES, later.z - self.z, backward, R)
        return self.z + x, P

    def _mixed(self, dt: float) -> tuple[Floats, Step]:
        """Mixing: c̄ⱼ = Σᵢ Π[j, i] μᵢ, and likewise the other moments, which give x⁰ⱼ and P⁰ⱼ."""
        Pi, step = transition(float(f"{dt:.2g}"))  # Rounded, so that it is usually cached.
        return Pi.dot(self.modes), step


@kernel
def _filter(
    mixed: Floats, step: Step, u: Array, z: complex, R: float, age: float, clutter: float
) -> tuple[complex, float, Floats]:
    B, _, _, jump = step
    modes = np.zeros((len(u) + 1, 4))
    for row in range(len(mixed)):
        j = row % len(u)
        c, x, P = _gaussian(mixed[row])
        # Predict, and move the origin to z:  x ← F x + B u,  P ← F P Fᵀ + Q
        x, P = x + B * u[j] - z, _predicted(P, j, step)
        # Innovation, where z is now 0:  y = z − (H x − age u),  S = H P Hᵀ + R
        y, S = age * u[j] - x, P + R
        # Gain, times the probability that z is no clutter:  K = Λ / (Λ + λ) · P Hᵀ / S
        L = _likelihood(y, S, R) + 1e-30
        K = L / (L + clutter) * P / S
        # Update:  μ ∝ c̄ (Λ + λ),  x ← x + K y,  P ← (1 − K H) P
        _add(modes[j], c * (L + clutter), x + K * y, (1 - K) * P)
    _add(modes[-1], jump, 0j, R)
    # Combine:  x = Σ μⱼ xⱼ,  P = Σ μⱼ (Pⱼ + |xⱼ − x|² / 2)
    total, x, P = _gaussian(modes.sum(axis=0))
    return x, P, modes / total


@kernel
def _two_filters(
    mixed: Floats, step: Step, u: Array, origin: complex, backward: Floats, R: float
) -> tuple[complex, float]:
    """The two-filter smoother: multiply each mode by its backward estimate, if no jump came."""
    B, _, _, jump = step
    moments = mixed.sum(axis=0) * jump
    for row in range(len(mixed)):
        j = row % len(u)
        c, x, P = _gaussian(mixed[row])
        c_back, x_back, P_back = _gaussian(backward[j])
        # Predicted one step back, it is a measurement of x:  y = x_back − B u − x,  S = P + P_back
        y, S = origin + x_back - B * u[j] - x, P + _predicted(P_back, j, step) + 1e-12
        K = P / S
        _add(moments, c * c_back * _likelihood(y, S, R), x + K * y, (1 - K) * P)
    return _gaussian(moments)[1:]


@helper
def _predicted(P: float, gait: int, step: Step) -> float:
    """P + Q for a walker. A standing device has a fading memory, α² P, if that is less."""
    _, Q, fading, _ = step
    return P + Q if gait else min(fading * P, P + Q)


@helper
def _likelihood(y: complex, S: float, R: float) -> float:
    """Λ = N(y; 0, S) / N(0; 0, R), in the plane."""
    return R / S * math.exp(-_square(y) / (2 * S))


@helper
def _add(moments: Floats, mu: float, x: complex, P: float) -> None:
    for at, moment in enumerate((1.0, x.real, x.imag, P + _square(x) / 2)):
        moments[at] += mu * moment


@helper
def _gaussian(moments: Floats) -> tuple[float, complex, float]:
    """μ, x and P."""
    mu = moments[0] + 1e-300
    x = complex(moments[1] / mu, moments[2] / mu)
    return mu, x, max(moments[3] / mu - _square(x) / 2, 0.0)


@helper
def _square(z: complex) -> float:
    return z.real * z.real + z.imag * z.imag
