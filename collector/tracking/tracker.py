"""Follow each device through its scans."""

from collections.abc import Iterable

import numpy as np

from collector.maps.fixes import Fixes
from collector.maps.locator import Locator
from collector.scans.table import Scans


class Tracker:
    """Stands in for a :class:`Locator`, and remembers each device. One thread at a time."""

    def __init__(self, locator: Locator) -> None:
        self.locator = locator
        self._last: dict[str | None, tuple[float, float, float, float]] = {}

    def update(self, scans: Scans) -> Fixes:
        """One fix for each scan, which must be completed already, from it and those before."""
        fixes = self.locator.locate(scans)
        for at, head in enumerate(scans.heads):
            if np.isnan(fixes.x[at]):
                continue
            now, noise = head.clock or 0.0, fixes.radius[at] ** 2
            then, x, y, variance = self._last.get(head.device, (now, 0.0, 0.0, 1e18))
            variance += (3 * (abs(now - then) or 1)) ** 2
            gain = variance / (variance + noise)
            x, y = x + gain * (fixes.x[at] - x), y + gain * (fixes.y[at] - y)
            fixes.x[at], fixes.y[at] = x, y
            self._last[head.device] = now, x, y, gain * noise
        return fixes


def smooth(locator: Locator, chunks: Iterable[Scans]) -> Fixes:
    """One fix for each completed scan of a finished log."""
    return Tracker(locator).update(Scans.of(scan for chunk in chunks for scan in chunk))
