"""An option does what it says or is refused, and no scan gets a place by mistake."""

from pathlib import Path

import pytest

from agent.radios import base
from surveydb.survey import Survey
from tests.agent.frames import beacon, pcap
from tests.agent.test_guided import walk

FILES = {
    "a.pcap": pcap([(1, beacon())]),
    "points.csv": b"x,y,floor\n0,0,1\n2,0,2\n",
    "site.map": (Path(__file__).parents[1] / "released/format-1/site.map").read_bytes(),
}


@pytest.mark.parametrize(
    ("words", "says"),
    [
        (["scan", "--disconnect"], "--disconnect goes with --monitor"),
        (["survey", "--grid", "2x2", "--disconnect"], "--disconnect goes with --monitor"),
        (["survey", "points.csv", "--step", "1"], "--step goes with --grid"),
        (["survey", "points.csv", "--floor", "2"], "gives each point its own floor"),
        (["scan", "--walk", "points.csv", "--floor", "3"], "gives each point its own floor"),
        (["scan", "--from", ""], "is empty"),
        (["scan", "--from", "a.pcap", "--json", "--upload", ""], "is empty"),
        (["scan", "--from", "a.pcap", "--db", "a.pcap"], "not a"),
        (["scan", "--from", "a.pcap", "--db", "site.map"], "site.map"),
        (["scan", "--from", "a.pcap", "--db", "points.csv"], "not a"),
    ],
)
def test_a_mistake_is_refused_and_changes_no_file(agent, words, says):
    for name, content in FILES.items():
        Path(name).write_bytes(content)
    assert says in agent(*words, status=None).stderr
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == FILES


def test_a_floor_that_fills_gaps_or_agrees_is_taken(agent, radio):
    for rows in ("0,0,1\n2,0,\n", "0,0,2\n2,0,2\n"):
        Path("points.csv").write_text(f"x,y,floor\n{rows}")
        assert (
            "Go to 2,0, floor 2" in agent("survey", "points.csv", "--floor", 2, input="s\n").stderr
        )


def suspend_after(seconds, radio, monkeypatch):
    moment = radio.clock.now() + seconds
    monkeypatch.setattr(base, "_asleep_s", lambda: 600.0 * (radio.clock.now() > moment))


def test_after_a_suspend_no_scan_is_filed_under_the_point(agent, radio, monkeypatch):
    list(radio.scans(3))
    suspend_after(5, radio, monkeypatch)
    assert "was suspended" in agent("scan", "--point", "hall", status=1).stderr
    with Survey("survey.db") as survey:
        assert len(survey) == 5


def test_an_unlabelled_log_goes_on_after_a_suspend(radio, monkeypatch):
    suspend_after(8, radio, monkeypatch)
    assert len(list(radio.scans(20))) == 20


def test_a_suspend_ends_a_walk_at_its_last_waypoint(radio, tmp_path, monkeypatch):
    list(radio.scans(3))
    suspend_after(12, radio, monkeypatch)
    xs, messages = walk(radio, tmp_path, "0,0 4,0 50,0", {1: "", 5: "", 12: ""})
    assert max(x for x in xs if x is not None) <= 4
    assert any("suspended" in message for message in messages)
