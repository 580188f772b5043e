"""Take turns at a card with wpa_supplicant, NetworkManager or iwd, by the kernel's events.

A card runs one scan at a time, and refuses another with EBUSY. A program that finds it busy waits
for the scan's end, reads the results, and only then starts its own scan or connects.
"""

from typing import NamedTuple

from agent.clock import now
from agent.radios.nl80211 import Attribute, Command, Nl80211, attributes, number

AFTER_OWN_SCAN_S = 0.05
"""The card is left alone for this long, so that a program that is waiting can take it."""
AFTER_OTHERS_SCAN_S = 0.3
"""The program that scanned may go on to connect, or to scan the next band."""
AFTER_CONNECTION_STEP_S = 1.0
"""Each step is followed by the next, and the last by the exchange of keys."""
CONNECTION_STEPS = (Command.NEW_STATION, Command.AUTHENTICATE, Command.CONNECT, Command.ROAM)


class Ended(NamedTuple):
    """A scan that is over."""

    started: float | None
    """When we read of its start, if we did."""
    frequencies: set[int]
    aborted: bool


class Sharing:
    def __init__(self, events: Nl80211, index: int) -> None:
        self._events, self.index = events, index
        self._started: float | None = None
        self.free_at = 0.0
        """Until then the card is left to other programs."""

    def forget(self) -> None:
        """Pass over all that has happened so far."""
        while self.next_end(0):
            pass
        self._started, self.free_at = None, 0.0

    def next_end(self, deadline: float, pause_s: float = AFTER_OTHERS_SCAN_S) -> Ended | None:
        """Wait for any scan on this interface to end."""
        while event := self._events.event(deadline - now()):
            command, details = event
            if number(details.get(Attribute.IFINDEX, b"")) != self.index:
                continue
            if command in CONNECTION_STEPS:
                self.free_at = now() + AFTER_CONNECTION_STEP_S
            elif command == Command.TRIGGER_SCAN:
                self._started = now()
            elif command in (Command.NEW_SCAN_RESULTS, Command.SCAN_ABORTED):
                self.free_at = max(self.free_at, now() + pause_s)
                started, self._started = self._started, None
                listed = attributes(details.get(Attribute.SCAN_FREQUENCIES, b"")).values()
                return Ended(started, set(map(number, listed)), command == Command.SCAN_ABORTED)
        return None
