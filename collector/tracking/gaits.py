"""How a device moves: it stands, or goes at one of a few paces on one of a few headings.

People keep their pace while they turn. One Kalman filter cannot know that, since its likeliest
velocity is always none. Velocities are complex numbers, x + iy.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from collector.arrays import Floats

PACES = {0.4: 0.15, 1.0: 0.5, 1.5: 0.3, 2.3: 0.05}
"""Speeds in m/s, and how common each is."""
HEADINGS = 8
TURN_S, PACE_S = 7.0, 120.0
"""How long a walker keeps a heading, and a pace."""
STAND_S, WALK_S = 30.0, 120.0
"""How long a stay and a walk last."""
WANDER = 0.1
"""The variance, in m² a second, by which a walker strays from a pace and heading."""
SETTLE_S = 30.0
"""How far back the fixes of a standing device are averaged."""
JUMP = 2e-5
"""The odds of a jump in one second, against a fix exactly where it was expected. They grow with
the square of the gap, as the area within reach does."""

_COMPASS = np.exp(2j * np.pi * np.arange(HEADINGS) / HEADINGS)
_SHARES = np.array(list(PACES.values()))
VELOCITIES = np.append(0, np.outer(list(PACES), _COMPASS))
"""Of each gait: standing, then each pace on each heading."""
OPPOSITE = np.abs(VELOCITIES + VELOCITIES[:, None]).argmin(axis=1)
"""What each gait is when time runs backwards."""
USUAL = np.append(STAND_S, WALK_S * _SHARES.repeat(HEADINGS) / HEADINGS) / (STAND_S + WALK_S)
"""The share of the time spent in each."""


class Step(NamedTuple):
    """What the time between two fixes does to a belief."""

    reach: float
    """The seconds' worth of its velocity that are walked before the heading is lost."""
    drift: float
    """What is added to a walker's variance."""
    forget: float
    """What a standing device's variance is multiplied by."""
    jump: float


def step(elapsed: float) -> tuple[Floats, Step]:
    """A matrix that mixes the beliefs, and what else happens in this time.

    Its columns are the gaits and then a jump. Its rows are the gaits after a gait, and then the
    gaits after a jump, which are kept apart until the next fix shows whether there was one.
    """
    return _step(float(f"{elapsed:.2g}"))


@lru_cache(maxsize=256)
def _step(elapsed: float) -> tuple[Floats, Step]:
    count, instants = len(USUAL), 4096
    turns = np.kron(np.eye(len(PACES)), np.full((HEADINGS, HEADINGS), 1 / HEADINGS / TURN_S))
    paces = np.kron(np.tile(_SHARES[:, None] / PACE_S, len(PACES)), np.eye(HEADINGS))
    rates = np.pad(turns + paces, (1, 0))
    rates[0, 1:], rates[1:, 0] = 1 / WALK_S, USUAL[1:] / USUAL[0] / WALK_S
    instant = np.eye(count) + (rates - np.diag(rates.sum(axis=0))) * elapsed / instants
    chances = np.zeros((2 * count, count + 1))
    chances[:count, :-1], chances[count:, -1] = np.linalg.matrix_power(instant, instants), USUAL
    # A velocity that is renewed at random spreads a walker as an Ornstein–Uhlenbeck one does.
    reach = -TURN_S * math.expm1(-elapsed / TURN_S)
    power = _SHARES @ np.square(list(PACES)) / 2
    drift = float(power * (2 * TURN_S * (elapsed - reach) - reach**2) + WANDER * elapsed)
    return chances, Step(reach, drift, math.exp(elapsed / SETTLE_S), JUMP * max(elapsed, 1) ** 2)
