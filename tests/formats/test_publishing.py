"""What an export leaks, loses or costs under default settings."""

import csv
import io
import json
from pathlib import Path

import pytest

from collector.exports import tables
from collector.exports.survey import export
from surveydb.errors import UserError
from surveydb.jsonform import dump_scan
from surveydb.records import Point, Reading, Scan, Waypoint
from surveydb.survey import Survey
from tests.formats.helpers import A, B, essence, scans_of

NOON = 1_800_000_000.25
PHONE, SHY = "02:00:00:00:01:01", "02:00:00:00:02:01"


def save(scans, name="s.db"):
    with Survey(name, "create") as survey:
        survey.add(scans)
    return name


@pytest.fixture
def survey(in_scratch_folder):
    """Two scans in a hall, and one of a tracked phone."""
    office = Reading(A, -60, ssid="Acme")
    passing = [Reading(PHONE, -50, ssid="Ann's iPhone"), Reading(SHY, -70, ssid="Bob_nomap")]
    hall = {"device": "pi-7", "point": Point("hall", 1, 2)}
    return save(
        [
            Scan([office, *passing], time=NOON, **hall),
            Scan([office], time=NOON + 1, **hall),
            Scan([office, Reading(B, -71)], device="ann", time=NOON + 60),
        ]
    )


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.mark.parametrize("more", [[], ["--anonymize"]])
@pytest.mark.parametrize("key", ["", " ", "1", "secret", "a" * 40, "12" * 20])
def test_an_empty_or_weak_key_writes_nothing(run, survey, key, more):
    result = run("export", survey, "--key", key, *more, status=1)
    assert (result.stdout, "at least 16" in result.stderr) == ("", True)


@pytest.mark.parametrize("key", ["", None, "1"])
def test_nor_does_it_from_python(survey, key):
    with pytest.raises(UserError, match="at least 16"):
        export(survey, io.BytesIO(), "long", anonymize=key)


def test_an_emptied_key_file_is_not_replaced_by_a_key_for_one_run(run, survey):
    run("export", survey, "--anonymize")
    Path(".settings/anonymize.key").write_text("")
    assert (
        "anonymize.key holds no strong key" in run("export", survey, "--anonymize", status=1).stderr
    )


@pytest.mark.parametrize("format", ["wide", "long", "jsonl", "parquet"])
def test_people_and_dates_are_not_published(run, survey, format):
    said = run("export", survey, "--anonymize", "--format", format, "-o", "out").stderr
    first, second = scans_of("out")
    assert [(scan.point, len(scan.readings)) for scan in (first, second)] == [
        (Point("hall", 1, 2), 1)
    ] * 2
    assert 30 <= (NOON - first.time) / 86_400 <= 395
    assert second.time - first.time == 1
    assert "scans with no place (see --keep): 1." in said
    assert "_nomap networks: 2." in said
    assert Path("out").stat().st_mode & 0o077 == 0


def test_what_is_asked_for_is_kept(run, survey):
    keep = [word for what in ("unlabelled", "times", "hotspots") for word in ("--keep", what)]
    scans = lines(run("export", survey, "--anonymize", "--format", "jsonl", *keep))
    assert [(scan["time"] - NOON, len(scan["readings"])) for scan in scans] == [
        (0, 2),
        (1, 1),
        (60, 2),
    ]


def test_a_log_with_no_places_is_refused_rather_than_emptied(run):
    save([Scan([Reading(A, -60)], time=NOON)])
    assert (
        "--keep unlabelled" in run("export", "s.db", "--anonymize", "-o", "a.csv", status=1).stderr
    )
    assert not Path("a.csv").exists()


def test_a_walk_timed_by_dates_is_shifted_as_a_whole(run):
    way = Waypoint(NOON, 0, 0), Waypoint(NOON + 10, 10, 0)
    scan = Scan([Reading(A, -60)], "1", "pi", NOON + 4, "b", NOON + 4, visit="v", waypoints=way)
    Path("walk.jsonl").write_bytes(dump_scan(scan))
    run("export", "walk.jsonl", "--anonymize", "-o", "out.jsonl")
    assert "18000000" not in Path("out.jsonl").read_text()
    run("import", "out.jsonl")
    assert scans_of("survey.db")[0].point.x == 4


def test_every_field_of_a_scan_has_been_judged_fit_to_publish():
    disguised = {"id", "device", "time", "boot", "monotonic", "visit", "waypoints", "bssid", "ssid"}
    harmless = {"readings", "frequencies", "point", "odometry", "rssi", "frequency", "age"}
    harmless |= {"kind", "range"}
    assert {*Scan.__struct_fields__, *Reading.__struct_fields__} <= disguised | harmless


def test_passing_phones_do_not_make_the_default_table_quadratic(run, monkeypatch):
    monkeypatch.setattr(tables, "HARMLESS_CELLS", 1000)
    scans = [
        Scan([Reading(A, -60), Reading(f"phone{at}", -70)], device="pi", time=NOON + at)
        for at in range(2000)
    ]
    assert "a row for each reading" in run("export", save(scans), "-o", "log.csv").stderr
    assert Path("log.csv").stat().st_size < 200 * 4000
    assert essence(scans_of("log.csv")) == essence(scans)
    for arguments in (["s.db", "--format", "wide"], [save(scans[:500], "few.db")]):
        assert next(csv.reader(io.StringIO(run("export", *arguments).stdout)))[0] == "x"


def test_what_a_conversion_skips_is_said(run):
    Path("days").mkdir()
    Path("days/1.csv").write_text(f"x,y,{A}\n1,2,-60\n")
    Path("days/2.csv").write_text("")
    assert "days/2.csv: skipped, as it is empty" in run("export", "days").stderr


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("--local", "--local goes with --format geojson"),
        ("--keep times", "--keep goes with --anonymize"),
        ("-o out.csv.zip", "there is no format zip"),
        ("-o raw.csv --format geojson --local", "holds scans"),
        ("-o locked.csv", "read-only"),
    ],
)
def test_a_mistake_is_refused(run, survey, line, says):
    for name in ("raw.csv", "locked.csv"):
        Path(name).write_text(f"x,y,{A}\n1,2,-60\n")
    Path("locked.csv").chmod(0o444)
    assert says in run("export", survey, *line.split(), status=1).stderr
