"""Follow devices as their scans arrive: for a browser, a FIND3 client or an MQTT broker."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Callable, Sequence
from dataclasses import dataclass, field

from collector.maps.fixes import Fix, Fixes
from collector.scans.table import Scans
from collector.server.devices import Devices, Heard
from collector.server.maps import Maps
from collector.tracking import Tracker

MAX_BEHIND = 5000
"""A follower that falls this many scans behind loses the oldest, so it holds nobody up."""
REPLAYED_DEVICES = 200
PAUSE_S = 0.1
"""The pause between two batches. With it, many devices cost few messages."""


@dataclass
class Batch:
    replay: bool
    """Whether these are old scans, on a map or in a frame that is new to the follower."""
    heard: list[Heard]
    fixes: dict[str, list[Fix]]
    """By algorithm."""

    def latest(self, algorithm: str) -> list[tuple[Heard, Fix]]:
        """The last scan of each device, with its fix."""
        pairs = zip(self.heard, self.fixes[algorithm], strict=True)
        return list({heard.scan.device: (heard, fix) for heard, fix in pairs}.values())


@dataclass(eq=False)
class Follower:
    """One watcher of devices. It has its own tracks, so only what is watched is computed."""

    algorithms: Sequence[str]
    track: bool = True
    wanted: Callable[[str], bool] = bool
    _waiting: deque[Heard] = field(default_factory=lambda: deque(maxlen=MAX_BEHIND))
    _wake: asyncio.Event = field(default_factory=asyncio.Event)

    def offer(self, news: list[Heard]) -> None:
        self._waiting += [heard for heard in news if self.wanted(str(heard.scan.device))]
        self._wake.set()

    async def batches(self, maps: Maps, devices: Devices) -> AsyncGenerator[Batch, None]:
        edition = None
        steps: dict[str, Callable[[Scans], Fixes]] = {}
        while True:
            self._wake.clear()
            if replay := maps.current is not None and maps.edition != edition:
                edition = maps.edition
                for name in self.algorithms:
                    locator = await maps.locator(name)
                    steps[name] = Tracker(locator).update if self.track else locator.locate
                chosen = [device for device in devices.latest() if self.wanted(device.name)]
                self._waiting.clear()
                self._waiting += [h for d in chosen[:REPLAYED_DEVICES] for h in d.trail]
            heard = list(self._waiting)
            self._waiting.clear()
            if steps and heard:
                found = await asyncio.to_thread(_locate, steps, heard)
                if maps.edition != edition:  # These scans will be among those replayed.
                    continue
                yield Batch(replay, heard, {name: maps.carried(found[name]) for name in found})
                await asyncio.sleep(PAUSE_S)
            await self._wake.wait()


def _locate(steps: dict[str, Callable[[Scans], Fixes]], heard: list[Heard]) -> dict[str, Fixes]:
    scans = Scans.of([each.scan for each in heard])
    return {name: step(scans) for name, step in steps.items()}
