"""Work out when an uploaded scan was taken, on the server's clock, whatever its sender's says."""

from surveydb.delivery import Clocks
from surveydb.records import Scan, unix_seconds

AHEAD_S = 5.0
"""A scan dated further than this after its arrival has a wrong clock."""


def date(
    scan: Scan, clocks: Clocks | None, behind: float | None, now: float, alone: bool
) -> tuple[float, bool]:
    """Return the time, and whether it is only a guess.

    `clocks` are the sender's as it sent. `behind` is what the monotonic clock of the scan's boot
    lacks, if that boot ever reached the server. `alone` says that the upload has no other scan.
    """
    if alone and (clocks is None or scan.clock is None):  # It sends each scan as it is made.
        return now, False
    if behind is not None and scan.monotonic is not None:
        return min(scan.monotonic + behind, now), False
    # A wall clock may have been set since another boot, as a Pi's is when it finds a network.
    other_boot = bool(clocks and scan.boot and scan.boot != clocks.boot)
    clocks = clocks or Clocks()
    if scan.boot == clocks.boot and scan.monotonic is not None and clocks.monotonic is not None:
        seen = now - (clocks.monotonic - scan.monotonic)
    elif scan.time is not None:
        seen = scan.time + (0 if clocks.time is None else now - unix_seconds(clocks.time))
    else:
        return now, True
    return min(seen, now), other_boot or seen > now + AHEAD_S
