"""The commands as a user types them, on captures and a simulated card."""

import gzip
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from surveydb.jsonform import parse_scan
from surveydb.survey import Survey
from tests.agent.frames import beacon, pcap
from tests.agent.simulated import steady

AGENT = [sys.executable, "-m", "agent"]
CAPTURE = pcap((100 + i / 2, beacon(dbm=-50 - i // 2)) for i in range(10))


def stored(path="survey.db"):
    with Survey(path) as survey:
        return list(survey.scans())


def points(agent):
    rows = json.loads(agent("points", "--json").stdout)
    return [tuple(row[key] for key in ("name", "x", "y", "floor", "scans")) for row in rows]


def test_a_point_takes_thirty_scans_and_says_so(agent, radio):
    result = agent("scan", "--point", "kitchen=12.5,3", "--floor", 2)
    assert "Saved 30 scans of 6 access points at kitchen, floor 2 to survey.db, 1.00 a second" in (
        result.stderr
    )
    assert result.stdout == ""
    assert points(agent) == [("kitchen", 12.5, 3, 2, 30)]
    assert "uses floors" in agent("scan", "--point", "1,1", status=1).stderr


def test_json_lines_are_stored_only_if_labelled_or_asked_to(agent, radio):
    lines = agent("scan", "--json", "--samples", 3).stdout.splitlines()
    assert [len(parse_scan(line).readings) for line in lines] == [6, 6, 6]
    assert not Path("survey.db").exists()
    lines = agent("scan", "--json", "--duration", 4, "--db", "log.db").stdout.splitlines()
    assert [parse_scan(line) for line in lines] == stored("log.db")
    agent("scan", "--json", "--samples", 2, "--point", "hall")
    assert len(stored()) == 2


def test_silence_at_a_point_is_told_on_the_spot(agent, radio):
    radio.card.air = steady([])
    assert "Nothing was heard at vault" in agent("scan", "--point", "vault").stderr
    assert len(stored()) == 30


def test_a_capture_read_twice_is_stored_once(agent):
    Path("a.pcap").write_bytes(CAPTURE)
    agent("scan", "--from", "a.pcap", "--point", "hall")
    again = agent("scan", "--from", "-", "--point", "hall", input=gzip.compress(CAPTURE))
    assert "5 of them were there already" in again.stderr
    assert [scan.readings[0].rssi for scan in stored()] == [-50, -51, -52, -53, -54]
    assert points(agent) == [("hall", None, None, None, 5)]
    for limit in ("--samples", "--duration"):
        assert agent("scan", "--from", "a.pcap", "--json", limit, 2).stdout.count("\n") == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("scan --from missing.pcap", "missing.pcap: No such file"),
        ("scan --from -", "standard input: it is empty"),
        ("scan --from a.pcap --monitor", "--from uses no card"),
        ("scan --point 1,2,3", "is not a point"),
        ("scan --floor 0", "need --point"),
        ("scan --duration nan", "--duration must be"),
        ("scan --interval nan", "--interval starts at 1"),
        ("scan --interval 5 --point hall", "not for a point"),
        ("scan --channels 1,15", "15 is no channel"),
        ("scan --walk 1,2", "A path has two points"),
        ("survey", "either a file of points or --grid"),
        ("survey --grid big", "no grid size"),
        ("survey --grid 9000x9000", "over the limit"),
        ("points", "there is no survey"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_no_file(agent, arguments, cause):
    message = agent(*arguments.split(), status=None).stderr
    assert cause in message
    assert message.count("\n") == 1
    assert not list(Path().iterdir())


def test_off_linux_captures_still_work(agent, monkeypatch):
    agent("scan", "--help")
    monkeypatch.setattr(sys, "platform", "darwin")
    for command in ("scan", "doctor"):
        assert "needs Linux" in agent(command, status=1).stderr
    assert agent("scan", "--from", "-", "--json", input=CAPTURE).stdout.count("\n") == 5


def test_points_are_moved_renamed_and_dropped_without_touching_scans(agent, radio):
    for point, floor in (("kitchen", 1), ("-3,2", 1), ("-3,2", 2)):
        agent("scan", "--point", point, "--floor", floor, "--samples", 2)
    assert "Add its floor" in agent("points", "drop", "-3,2", status=1).stderr
    agent("points", "move", "kitchen", "-1.5,4", "--to-floor", 0)
    agent("points", "rename", "-3,2", "hall", "--floor", 1)
    agent("points", "--db", "survey.db", "drop", "-3,2", "--floor", 2)
    assert agent("points").stdout.splitlines() == [
        "name        x  y  floor  visits  scans",
        "kitchen  -1.5  4      0       1      2",
        "hall       -3  2      1       1      2",
    ]
    assert [scan.point is None for scan in stored()] == [False] * 4 + [True] * 2
    clash = agent("points", "move", "hall", "kitchen=0,0", "--to-floor", 0, status=1)
    assert "already" in clash.stderr


def test_names_reach_the_terminal_harmlessly(agent, radio):
    shown = agent("scan", "--point", "a\x1b[2Jb", "--samples", 1).output + agent("points").output
    assert "\x1b" not in shown
    assert shown.count(r"a\x1b[2Jb") == 3


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="only root can give files away")
def test_under_sudo_the_survey_belongs_to_the_user(agent, monkeypatch):
    monkeypatch.setenv("SUDO_UID", "1234")
    monkeypatch.setenv("SUDO_GID", "4321")
    agent("scan", "--from", "-", input=CAPTURE)
    assert [(path.stat().st_uid, path.stat().st_gid) for path in Path().iterdir()] == [(1234, 4321)]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_what_was_reported_survives_the_end_of_the_process(tmp_path, number):
    command = [*AGENT, "scan", "--from", "-", "--json", "--db", tmp_path / "survey.db"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, **pipes) as process:
        process.stdin.write(CAPTURE)
        process.stdin.flush()
        reported = parse_scan(process.stdout.readline())
        process.send_signal(number)
        assert process.wait() == (-number if number == signal.SIGKILL else 0)
    assert stored(tmp_path / "survey.db")[0] == reported


def test_a_signal_that_does_not_interrupt_a_read_still_ends_the_run():
    """That is the fate of one which arrives in the instant before the read begins."""
    program = """
import os, signal, threading
from agent.cli._session import signals_as_ctrl_c
with signals_as_ctrl_c():
    signal.siginterrupt(signal.SIGTERM, False)
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGTERM)).start()
    os.read(os.pipe()[0], 1)
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=30)
    assert b"KeyboardInterrupt" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "unused"),
    [
        ("--help", {"sqlite3", "msgspec"}),
        ("scan --from -", set()),
    ],
)
def test_the_process_stays_light(tmp_path, arguments, unused):
    program = (
        "import sys; from agent.cli import main; main(standalone_mode=False); print(*sys.modules)"
    )
    command = [sys.executable, "-c", program, *arguments.split()]
    result = subprocess.run(command, input=CAPTURE, cwd=tmp_path, capture_output=True, check=True)
    loaded = set(result.stdout.decode().splitlines()[-1].split())
    assert "agent.cli" in loaded
    assert not loaded & {"numpy", "pandas", "scipy", "scapy", "requests", "collector", *unused}
