"""The agent's rate and memory.

The agent runs for a minute on a real Linux kernel, among 7 networks on 6 of 102 channels. A
connected card is slower, so its channels take turns.

[table]

Independence: virtual radios ([the rig](../tests/rig/README.md)). No real card was used.
"""

import json
import os
import tempfile
from contextlib import nullcontext
from itertools import pairwise
from pathlib import Path

from tests.radio import rig

MODES = {
    "scans": ([], nullcontext),
    "scans, while connected": ([], rig.connection),
    "monitor mode": (["--monitor"], nullcontext),
    "monitor mode, two cards": (["--monitor", "--iface", "wlan1"], nullcontext),
}


def measure(options: list[str]) -> str:
    """Count the scans of the 60 s that follow the first, which includes any sweep."""
    command = *rig.AGENT, "scan", "--iface", "wlan0", "--json", "--db", "survey.db", *options
    scans = []
    with rig.running(*command) as process:
        while (scan := json.loads(process.stdout.readline())) and (
            not scans or scan["monotonic"] <= scans[0]["monotonic"] + 60
        ):
            scans.append(scan)
        status = Path(f"/proc/{process.pid}/status").read_text()
        process.terminate()
        process.wait()
    peak = int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
    gap = max(b["monotonic"] - a["monotonic"] for a, b in pairwise(scans))
    whole = sum(len(scan["readings"]) == len(rig.LEVELS) for scan in scans[1:])
    return f"{len(scans) - 1} | {whole} | {gap:.1f} | {peak:.0f}"


def main() -> None:
    print("| mode | scans in 60 s | with all 7 networks | longest gap, s | peak MB |")
    print("|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["XDG_CACHE_HOME"] = folder
        for name, (options, setting) in MODES.items():
            with setting():
                print(f"| {name} | {measure(options)} |", flush=True)
            rig.reset()


if __name__ == "__main__":
    main()
