"""The whole job: survey, build a map, and locate live scans through a pipe."""

import json
import subprocess
import sys
from contextlib import ExitStack

from tests.radio import rig
from tests.radio.rig import AGENT, CHANNELS, agent, set_signals

COLLECTOR = [sys.executable, "-m", "collector"]
ALGORITHMS = ("wknn-sap", "wsknn")
POINTS = {
    "door=0,0": [-40, -60, -80, -55, -75, -85],
    "desk=6,0": [-58, -42, -62, -72, -56, -76],
    "window=12,0": [-80, -61, -41, -86, -74, -57],
    "shelf=0,6": [-56, -74, -86, -41, -60, -79],
    "sofa=6,6": [-73, -57, -75, -59, -43, -61],
    "sink=12,6": [-87, -75, -56, -81, -62, -40],
}
STEADY = 3  # So many fixes in a row must be right.


def wait_at(name, fixes):
    recent = []
    for line in fixes:
        recent = [*recent, json.loads(line)["point"]][-STEADY:]
        if recent == [name] * STEADY:
            return
    raise AssertionError(f"never settled at {name}; the last fixes were at {recent}")


def test_survey_build_and_locate():
    for point, signals in POINTS.items():
        set_signals(signals)
        agent("scan", "--iface", "wlan0", "--point", point, "--samples", 4, *CHANNELS)
    subprocess.run([*COLLECTOR, "build", "survey.db", "-o", "site.map"], check=True)

    for algorithm in ALGORITHMS:
        locate = "locate", "site.map", "-", "--algorithm", algorithm, "--format", "jsonl"
        scan = "scan", "--iface", "wlan1", "--json", "--samples", "200", *CHANNELS
        with ExitStack() as stack:
            scanner = stack.enter_context(rig.running(*AGENT, *scan, stderr=None))
            locator = rig.running(*COLLECTOR, *locate, stdin=scanner.stdout, stderr=None)
            fixes = stack.enter_context(locator).stdout
            for point in ("window=12,0", "shelf=0,6"):
                set_signals([dbm + (-2, 2)[ap % 2] for ap, dbm in enumerate(POINTS[point])])
                wait_at(point.partition("=")[0], fixes)
