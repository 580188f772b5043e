"""The time that schedules scans and orders them."""

import time
from pathlib import Path


class Clock:
    """Linux's boot clock: it cannot be set, it counts suspend, and the kernel's scans use it."""

    def now(self) -> float:
        return time.clock_gettime(time.CLOCK_BOOTTIME)

    def sleep_until(self, moment: float) -> None:
        time.sleep(max(moment - self.now(), 0))

    def wall(self) -> float:
        return time.time()

    def boot(self) -> str:
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


now = Clock().now
