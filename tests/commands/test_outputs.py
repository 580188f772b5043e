"""`-o` replaces earlier results, and nothing else."""

import os
import shutil
import subprocess

import pytest

from collector import RadioMap
from surveydb.errors import UserError
from tests.commands.conftest import COLLECTOR

SCANS = "x,y,02:00:00:00:00:01,02:00:00:00:00:02\n0,0,-40,-70\n5,0,-55,-55\n10,0,-70,-40\n"


@pytest.fixture(autouse=True)
def folder(site, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(site / "site.map", tmp_path)
    shutil.copy(site / "test.db", tmp_path)
    for day in ("day1", "day2"):
        (tmp_path / day).mkdir()
        (tmp_path / day / "a.csv").write_text(SCANS)
    (tmp_path / "set").mkdir()
    (tmp_path / "set" / "trn01rss.csv").write_text("-40,-70\n-70,-40\n")
    (tmp_path / "set" / "trn01crd.csv").write_text("0,0,1\n9,0,1\n")
    (tmp_path / "headerless.txt").write_text("-64\t-56\t1\n-68\t-57\t2\n")
    (tmp_path / "kept.txt").write_text("kept")
    (tmp_path / "kept.txt").chmod(0o444)
    shutil.copy(site / "site.map", tmp_path / "other.map")
    return tmp_path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("build day1 -o day1/a.csv", "also an input"),
        ("build set -o set/trn01crd.csv", "also an input"),
        ("build set/trn01rss.csv -o set/trn01crd.csv", "also an input"),
        ("locate site.map set/trn01rss.csv -o set/trn01crd.csv", "also an input"),
        ("locate site.map day1 -o day2", "holds scans"),
        ("locate site.map day1/a.csv -o day2/a.csv", "holds scans"),
        ("build day1 -o day2/a.csv", "holds scans"),
        ("build day1 -o headerless.txt", "holds scans"),
        ("build day1 -o test.db", "is a database"),
        ("build day1 -o kept.txt", "read-only"),
        ("locate site.map day1/a.csv -o kept.txt", "read-only"),
        ("locate site.map day1/a.csv -o other.map", "is a map"),
        ("export test.db --format long -o other.map", "is a map"),
        ("export test.db -o day2/a.csv", "holds scans"),
        ("export test.db -o test.db-wal", "is a database"),
        ("export test.db --origin 40,0 -o a.csv", "--origin is for GeoJSON"),
        ("build day1 -o a.map --output b.map", "--output is given twice"),
        ("prune test.db --device a --device b", "--device is given twice"),
        ("token add pi --kind device --kind find3 --tokens t.json", "--kind is given twice"),
    ],
)
def test_an_output_that_would_destroy_something_is_refused(collector, folder, line, reason):
    before = contents(folder)
    result = collector(*line.split(), status=1)
    assert reason in result.stderr
    assert contents(folder) == before


def test_standard_input_is_an_input(folder):
    (scans := folder / "in.jsonl").write_text(line := '{"readings": []}\n')
    with scans.open() as stdin:
        command = [*COLLECTOR, "locate", "site.map", "-", "-o", "in.jsonl"]
        result = subprocess.run(command, stdin=stdin, capture_output=True, text=True)
    assert "also an input" in result.stderr
    assert scans.read_text() == line


def test_a_folder_of_results_replaces_no_file_of_another_kind(collector, folder):
    (folder / "day2" / "a.csv").write_text("scans that need options to be read")
    assert "would be lost" in collector("locate", "site.map", "day1", "-o", "day2", status=1).stderr


@pytest.mark.parametrize(
    "line",
    [
        "build day1 -o day1/day.map",
        "locate site.map day1 -o day1/fixes.csv",
        *(f"locate site.map day1 -o out --format {each}" for each in ("csv", "jsonl", "parquet")),
        "locate site.map day1 -o out --format table",
    ],
)
def test_a_command_can_be_run_again(collector, folder, line):
    collector(*line.split())
    first = contents(folder)
    collector(*line.split())
    assert contents(folder) == first


def test_a_new_output_is_private_and_a_replaced_one_keeps_its_permissions(collector, folder):
    collector("locate", "site.map", "test.db", "-o", "fixes.csv")
    assert (folder / "fixes.csv").stat().st_mode & 0o777 == 0o600
    (folder / "fixes.csv").chmod(0o640)
    collector("locate", "site.map", "test.db", "-o", "fixes.csv")
    assert (folder / "fixes.csv").stat().st_mode & 0o777 == 0o640


def test_a_program_cannot_save_a_map_over_a_survey():
    with pytest.raises(UserError, match="is a database"):
        RadioMap.load("site.map").save("test.db")


@pytest.mark.parametrize("name", ["out.csv", "out.csv.gz", "out.jsonl", "out.parquet", "out.long"])
def test_an_export_replaces_an_earlier_one(collector, folder, name):
    collector("export", "test.db", "-o", name)
    first = (folder / name).read_bytes()
    collector("export", "day1", "-o", name)
    assert (folder / name).read_bytes() != first


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_an_output_made_under_sudo_is_the_users(folder, monkeypatch):
    monkeypatch.setenv("SUDO_UID", "65534")
    RadioMap.load("site.map").save("new.map")
    assert (folder / "new.map").stat().st_uid == 65534
