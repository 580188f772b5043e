"""Sharing a card.

How long each program takes from its start to join a WPA2 network, alone and while the agent scans
on the same card, and the agent's longest wait for a scan meanwhile. wpa_supplicant is limited to
six channels, and the others scan as they like. Each figure is the median of three runs, and iwd
remembers the channel after the first. The agent and the program share one emulated core.

[table]

Then the connected wpa_supplicant is asked for 20 scans of one channel, and for one of all 102:

[table]

Independence: virtual radios ([the rig](../tests/rig/README.md)). No real card was used.
"""

import json
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from itertools import pairwise
from pathlib import Path
from statistics import median

from tests.radio import managers, rig

RUNS, SHORT_SCANS = 3, 20
SCANS = Path("scans.jsonl")


@contextmanager
def scanning() -> Iterator[list[float]]:
    """Run the agent. Afterwards the list holds the times between its scans."""
    gaps: list[float] = []
    command = *rig.AGENT, "scan", "--iface", "wlan0", "--json"
    with SCANS.open("w") as output, rig.running(*command, stdout=output):
        rig.wait_for(lambda: SCANS.read_text().count("\n") > 2)
        yield gaps
        size = SCANS.stat().st_size
        rig.wait_for(lambda: SCANS.stat().st_size > size)
    times = [json.loads(line)["monotonic"] for line in SCANS.read_text().splitlines()]
    gaps += (b - a for a, b in pairwise(times))


def join(name: str, beside_agent: bool) -> tuple[float, float]:
    """The time to join, and the agent's longest gap."""
    rig.reset()
    with scanning() if beside_agent else nullcontext([0.0]) as gaps:
        start = time.monotonic()
        with managers.manager(name):
            rig.wait_for(managers.joined)
            took = time.monotonic() - start
    return took, max(gaps)


def background_scans() -> str:
    rig.reset()
    with managers.manager("wpa_supplicant"):
        rig.wait_for(managers.joined)
        with scanning() as gaps:
            for _ in range(SHORT_SCANS):
                rig.sh("wpa_cli -iwlan0 scan freq=2412; sleep 2.3")
            rig.sh("wpa_cli -iwlan0 scan freq=2400-7200; sleep 15")
        refused = managers.LOG.read_text().count("SCAN-FAILED ret=-16")
        return f"{refused} | {max(gaps):.1f} | {'yes' if managers.joined() else 'no'}"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["XDG_CACHE_HOME"] = folder
        print("| program | alone, s | beside the agent, s | longest gap, s |\n|---|--:|--:|--:|")
        for name in managers.INSTALLED:
            alone = median(join(name, False)[0] for _ in range(RUNS))
            beside, gap = map(median, zip(*(join(name, True) for _ in range(RUNS)), strict=True))
            print(f"| {name} | {alone:.1f} | {beside:.1f} | {gap:.1f} |", flush=True)
        print("\n| scans refused with EBUSY | longest gap, s | still connected |\n|--:|--:|---|")
        print(f"| {background_scans()} |")


if __name__ == "__main__":
    main()
