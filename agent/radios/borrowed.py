"""Without privileges: the scans that the system makes anyway."""

import math
from collections import Counter
from collections.abc import Iterator

from agent.clock import Clock
from agent.radios import permissions
from agent.radios.base import Notify, Radio, SleepWatch
from agent.radios.live import make_scan
from agent.radios.scanning import ScanningCard
from surveydb.errors import UserError
from surveydb.records import Scan

FIRST_SCAN_S = 30.0
"""A run of a given length gives up if the system makes no scan at all in this time."""


class BorrowedScans(Radio):
    """Anybody may read the results of NetworkManager's scans, at whatever rate it makes them."""

    def __init__(
        self, card: ScanningCard, device: str, skipped: Counter[str], notify: Notify
    ) -> None:
        super().__init__(card.name, device, skipped, notify)
        self._card, self._clock = card, Clock()
        notify(
            f"No permission to start scans on {card.name}, so only the system's own are recorded,"
            f" which may be minutes apart. For one a second, run: {permissions.with_sudo()}"
        )

    def scans(
        self, samples: int | None = None, duration: float | None = None, *, sweep: bool = False
    ) -> Iterator[Scan]:
        self._card.begin_visit()
        self.samples = 0
        start, watch = self._clock.now(), SleepWatch()
        end = start + (duration or math.inf)
        while self.samples != samples and (left := end - self._clock.now()) > 0:
            if heard := self._card.overhear(min(left, FIRST_SCAN_S), oldest_s=math.inf):
                if sweep:
                    watch.check()
                self.samples, self.elapsed_s = self.samples + 1, heard.time - start
                yield make_scan(heard, self.device, self._clock)
            elif not self.samples and (samples or left <= FIRST_SCAN_S):
                raise UserError(
                    f"no permission to scan on {self.name}, and the system made no scan in"
                    f" {min(left, FIRST_SCAN_S):.0f} s. Run: {permissions.with_sudo()}"
                )
