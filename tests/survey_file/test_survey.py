import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from surveydb import connection
from surveydb.batch import Batch
from surveydb.errors import UserError
from surveydb.imports import importing, list_imports, undo_import
from surveydb.records import Point, Reading, Scan, Waypoint
from surveydb.site import Georeference, Plan, Room, Site
from surveydb.survey import Survey

HALL = Point("hall", 1, 2, 0)


def scan(id=None, point=None, **fields):
    return Scan([Reading("02:00:00:00:00:01", -60)], id, point=point, **fields)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a ?#% survey.db"


@pytest.fixture
def survey(path):
    with Survey(path, "create") as opened:
        yield opened


readings = st.lists(
    st.builds(
        Reading,
        st.sampled_from("abcdef"),
        st.integers(-1000, -10).map(lambda tenths: tenths / 10),
        st.none() | st.sampled_from([2412, 5180]),
        st.none() | st.sampled_from([0.0, 0.125]),
    ),
    unique_by=lambda reading: reading.bssid,
)
scans = st.builds(
    Scan,
    readings,
    device=st.none() | st.text(min_size=1, max_size=5),
    time=st.none() | st.floats(0, 2e9),
    frequencies=st.sampled_from([None, (), (2412, 5180)]),
    point=st.sampled_from([None, HALL, Point("yard", floor=0)]),
)


@given(st.lists(scans, max_size=40), st.integers(1, 7))
def test_what_goes_in_comes_out_once(tmp_path_factory, given_scans, size):
    def essence(s):
        return s.id, s.device, s.time, s.frequencies, s.point, sorted(s.readings, key=repr)

    with Survey(tmp_path_factory.mktemp("survey") / "s.db", "create") as survey:
        half = len(given_scans) // 2
        assert all(survey.add(given_scans[:half]))
        assert survey.add(given_scans * 2).count(True) == len(given_scans) - half
        stored = [each for batch in survey.batches(size=size) for each in batch]
        assert list(map(essence, stored)) == list(map(essence, given_scans))


def test_two_devices_may_share_a_timestamp(survey):
    assert survey.add([scan(device="a", time=1), scan(device="b", time=1)]) == [True, True]


def test_consecutive_scans_at_a_point_are_one_visit(survey):
    yard = Point("yard", floor=0)
    survey.add([scan(point=point) for point in (HALL, HALL, yard, HALL)])
    assert [row[1:] for row in survey.places.points()] == [(HALL, 2, 3), (yard, 1, 1)]


def test_edits_outlast_a_second_import(survey):
    table = [scan("1", HALL), scan("2", Point("yard", floor=0))]
    survey.add(table)
    moved = Point("lobby", 5, 5, 0)
    survey.places.update_point(survey.places.find(Point("hall")), moved)
    survey.places.drop_point(yard := survey.places.find(Point("yard")))
    assert survey.add(table) == [False, False]
    assert [each.point for each in survey.scans()] == [moved, None]
    assert [each.id for each in survey.scans() if each.visit] == ["1"]
    survey.places.drop_point(yard, False)
    assert [each.id for each in survey.scans() if each.visit] == ["1", "2"]


def test_a_label_that_arrives_later_is_kept(survey):
    survey.add([scan("1")])
    survey.add([scan("1", HALL)])
    assert [each.point for each in survey.scans()] == [HALL]


def test_a_walk_holds_when_the_wall_clock_jumps(survey, tmp_path):
    survey.add([scan(visit="walk", monotonic=at, time=at * -1e6) for at in (1, 3, 9)])
    survey.places.add_waypoints("walk", None, [Waypoint(0, 0, 0), Waypoint(4, 8, 0)])
    expected = [Point(None, 2, 0), Point(None, 6, 0), None]
    assert [each.point for each in survey.scans()] == expected
    with Survey(tmp_path / "copy.db", "create") as copy:
        copy.add(survey.scans())
        assert [each.point for each in copy.scans()] == expected


def test_once_there_are_floors_a_new_point_needs_one(survey):
    survey.add([scan(point=HALL)])
    assert survey.places.resolve(Point("hall")) == HALL
    for point in (Point("attic"), Point(None, 1, 2)):
        with pytest.raises(UserError, match="uses floors"):
            survey.places.resolve(point)
    with pytest.raises(UserError, match="uses floors"):
        survey.add([scan("kept only if all are", HALL), scan(point=Point("attic"))])
    assert len(survey) == 1


def test_a_name_cannot_quietly_move(survey):
    survey.add([scan(point=HALL)])
    with pytest.raises(UserError, match="other coordinates"):
        survey.places.resolve(Point("hall", 9, 9, 0))


