"""Which storey a device is on, or which room where rooms have only names, without flicker.

Each rival to the current place has a CUSUM statistic S, and takes over when S ≥ CONVINCING:

    S ← S + ln(RIGHT / q) + ln Δt     if the scan chose the rival, as a share q of recent ones did
    S ← max(S − DENIAL, 0)            if it chose the current place
"""

import math

import numpy as np

from collector.arrays import Ints
from collector.fingerprints.table import Fingerprints

CONVINCING = 6.0
"""In nats."""
SURPRISE = 0.7, 2.2
"""The bounds of ln(RIGHT / q), so that a move takes 3 to 9 scans at 1 Hz."""
DENIAL = 1.5
RIGHT = 0.8
"""How often a scan chooses the place where it was taken."""
MEMORY = 60
"""The scans over which each place's share is counted."""
LEAD = 2.0
"""A rival with this many times the current place's share was the true one all along."""


def places_of(points: Fingerprints, rows: Ints) -> Ints:
    """A number for each row's storey, or for its room if that has only a name."""
    named = np.isnan(points.xy[rows, 0])
    return np.where(named, len(points.storeys) + points.name[rows], points.storey[rows])


class Place:
    def __init__(self) -> None:
        self.current = -1
        self.scans = 0
        """How many of the latest scans were, with hindsight, taken at `current`."""
        self._shares: dict[int, float] = {}
        self._rivals: dict[int, tuple[float, int]] = {}  # S, and the scan at which it left 0.

    def update(self, chosen: int, dt: float) -> bool:
        """Take in one scan's choice, and say whether `current` has changed."""
        self.scans += 1
        rate, q = 1 / min(self.scans, MEMORY), self._shares.get(chosen, 0.0)
        shares = {at: share * (1 - rate) for at, share in self._shares.items() if share > 1e-3}
        shares[chosen] = shares.get(chosen, 0.0) + rate
        self._shares = shares
        if chosen == self.current:
            rivals = self._rivals.items()
            self._rivals = {at: (S - DENIAL, t) for at, (S, t) in rivals if S > DENIAL}
            return False
        S, began = self._rivals.get(chosen, (0.0, self.scans))
        surprise = min(max(math.log(RIGHT / (q + 1e-9)), SURPRISE[0]), SURPRISE[1])
        S += surprise + math.log(max(dt, 1))  # The longer the gap, the likelier a move.
        if S >= CONVINCING:
            self.scans, self._shares = self.scans - began + 1, {chosen: 1.0}
        elif shares[chosen] <= LEAD * shares.get(self.current, 0.0) + 1e-9:
            self._rivals[chosen] = S, began
            return False
        self.current, self._rivals = chosen, {}
        return True
