"""The modes of the motion model: a device stands, or walks at one of 4 paces on one of 8 headings.

People keep their pace while they turn. One Kalman filter cannot know that, since its likeliest
velocity is always zero. So each gait j has a fixed velocity uⱼ, written as a complex number, and
the gait is a Markov chain in continuous time with the rate matrix G. Over Δt seconds:

    Π = e^(G Δt)                       Π[j, i] is the probability of going from gait i to gait j
    x ← F x + B uⱼ + w,  w ~ N(0, Q)   F = 1, since the state x is the position alone
"""

import math
from functools import lru_cache

import numpy as np

from collector.arrays import Floats

PACES = {0.4: 0.15, 1.0: 0.5, 1.5: 0.3, 2.3: 0.05}
"""Speeds in m/s, and how common each is."""
HEADINGS = 8
TURN_S, PACE_S, STAND_S, WALK_S = 7.0, 120.0, 30.0, 120.0
"""How long a heading, a pace, a stay and a walk last on average."""
WANDER = 0.1
"""The variance, in m² a second, by which a walker strays from a pace and heading."""
SETTLE_S = 30.0
"""How far back the fixes of a standing device are averaged."""
JUMP = 2e-5
"""The odds of a jump in one second, against a fix exactly where it was predicted. They grow with
Δt², as the area within reach does."""

_SHARES = np.array(list(PACES.values()))
VELOCITIES = np.append(0, np.outer(list(PACES), 1j ** (4 * np.arange(HEADINGS) / HEADINGS)))
"""uⱼ: standing, then each pace on each heading."""
OPPOSITE = np.abs(VELOCITIES + VELOCITIES[:, None]).argmin(axis=1)
"""What each gait is when time runs backwards."""
USUAL = np.append(STAND_S, WALK_S * _SHARES.repeat(HEADINGS) / HEADINGS) / (STAND_S + WALK_S)
"""π, the stationary distribution: the share of the time spent in each gait."""

Step = tuple[float, float, float, float]
"""B, a walker's Q, a standing device's fading factor α², and the odds of a jump."""


@lru_cache(maxsize=256)
def transition(dt: float) -> tuple[Floats, Step]:
    """Π and the rest of the model for Δt.

    Π has a last column for a jump. That leads to a second set of gaits in further rows, which are
    kept apart until the next fix shows whether there was a jump.
    """
    turns = np.kron(np.eye(len(PACES)), np.full((HEADINGS, HEADINGS), 1 / HEADINGS / TURN_S))
    paces = np.kron(np.tile(_SHARES[:, None] / PACE_S, len(PACES)), np.eye(HEADINGS))
    G = np.pad(turns + paces, (1, 0))
    G[0, 1:], G[1:, 0] = 1 / WALK_S, USUAL[1:] / USUAL[0] / WALK_S
    G -= np.diag(G.sum(axis=0))
    # e^(G Δt) ≈ (I + G Δt / n)ⁿ
    gaits, n = len(G), 4096
    Pi = np.zeros((2 * gaits, gaits + 1))
    Pi[:gaits, :-1], Pi[gaits:, -1] = np.linalg.matrix_power(np.eye(gaits) + G * dt / n, n), USUAL
    # Turns spread a walker as an Ornstein–Uhlenbeck velocity of variance σ² and τ = TURN_S does:
    # B = τ (1 − e^(−Δt/τ)),  Q = σ² (2τ (Δt − B) − B²) + WANDER Δt
    B = -TURN_S * math.expm1(-dt / TURN_S)
    Q = float(_SHARES @ np.square(list(PACES)) / 2 * (2 * TURN_S * (dt - B) - B**2) + WANDER * dt)
    return Pi, (B, Q, math.exp(dt / SETTLE_S), JUMP * max(dt, 1) ** 2)