def test_site_round_trip(survey):
    site = Site(
        [Plan(1, None, 0, 0, 40, 20, "image/png", b"\x89PNG")],
        [Room("hall", 1, None, ((0, 0), (1, 0), (0, 1)))],
        {"AP1": Point(None, 1, 2, 1)},
        Georeference(45, 7),
    )
    survey.add_site(site)
    survey.add_site(site)
    assert survey.site() == site


def test_the_flat_view_is_plain_sql(survey, path):
    survey.add([scan(point=HALL)])
    with closing(sqlite3.connect(path)) as db:
        rows = db.execute("SELECT point, x, bssid, rssi FROM flat_readings").fetchall()
    assert rows == [("hall", 1, "02:00:00:00:00:01", -60)]


def test_processes_create_and_write_one_file_at_once(path):
    writer = """import sys
from surveydb.records import *
from surveydb.survey import Survey
with Survey(sys.argv[1], "create") as survey:
    for at in range(25):
        survey.add([Scan([Reading(f"ap{at}", -50)], point=Point("hall"), visit=sys.argv[2])])
        assert all(len(scan.readings) == 1 for scan in survey.scans())
"""
    writers = [subprocess.Popen([sys.executable, "-c", writer, path, name]) for name in "abcd"]
    assert [process.wait() for process in writers] == [0] * 4
    with Survey(path) as survey:
        assert [row[1:] for row in survey.places.points()] == [(Point("hall"), 4, 100)]


def test_one_file_is_complete_once_the_writer_stops(path, tmp_path):
    writer = Survey(path, "create")
    with Survey(path):  # Another program still has it open.
        writer.add([scan()])
        writer.close()
        shutil.copy(path, tmp_path / "copy.db")
    with Survey(tmp_path / "copy.db") as copy:
        assert len(copy) == 1


def execute(path, sql):
    with closing(sqlite3.connect(path)) as db:
        db.execute(sql)


def overwrite_a_page(path):
    with path.open("r+b") as file:
        file.seek(-4096, 2)
        file.write(b"\xff" * 4096)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_text("x,y\n" * 100), "not a wifiloc survey"),
        (lambda path: execute(path, "PRAGMA application_id = 0"), "not a wifiloc survey"),
        (lambda path: execute(path, "PRAGMA user_version = 99"), "newer.*Upgrade"),
        (lambda path: path.write_bytes(path.read_bytes()[:20_000]), "damaged"),
        (overwrite_a_page, "damaged"),
    ],
)
def test_a_file_that_we_cannot_use_is_left_untouched(path, spoil, message):
    with Survey(path, "create") as survey:
        survey.add([scan() for _ in range(500)])
    spoil(path)
    before = path.read_bytes()
    with pytest.raises(UserError, match=message):
        Survey(path, "create")
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_a_locked_file_says_so(survey, path, monkeypatch):
    monkeypatch.setattr(connection, "LOCK_TIMEOUT_S", 0.05)
    with Survey(path, "write") as other, survey.file.transaction():
        with pytest.raises(UserError, match="locked by another program"):
            other.add([scan()])
        assert len(other) == 0


def test_a_missing_survey_names_the_next_step(path):
    with pytest.raises(UserError, match="agent scan --point"):
        Survey(path)
    assert not path.exists()


operations = st.lists(
    st.tuples(
        st.sampled_from(["add", "import", "fail", "undo"]),
        st.lists(st.tuples(st.sampled_from("12"), st.sampled_from("ab")), max_size=3),
    ),
    max_size=8,
)


@given(operations)
def test_imports_and_undos_agree_with_a_simple_model(tmp_path_factory, steps):
    owners = {}  # For each (id, device), the import that added it, or None.
    with Survey(tmp_path_factory.mktemp("model") / "s.db", "create") as survey:
        for verb, names in steps:
            given_scans = [
                scan(id, Point(device), device=device, visit="v") for id, device in names
            ]
            if verb == "add":
                survey.add(given_scans)
                owners = dict.fromkeys(names) | owners
            elif verb == "undo":
                for record in list_imports(survey)[:1]:
                    undo_import(survey, record.number)
                    owners = {name: by for name, by in owners.items() if by != record.number}
            else:
                with suppress(KeyboardInterrupt), importing(survey, []) as job:
                    job.add(Batch.of(given_scans))
                    if verb == "fail":
                        raise KeyboardInterrupt
                    owners = dict.fromkeys(names, job.number) | owners
            stored = sorted((each.id, each.point.name) for each in survey.scans())
            assert stored == sorted(owners)
            assert {row.point.name for row in survey.places.points()} == {d for _, d in owners}
