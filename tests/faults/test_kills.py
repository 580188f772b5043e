"""`kill -9` at seeded random moments. KILLS sets how many for each command."""

import json
import os
import random
import shutil
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress

import pytest

from collector import RadioMap
from surveydb.survey import Survey
from tests.agent.frames import beacon, pcap
from tests.commands.conftest import COLLECTOR

KILLS = int(os.environ.get("KILLS", "2"))

pytestmark = pytest.mark.timeout(600 + 30 * KILLS)


def killed_runs(command, reset=lambda: None):
    """Yield after each of KILLS runs that a kill really ended. Most fall late, near the writing."""
    reset()
    started = time.monotonic()
    subprocess.run(command, check=True, capture_output=True)
    whole, moments, kills = time.monotonic() - started, random.Random(1), 0
    while kills < KILLS:
        reset()
        try:
            subprocess.run(command, timeout=whole * moments.random() ** 0.3, capture_output=True)
            whole *= 0.95
        except subprocess.TimeoutExpired:  # The time-out is a SIGKILL.
            kills += 1
            yield


def ids(path):
    with Survey(path) as survey:
        stored = {scan.id: len(scan.readings) for scan in survey.scans()}
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    return stored


def test_scan(tmp_path):
    path, moments, reported = tmp_path / "survey.db", random.Random(1), set()
    command = [sys.executable, "-m", "agent", "scan", "--from", "-", "--json", "--db", path]
    beacons = [beacon(f"02:00:00:00:00:{at:02x}") for at in range(5)]

    def feed(pipe, start):
        with suppress(OSError), pipe:
            pipe.write(pcap([]))
            for second in range(start, start + 100_000):
                pipe.write(pcap((second, frame) for frame in beacons)[24:])
                time.sleep(0.001)

    for run in range(KILLS):
        agent = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        threading.Thread(target=feed, args=(agent.stdin, 10**9 + run * 10**5)).start()
        with agent.stdout:
            first = agent.stdout.readline()
            threading.Timer(moments.uniform(0, 0.3), agent.kill).start()
            *whole, _ = (first + agent.stdout.read()).split(b"\n")
        assert agent.wait() == -9
        reported |= {json.loads(line)["id"] for line in whole}
        stored = ids(path)
        assert reported <= stored.keys()
        assert set(stored.values()) == {5}


def test_import(site, tmp_path):
    path = tmp_path / "survey.db"
    before = ids(site / "test.db")
    after = before | ids(site / "survey.db")

    def reset():
        for stale in tmp_path.iterdir():
            stale.unlink()
        shutil.copy(site / "test.db", path)

    for _ in killed_runs([*COLLECTOR, "import", site / "survey.db", "--db", path], reset):
        assert ids(path) in (before, after)


@pytest.mark.parametrize("verb", ["build", "refresh"])
def test_the_old_map_stays_whole(site, tmp_path, verb):
    path = shutil.copy(site / "site.map", tmp_path / "out.map")
    inputs = [site / "site.map"] * (verb == "refresh") + [site / "survey.db"]
    for _ in killed_runs([*COLLECTOR, verb, *inputs, "-o", path]):
        radio_map = RadioMap.load(path)
        assert radio_map.locate({radio_map.fingerprints.aps.ids[0]: -50}).x is not None
