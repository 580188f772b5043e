"""What the server remembers of each device: its last scans, and how it is doing."""

import math
import time
from collections import OrderedDict, deque
from itertools import islice, pairwise
from typing import Literal

from msgspec import Struct

from collector.maps.fixes import Fix
from collector.scans.joining import Completer
from collector.server.dating import Pace
from surveydb.records import Scan
from surveydb.taps.arrivals import DeviceHistory
from surveydb.visits import Visits

MAX_DEVICES = 20_000
"""Beyond this, the one that has been silent longest is forgotten. Its scans stay."""
TRAIL_SCANS = 12
SILENT_S = 6.0
"""With no word for this long, or for three of its own periods, a device is out of touch."""
SLOW_PERIOD_S = 8.0
SAME_VISIT_S = 300.0
"""Scans that name a point but no visit are one visit until this long a pause."""


class Heard(Struct, gc=False):
    scan: Scan
    """Completed from those before it."""
    seen: float
    aps: int
    """As it was sent."""


class DeviceStatus(Struct):
    device: str
    seen: float | None
    """Seconds since its last scan."""
    scans: int
    aps: int
    rate: float | None
    state: Literal["ok", "slow", "empty", "stalled", "offline"]
    message: str | None
    fix: Fix | None


class Device:
    def __init__(self, name: str) -> None:
        self.name = name
        self.scans = 0
        self.seen: float | None = None
        self.contact = 0.0
        self.trail: deque[Heard] = deque(maxlen=TRAIL_SCANS)
        self.fix: Fix | None = None
        self.complete = Completer()
        self.visits = Visits(SAME_VISIT_S)
        self.pace = Pace()

    def hear(self, heard: Heard, fix: Fix | None) -> None:
        self.scans += 1
        if self.seen is None or heard.seen >= self.seen:
            self.seen, self.fix = heard.seen, fix
            self.trail.append(heard)

    @property
    def period(self) -> float | None:
        """Seconds from scan to scan. The longest gap is left out, as it may be an outage."""
        times = [heard.seen for heard in self.trail]
        gaps = sorted(b - a for a, b in pairwise(times))
        gaps = gaps[:-1] or gaps
        return sum(gaps) / len(gaps) if any(gaps) else None

    @property
    def patience(self) -> float:
        return max(SILENT_S, 3 * (self.period or 0))

    def status(self, now: float) -> DeviceStatus:
        age = None if self.seen is None else max(now - self.seen, 0)
        period, aps = self.period, self.trail[-1].aps if self.trail else 0
        status = DeviceStatus(self.name, age, self.scans, aps, None, "ok", None, self.fix)
        status.rate = period and 1 / period
        if now - self.contact > self.patience:
            status.state = "offline"
            status.message = "Out of touch. An agent keeps its scans and sends them when it can."
        elif age is None or age > self.patience:
            status.state = "stalled"
            status.message = "Connected, but it has no new scans. On an agent, run `agent doctor`."
        elif self.trail and not any(heard.aps for heard in islice(reversed(self.trail), 3)):
            status.state = "empty"
            status.message = "Its scans are empty. Check that Wi-Fi and location access are on."
        elif period and period > SLOW_PERIOD_S:
            status.state = "slow"
            status.message = (
                f"One scan every {period:.0f} s. On Android, turn off Wi-Fi scan throttling."
            )
        return status


class Devices:
    """In order of last contact."""

    def __init__(self) -> None:
        self.by_name: OrderedDict[str, Device] = OrderedDict()

    def contact(self, name: str, moment: float) -> Device:
        if (device := self.by_name.get(name)) is None:
            device = self.by_name[name] = Device(name)
            if len(self.by_name) > MAX_DEVICES:
                self.by_name.popitem(last=False)
        self.by_name.move_to_end(name)
        device.contact = moment
        return device

    def latest(self, count: int | None = None) -> list[Device]:
        return list(islice(reversed(self.by_name.values()), count))

    def statuses(self, count: int | None = None) -> list[DeviceStatus]:
        now = time.time()
        return [device.status(now) for device in sorted(self.latest(count), key=lambda d: d.name)]

    def recall(self, histories: list[DeviceHistory]) -> None:
        for name, _, seen, scans in histories:
            device = self.contact(name, seen)
            device.seen, device.scans = seen, scans

    def forget_pruned(self, histories: list[DeviceHistory], asked: float) -> None:
        """Keep only what the survey still held when it was `asked` for these histories."""
        left = {history.device: history for history in histories}
        for device in self.latest():
            history = left.get(device.name)
            first, last = (history.first, history.last) if history else (asked, -math.inf)
            kept = [
                h for h in device.trail if first - 1e-3 <= h.seen <= last + 1e-3 or h.seen > asked
            ]
            if device.trail and device.trail[-1] not in kept:
                device.fix, device.complete = None, Completer()
            device.trail = deque(kept, TRAIL_SCANS)
            if history:
                device.scans, device.seen = history.scans, kept[-1].seen if kept else history.last
            elif not kept:
                del self.by_name[device.name]
