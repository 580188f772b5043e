"""Where a device is on one floor: a Kalman filter each for standing and for walking.

Positions and velocities are complex numbers, x + iy. Noise is the same along both axes, so one
2 × 2 covariance serves both. A third belief, that the device is simply where its last fix put it,
lets the track recover from a lift ride or a bad start.
"""

import math

SPEED = 0.8
"""A walker's velocity along one axis has this standard deviation, in m/s."""
STRAIGHT_S = 5.0
"""How long a walker keeps a direction."""
STAND_S, WALK_S = 30.0, 60.0
"""How long a stay and a walk last."""
SETTLE_S = 30.0
"""How far back the fixes of a standing device are averaged."""
JUMP = 2e-5
"""The odds of a jump in one second, against a fix exactly where it was expected. They grow with
the square of the gap, as the area within reach does."""
WILD = 2e-4
"""Likewise the odds of a fix that is simply wrong. So it takes two fixes to make a jump."""

_Belief = tuple[float, complex, complex, float, float, float]
"""Its weight; position p and velocity v; and the covariances pp, pv and vv."""


class Motion:
    __slots__ = "_beliefs", "position", "variance"

    def __init__(self, fix: complex, noise: float) -> None:
        self.position, self.variance = fix, noise
        self._beliefs: list[_Belief] = [(1.0, fix, 0j, noise, 0.0, SPEED**2)] * 2
        """Standing, walking, and then having jumped."""

    def spread(self, elapsed: float) -> float:
        """The variance of the position after this long without a fix."""
        return self.variance + _drift(elapsed)[2]

    def update(self, elapsed: float, fix: complex, noise: float, age: float) -> None:
        """Take in a fix of variance `noise`, whose readings were on average `age` seconds old."""
        keep, reach, qpp, qpv, qvv = _drift(elapsed)
        stands, walks = math.exp(-elapsed / STAND_S), math.exp(-elapsed / WALK_S)
        forget = math.exp(elapsed / SETTLE_S)
        standing, walking = [], []
        # `still` is the chance that each belief has not moved since the last fix.
        for (weight, p, v, pp, pv, vv), still in zip(
            self._beliefs, (stands, (1 - walks) * keep, stands / 2), strict=False
        ):
            standing.append((weight * still, p, 0j, pp * forget, 0.0, 0.0))
            # p' = p + reach·v, v' = keep·v, P' = F P Fᵀ + Q. From rest, any velocity may follow.
            vv = vv or SPEED**2
            pp += reach * (2 * pv + reach * vv) + qpp
            pv, vv = keep * (pv + reach * vv) + qpv, keep * keep * vv + qvv
            walking.append((weight * (1 - still), p + reach * v, keep * v, pp, pv, vv))
        # Only a steady track may disbelieve a fix: not one that has just done so, or has jumped.
        wild = 0.0 if self._beliefs[-1][0] > JUMP / WILD / 2 else WILD
        beliefs = [
            _merged([_corrected(belief, fix, noise, age, wild) for belief in standing]),
            _merged([_corrected(belief, fix, noise, age, wild) for belief in walking]),
            (JUMP * max(elapsed, 1) ** 2, fix, 0j, noise, 0.0, SPEED**2),
        ]
        total, self.position, _, self.variance, _, _ = _merged(beliefs)
        self._beliefs = [(belief[0] / total, *belief[1:]) for belief in beliefs]


def _drift(elapsed: float) -> tuple[float, float, float, float, float]:
    """Of a velocity that fades and is renewed (Ornstein–Uhlenbeck): the share of it that is kept,
    the seconds' worth of it that are walked, and the noise added to pp, pv and vv."""
    lost = -math.expm1(-elapsed / STRAIGHT_S)
    keep, reach, power = 1 - lost, STRAIGHT_S * lost, SPEED**2
    qpp = power * (2 * STRAIGHT_S * (elapsed - reach) - reach * reach)
    return keep, reach, max(qpp, 0.0), power * reach * lost, power * (1 - keep * keep)


def _corrected(belief: _Belief, fix: complex, noise: float, age: float, wild: float) -> _Belief:
    """The Kalman update for fix = p − age·v + noise. The weight takes in the fix's likelihood."""
    weight, p, v, pp, pv, vv = belief
    hp, hv = pp - age * pv, pv - age * vv
    expected = hp - age * hv + noise
    residual = fix - p + age * v
    likelihood = noise / expected * math.exp(-(abs(residual) ** 2) / (2 * expected)) + 1e-30
    weight *= likelihood + wild
    gain = likelihood / (likelihood + wild) / expected
    kp, kv = gain * hp, gain * hv
    return weight, p + kp * residual, v + kv * residual, pp - kp * hp, pv - kp * hv, vv - kv * hv


def _merged(beliefs: list[_Belief]) -> _Belief:
    """One belief with the weight, the mean and the spread of several."""
    total, p, v, pp, pv, vv = beliefs[0]
    for weight, p2, v2, pp2, pv2, vv2 in beliefs[1:]:
        total += weight
        share = weight / (total or 1.0)
        dp, dv, apart = p2 - p, v2 - v, share * (1 - share) / 2
        p, v = p + share * dp, v + share * dv
        pp += share * (pp2 - pp) + apart * abs(dp) ** 2
        pv += share * (pv2 - pv) + apart * (dp * dv.conjugate()).real
        vv += share * (vv2 - vv) + apart * abs(dv) ** 2
    return total, p, v, pp, pv, vv
