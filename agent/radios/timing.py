"""How long a card takes over its channels, learned from its own scans.

A Kalman filter. The state x holds the seconds for one scan command, one probed channel and one
channel listened on; P is its covariance. A request with the counts h takes z = h·x + v seconds,
where the noise v has the variance R. This is plain Python because the agent has no NumPy.
"""

from math import sqrt
from operator import mul

from msgspec import Struct, field

Counts = tuple[int, int, int]
"""Of scan commands, of channels probed, and of channels listened on."""

FIRST_GUESS_S = (0.04, 0.065, 0.113)  # Those of Linux's software scan, with a pause.
GUESS_ERROR_S = (0.15, 0.06, 0.06)
LEAST_S = (0.0, 0.005, 0.02)
JITTER_S = 0.05
FORGETTING = 0.003  # A card slows down when it connects, so old measurements fade.


def _first_covariance() -> list[list[float]]:
    return [[error**2 * (i == j) for j in range(3)] for i, error in enumerate(GUESS_ERROR_S)]


class Timing(Struct):
    seconds: list[float] = field(default_factory=lambda: list(FIRST_GUESS_S))
    covariance: list[list[float]] = field(default_factory=_first_covariance)

    def expect(self, counts: Counts) -> float:
        each = self.seconds
        return each[0] * counts[0] + each[1] * counts[1] + each[2] * counts[2]

    def learn(self, h: Counts, z: float) -> None:
        x, P, P0 = self.seconds, self.covariance, _first_covariance()
        Ph = [sum(map(mul, row, h)) for row in P]
        S = sum(map(mul, h, Ph)) + JITTER_S**2  # S = h·P·h + R
        bound = 2.5 * sqrt(S)
        y = max(-bound, min(z - self.expect(h), bound))  # y = z − h·x, clipped against stalls
        for i in range(3):
            x[i] = max(x[i] + Ph[i] / S * y, LEAST_S[i])  # x += K y, where K = P h / S
            for j in range(3):
                P[i][j] -= Ph[i] * Ph[j] / S  # P −= K S Kᵀ
                P[i][j] += FORGETTING * (P0[i][j] - P[i][j])
