"""An import beside other programs; listing and undoing it; the ids of several files."""

import json
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from collector.formats.importing import import_files
from surveydb import connection
from surveydb.batch import Batch
from surveydb.errors import UserError
from surveydb.imports import importing, list_imports, undo_import
from surveydb.motion import Samples
from surveydb.records import Odometry, Point, Reading, Scan, Waypoint
from surveydb.sending import Cursor, read_on
from surveydb.site import Georeference, Plan, Site
from surveydb.survey import Survey
from tests.formats.helpers import scans_of
from tests.server.helpers import eventually

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


def scan(id, point=None, **fields):
    return Scan([Reading("ap", -60)], id, point=point, **fields)


def line(**fields):
    return json.dumps({"readings": [{"bssid": "ap", "rssi": -60}]} | fields) + "\n"


def everything():
    tables = "points", "visits", "waypoints", "scans", "aps", "readings", "plans", "ap_positions"
    with closing(sqlite3.connect("survey.db")) as db:
        names = *tables, "georeference", "samples", "imports"
        return {name: db.execute(f"SELECT * FROM {name}").fetchall() for name in names}


@pytest.fixture
def survey(in_scratch_folder):
    with Survey("survey.db", "create") as opened:
        yield opened


@pytest.mark.parametrize("devices", [("a", "b"), (None, None), ("a", "a")])
def test_two_files_may_use_the_same_ids(devices):
    for name, device, x in zip("ab", devices, (0, 100), strict=True):
        marks = [{"monotonic": 0, "x": x, "y": 0}, {"monotonic": 2 + x, "x": x + 2 + x, "y": 0}]
        Path(name).write_text(
            line(id="1", device=device, visit="v1", point={"name": name})
            + line(id="2", device=device, visit="w", time=1 + x / 100, waypoints=marks)
        )
        assert import_files(name, "s.db").new == 2
    assert import_files(["a", "b"], "s.db").new == 0
    assert [(each.id, each.point.label) for each in scans_of("s.db")] == [
        *[("1", "a"), ("2", "1,0")],
        *[("1", "b"), ("2", "102,0")],
    ]


def test_others_write_meanwhile_and_readers_see_all_or_nothing(survey, monkeypatch):
    monkeypatch.setattr(connection, "LOCK_TIMEOUT_S", 0.05)
    survey.add([scan("early")])
    with Survey("survey.db", "write") as other:
        with importing(survey, ["a"]) as job:
            job.add(
                Batch.of([scan("1", Point("hall", floor=1)), scan("early", Point("hall", floor=1))])
            )
            job.sites.append(Site(georeference=Georeference(1, 2)))
            assert other.add([scan("live", Point("yard"))]) == [True]
            job.add(Batch.of([scan("2")]))
            assert [(s.id, s.point) for s in other.scans()] == [
                ("early", None),
                ("live", Point("yard")),
            ]
            assert [each.point.name for each in other.places.points()] == ["yard"]
            assert other.file.value("SELECT count(*) FROM flat_readings") == len(other) == 2
            assert other.site() == Site()
            assert next(begun := other.batches(size=1)).heads[0].id == "early"
            cursor = Cursor()
            cursor.scan = read_on(other, cursor, 10)[1]
        assert [head.id for batch in begun for head in batch.heads] == ["live"]
        assert [s.point and s.point.name for s in other.scans()] == ["hall", "hall", "yard", None]
        assert {"1", "2"} <= {head.id for head in read_on(other, cursor, 10)[0].heads}


def test_a_scan_that_another_writer_sent_outlives_a_failed_import(survey):
    with pytest.raises(KeyboardInterrupt), importing(survey, ["a"]) as job:
        job.add(Batch.of([scan("1", Point("hall")), scan("2")]))
        assert survey.add([scan("1", Point("hall"))]) == [True]
        raise KeyboardInterrupt
    assert [(each.id, each.point) for each in survey.scans()] == [("1", Point("hall"))]
    assert len(everything()["scans"]) == 1 and not list_imports(survey)


def test_of_two_imports_of_the_same_scans_one_is_whole(survey):
    with pytest.raises(UserError, match="same scans"), importing(survey, ["a"]) as first:
        first.add(Batch.of([scan("1"), scan("2")]))
        with importing(survey, ["b"]) as second:
            assert second.add(Batch.of([scan("2"), scan("3")])) == 2
    assert [each.id for each in survey.scans()] == ["2", "3"]
    assert len(everything()["scans"]) == 2


