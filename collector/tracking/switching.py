"""Which floor a device is on, or which room where rooms have only names, without flicker.

Each rival to the current place gathers evidence from the scans that choose it and loses it to
those that do not (a CUSUM test). A rival that is often chosen from here surprises less, so it
needs a longer run.
"""

import math

import numpy as np

from collector.arrays import Ints
from collector.fingerprints.table import Fingerprints

CONVINCING = 6.0
"""The evidence, in nats, on which a rival takes over."""
SURPRISE = 0.7, 2.2
"""The least and the most that a scan gives a rival, so that a move takes 3 to 9 scans at 1 Hz."""
DENIAL = 1.5
"""What a scan of the current place takes from every rival."""
RIGHT = 0.8
"""How often a scan chooses the place where it was taken."""
MEMORY = 60
"""The scans over which each place's share is counted."""
LEAD = 2.0
"""A rival with this many times the current place's share was the true one all along."""


def places_of(points: Fingerprints, rows: Ints) -> Ints:
    """A number for each row's floor, or for its room if that has only a name."""
    named = np.isnan(points.xy[rows, 0])
    return np.where(named, len(points.storeys) + points.name[rows], points.storey[rows])


class Place:
    __slots__ = "_rivals", "_shares", "current", "scans"

    def __init__(self) -> None:
        self.current = -1
        self.scans = 0
        """How many of the latest scans were, with hindsight, taken at `current`."""
        self._shares: dict[int, float] = {}
        self._rivals: dict[int, tuple[float, int]] = {}  # The evidence, and when it began.

    def update(self, chosen: int, elapsed: float) -> bool:
        """Take in one scan's choice, and say whether `current` has changed."""
        self.scans += 1
        rate, usual = 1 / min(self.scans, MEMORY), self._shares.get(chosen, 0.0)
        shares = {at: share * (1 - rate) for at, share in self._shares.items() if share > 1e-3}
        shares[chosen] = shares.get(chosen, 0.0) + rate
        self._shares = shares
        if chosen == self.current:
            rivals = self._rivals.items()
            self._rivals = {at: (nats - DENIAL, t) for at, (nats, t) in rivals if nats > DENIAL}
            return False
        nats, began = self._rivals.get(chosen, (0.0, self.scans))
        surprise = min(max(math.log(RIGHT / (usual + 1e-9)), SURPRISE[0]), SURPRISE[1])
        nats += surprise + math.log(max(elapsed, 1))  # The longer the gap, the likelier a move.
        if nats >= CONVINCING:
            self.scans, self._shares = self.scans - began + 1, {chosen: 1.0}
        elif shares[chosen] <= LEAD * shares.get(self.current, 0.0) + 1e-9:
            self._rivals[chosen] = nats, began
            return False
        self.current, self._rivals = chosen, {}
        return True
