"""What the once-a-second loop asks of a Wi-Fi card, and what it gets back."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Protocol

from surveydb.records import MAX_READINGS, Reading


@dataclass
class Request:
    """One card's channels for one second."""

    probe: list[int] = field(default_factory=list)
    """Ask who is there, where that is allowed. It is quick, but hidden networks do not answer."""
    listen: list[int] = field(default_factory=list)
    """Wait for a beacon interval."""

    @property
    def frequencies(self) -> list[int]:
        return self.probe + self.listen


@dataclass
class Result:
    """What a card heard for one request."""

    time: float
    """On the boot clock. The readings' ages count back from here."""
    readings: list[Reading]
    frequencies: set[int]
    """The channels that were really listened on."""
    took: float | None = None
    """The least time that the request needs, if it was carried out as asked."""


def join(parts: Iterable[Result]) -> Result:
    """Make one result of several, with the newest reading of each access point."""
    ordered = sorted(parts, key=lambda part: part.time)
    time = ordered[-1].time
    newest = {}
    for part in ordered:
        for reading in part.readings:
            reading.age = round((reading.age or 0) + time - part.time, 3)
            newest[reading.bssid] = reading
    frequencies = set[int]().union(*(part.frequencies for part in ordered))
    return Result(time, list(newest.values())[:MAX_READINGS], frequencies)


class Card(Protocol):
    name: str
    channels: set[int]
    """The frequencies that it can listen on. The regulatory domain may change them."""
    probeable: set[int]

    def begin_visit(self) -> None:
        """Forget everything heard so far: it belongs to another place."""

    def hear(self, request: Request, until: float) -> Result:
        """Visit the channels, using the time up to `until` if that helps. May raise RadioError."""