def test_undoing_brings_back_all_that_was_there(survey):
    survey.add([scan("bare"), scan("w", visit="walk", monotonic=1.0)])
    survey.places.add_waypoints("walk", None, [Waypoint(0, 0, 0)])
    survey.add_site(Site([Plan(None, None, 0, 0, 1, 1)], [], {"ap": Point(None, 1, 1)}))
    before = everything()
    with importing(survey, ["a"]) as job:
        walked = Scan([Reading("new", -70)], visit="walk", waypoints=(Waypoint(5, 5, 5),))
        job.add(Batch.of([scan("bare", Point("hall")), scan("1", Point("hall")), walked]))
        job.add_samples(Samples(None, None, "pressure", bytes(8), bytes(4)))
        places = {"ap": Point(None, 9, 9), "new": Point(None, 2, 2)}
        job.sites.append(Site([Plan(None, None, 0, 0, 7, 7)], [], places, Georeference(1, 2)))
    assert all(rows != before[name] for name, rows in everything().items())
    assert undo_import(survey, job.number) == 2
    assert everything() == before


def test_undoing_keeps_a_scan_that_its_device_has_sent_since(survey):
    scans = [scan(name, Point("hall"), visit="v") for name in "12"]
    with importing(survey, ["a"]) as job:
        job.add(Batch.of(scans))
    assert survey.add(scans[:1]) == [False]
    assert undo_import(survey, job.number) == 1
    assert [(each.id, each.point) for each in survey.scans()] == [("1", Point("hall"))]


def test_undoing_keeps_what_came_later(survey):
    with importing(survey, ["a"]) as job:
        job.add(Batch.of([scan("1", Point("hall"), visit="v")]))
        job.sites.append(Site([Plan(None, None, 0, 0, 7, 7)]))
    survey.add([scan("2", Point("hall"), visit="v")])
    survey.add_site(site := Site([Plan(None, None, 0, 0, 8, 8)]))
    undo_import(survey, job.number)
    assert [(each.id, each.point) for each in survey.scans()] == [("2", Point("hall"))]
    assert survey.site() == site


def test_a_try_in_the_wrong_unit_can_be_listed_and_undone(run):
    Path("a.csv").write_text("x,y,AP1\n10,0,-60\n")
    run("import", "a.csv")
    assert "--undo 1" in run("import", "a.csv", "--units", "ft").stdout
    run("import", "a.csv")
    listed = run("import", "--list").stdout.splitlines()
    assert [row.split()[:1] + row.split()[3:] for row in listed] == [
        ["1", "1", "scan", "a.csv"],
        ["2", "1", "scan", "a.csv"],
    ]
    assert "removed 1 scan" in run("import", "--undo", 1).stdout
    assert [each.point.x for each in scans_of("survey.db")] == [pytest.approx(3.048)]
    assert "no import 1" in run("import", "--undo", 1, status=1).stderr
    run("import", "--undo", 2, "--dry-run", status=2)
    before = Path("survey.db").read_bytes()
    assert "Would add 1" in run("import", "a.csv", "--dry-run").stdout
    assert Path("survey.db").read_bytes() == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_open_pipe_holds_nobody_up(survey, number, monkeypatch):
    monkeypatch.setattr(connection, "LOCK_TIMEOUT_S", 5)
    command = [sys.executable, "-m", "collector", "import", "-"]
    interruptible = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0, **interruptible) as piped:
        piped.stdin.write(line(id="1").encode())
        eventually(lambda: everything()["scans"])
        with Survey("survey.db", "write") as other:
            other.add([scan("live")])
        assert len(survey) == 1
        piped.stdin.write((line(id="2") + line(id="3")[:20]).encode())
        piped.send_signal(number)
        piped.wait()
    if number == signal.SIGKILL:
        assert len(survey) == 1 and not list_imports(survey)[0].finished
        Path("again").write_text(line(id="1") + line(id="2"))
        assert import_files("again", "survey.db").new == 2
    assert sorted(each.id for each in survey.scans()) == ["1", "2", "live"]
    assert [each.finished for each in list_imports(survey)] == [True]


def test_motion_is_stored_once_and_follows_a_merge(survey):
    felt = Samples("pi", None, "gyroscope", np.arange(2.0).tobytes(), np.ones(6, "<f4").tobytes())
    with importing(survey, ["a"]) as job:
        job.add(Batch.of([scan("1", device="pi", time=1, odometry=Odometry(3.2, -0.4))]))
        job.add_samples(felt)
    for _ in range(2):
        import_files("survey.db", "merged.db")
    with Survey("merged.db") as merged:
        assert list(merged.samples()) == [felt]
        assert [each.odometry for each in merged.scans()] == [Odometry(3.2, -0.4)]


@pytest.mark.parametrize("name", ["-", "a.jsonl"])
def test_bad_lines_of_json_can_be_skipped(run, name):
    Path("a.jsonl").write_text(text := line(id="1") + "oops\n" + line(id="2"))
    assert "line 2" in run("import", name, input=text, status=1).stderr
    assert "Added 2" in run("import", name, "--skip-bad-lines", input=text).stdout
