"""Reading captures.

Whole processes read one capture of 60 networks. The agent's time includes writing the survey.
`python -m benchmarks.agent_capture FILE` times a capture of your own.

[table]

The agent's start-up time:

[table]

Independence: the capture is simulated.
"""

import random
import shutil
import struct
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

from surveydb.survey import Survey
from tests.agent.frames import beacon, element, pcap

BEACONS, NETWORKS, INTERVAL_S = 200_000, 60, 0.1024
AGENT = str(Path(sys.executable).with_name("agent"))
SCAPY = """
import sys
from scapy.layers.dot11 import Dot11Beacon
from scapy.utils import PcapReader
for frame in PcapReader(sys.argv[1]):
    if Dot11Beacon in frame:
        print(frame.time, frame.addr3, frame.dBm_AntSignal, frame.ChannelFrequency, frame.info)
"""
FIELDS = "frame.time_epoch wlan.bssid radiotap.dbm_antsignal radiotap.channel.freq wlan.ssid"


def simulated_capture() -> bytes:
    """Beacons as office access points send them: checksums, two antennas, changing elements."""
    rng = random.Random(0)
    fixed = b"".join(
        element(kind, bytes.fromhex(body))
        for kind, body in {
            1: "82848b960c121824",
            7: "555320010b1e",
            48: "0100000fac040100000fac040100000fac020000",
            45: "ad011bffff" + "00" * 21,
            61: "06" + "00" * 21,
            127: "0400080000000040",
            221: "0050f2020101800003a4000027a4000042435e0062322f00",
        }.items()
    )
    frames = []
    for number in range(BEACONS):
        turn, network = divmod(number, NETWORKS)
        dbm = round(-45 - network * 0.7 + rng.gauss(0, 3))
        load = element(11, struct.pack("<HBH", network, rng.randrange(256), 0))
        more = element(5, bytes([turn % 3, 3, 0, 0])) + load + fixed
        header = {"dbm": dbm, "frequency": 2437, "tsft": True, "antennas": (dbm - 2, dbm - 4)}
        frame = beacon(f"02{network:010x}", b"office-%d" % network, 6, more, fcs=True, **header)
        frames.append((1.8e9 + number * INTERVAL_S / NETWORKS, frame))
    return pcap(frames)


def timed(command: list[str], repeats: int, before=lambda: None) -> tuple[float, str]:
    """The shortest wall time of a command, and its output."""
    times = []
    for _ in range(repeats):
        before()
        start = time.perf_counter()
        output = subprocess.run(command, capture_output=True, check=True, text=True).stdout
        times.append(time.perf_counter() - start)
    return min(times), output


def readings(output: str) -> dict[tuple[float, str], float]:
    """A peer's rows as the median of each network in each second."""
    levels = defaultdict(list)
    for line in output.splitlines():
        seconds, bssid, dbm, *_ = line.split(maxsplit=3)
        levels[int(seconds.partition(".")[0]) + 1, bssid].append(int(dbm))
    return {key: median(values) for key, values in levels.items()}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        capture, db = Path(*sys.argv[1:2] or [folder, "simulated.pcap"]), Path(folder, "survey.db")
        if not sys.argv[1:]:
            capture.write_bytes(simulated_capture())
        command = [AGENT, "scan", "--from", str(capture), "--db", str(db)]
        ours, _ = timed(command, 5, lambda: db.unlink(missing_ok=True))
        with Survey(db) as survey:
            stored = {(s.time, r.bssid): r.rssi for s in survey.scans() for r in s.readings}
        peers = {"scapy, full dissection": timed([sys.executable, "-c", SCAPY, str(capture)], 1)}
        if shutil.which("tshark"):
            fields = [word for field in FIELDS.split() for word in ("-e", field)]
            options = ["-n", "-r", str(capture), "-T", "fields", "-E", "occurrence=f", *fields]
            peers["`tshark -T fields`"] = timed(["tshark", *options], 2)
    count = max(output.count("\n") for _, output in peers.values())
    print(f"| {count:,} beacons | seconds | frames a second | the agent is | equal readings |")
    print("|---|--:|--:|--:|---|")
    print(f"| `agent scan --from` | {ours:.2f} | {count / ours:,.0f} | | |")
    for name, (seconds, output) in peers.items():
        equal = "yes" if readings(output) == stored else "NO"
        ratio = f"{seconds / ours:.0f} times as fast"
        print(f"| {name} | {seconds:.1f} | {count / seconds:,.0f} | {ratio} | {equal} |")

    ours, _ = timed([AGENT, "--help"], 20)
    click, _ = timed([sys.executable, "-c", "import click"], 20)
    print("\n| command | ms | over importing click |\n|---|--:|--:|")
    print(f"| `agent --help` | {ours * 1e3:.0f} | {ours / click:.1f} |")


if __name__ == "__main__":
    main()
