"""How long a card takes over its channels, learned from its own scans."""

from math import sqrt

from msgspec import Struct, field

Counts = tuple[int, int, int]
"""Of scan commands, of channels probed, and of channels listened on."""

FIRST_GUESS_S = (0.01, 0.065, 0.113)  # Those of Linux's software scan.
GUESS_ERROR_S = (0.15, 0.06, 0.06)
LEAST_S = (0.0, 0.005, 0.02)
JITTER_S = 0.05
FORGETTING = 0.003  # A card slows down when it connects, so old measurements fade.


def _doubt() -> list[list[float]]:
    return [[error**2 * (i == j) for j in range(3)] for i, error in enumerate(GUESS_ERROR_S)]


class Timing(Struct):
    """A Kalman filter on: time = seconds · counts."""

    seconds: list[float] = field(default_factory=lambda: list(FIRST_GUESS_S))
    covariance: list[list[float]] = field(default_factory=_doubt)

    def expect(self, counts: Counts) -> float:
        each = self.seconds
        return each[0] * counts[0] + each[1] * counts[1] + each[2] * counts[2]

    def learn(self, counts: Counts, took: float) -> None:
        spread = [sum(p * n for p, n in zip(row, counts, strict=True)) for row in self.covariance]
        variance = sum(s * n for s, n in zip(spread, counts, strict=True)) + JITTER_S**2
        bound = 2.5 * sqrt(variance)  # One stall of the machine is not a slow card.
        surprise = max(-bound, min(took - self.expect(counts), bound))
        doubt = _doubt()
        for i, row in enumerate(self.covariance):
            self.seconds[i] = max(self.seconds[i] + spread[i] / variance * surprise, LEAST_S[i])
            for j in range(3):
                known = row[j] - spread[i] * spread[j] / variance
                row[j] = known + FORGETTING * (doubt[i][j] - known)
