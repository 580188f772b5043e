"""The agent over a day.

The agent's resident memory through a day, the size of its survey file at the end, and all that it
wrote, which is what wears an SD card. There are 60 APs, and a new phone's hotspot every second.

[table]

Independence: the card and the clock are simulated. The command, the beacon parser and the survey
file are the real ones.
"""

import os
import tempfile
from collections import Counter
from pathlib import Path

import agent.radios
from agent.cli import main as command
from surveydb import wal

HOURS = (1, 6, 12, 18, 24)
CHANNELS = (2412, 2437, 2462, 5180, 5220, 5745)


def resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def main() -> None:
    sizes: dict[int, float] = {}
    minutes: set[float] = set()

    def open_simulated(**_: object) -> agent.radios.Radio:
        import agent.radios.scanning  # noqa: F401 (a real run has pyroute2 loaded)
        from agent.capture.beacons import Beacons
        from tests.agent.frames import beacon
        from tests.agent.simulated import SimulatedRadio

        beacons = Beacons(Counter())
        frames = {
            channel: [beacon(f"02{channel:06x}{n:04x}", frequency=channel) for n in range(10)]
            for channel in CHANNELS
        }

        def air(frequency: int) -> list[tuple[str, float, str | None]]:
            second = int(radio.clock.now() - start)
            if second // 3600 + 1 in HOURS and second % 3600 == 3590:
                sizes[second // 3600 + 1] = resident_megabytes()
            if (
                second // wal.EVERY_S not in minutes
            ):  # The agent's own checkpoints go by the real clock.
                minutes.add(second // wal.EVERY_S)
                wal.checkpoint(survey, 0)
            for frame in frames.get(frequency, ()):
                beacons.add(0, frame)
            if frequency == CHANNELS[0]:
                beacons.add(0, beacon(f"06{second:010x}", b"phone %d" % second))
            return [(r.bssid, r.rssi, r.ssid) for r in beacons.take(0)[0]]

        radio = SimulatedRadio(air)
        start = radio.clock.now()
        return radio

    agent.radios.open_radio = open_simulated
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:  # No waiting for a disk.
        survey = Path(folder, "day.db")
        command(["scan", "--duration", "86400", "--db", str(survey)], standalone_mode=False)
        stored = survey.stat().st_size / 1e6
    written = int(Path("/proc/self/io").read_text().split("wchar:")[1].split()[0]) / 1e6
    print(f"| after hours | {' | '.join(map(str, sizes))} | survey file | written |")
    print(f"|---|{'--:|' * len(sizes)}--:|--:|")
    memory = " | ".join(f"{size:.1f}" for size in sizes.values())
    print(f"| MB | {memory} | {stored:.0f} | {written:,.0f} |")


if __name__ == "__main__":
    main()
