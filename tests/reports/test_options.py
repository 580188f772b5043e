"""An option does what it says or is refused, and no output destroys anything."""

import shutil
from functools import partial

import pytest

from collector import RadioMap, UserError
from collector.cli import main
from collector.reports import Study, report_html, write_report
from surveydb.records import Point, Reading, Scan
from surveydb.survey import Survey
from tests.running import invoke


@pytest.fixture
def run(files, tmp_path, monkeypatch):
    for name in ("site.map", "test.db"):
        shutil.copy(files / name, tmp_path)
    shutil.copy(files / "site.map", tmp_path / "map.html")
    (tmp_path / "locked.png").touch(0o444)
    monkeypatch.chdir(tmp_path)
    return partial(invoke, main)


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("info site.map --units ft", "Leave out the options"),
        ("report site.map --floor 1", "Leave out the options"),
        ("report site.map -o report.pdf", "End it in .html"),
        ("report site.map -o map.html", "is a map"),
        ("report site.map -a blend --preset paper", "no published settings"),
        ("plot coverage site.map -o locked.png", "read-only"),
        ("plot coverage site.map -a wknn", "locates no scan"),
        ("plot errors site.map test.db -a wknn -a nn", "errors shows wknn alone"),
        ("plot errors site.map test.db --set wknn.k=3", "no setting wknn.k"),
        ("plot errors site.map test.db --preset paper", "no published settings"),
        ("plot similarity site.map -o a.svg --dpi 50", "has no pixels"),
    ],
)
def test_a_mistake_is_refused_and_changes_no_file(run, tmp_path, line, says):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert says in run(*line.split(), status=1).stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_choice_that_counts_is_taken_and_the_figure_is_private(run, tmp_path):
    run("plot", "errors", "site.map", "test.db", "-a", "wknn", "--set", "k=3", "--dpi", 40)
    assert (tmp_path / "errors.png").stat().st_mode & 0o077 == 0
    assert "test.db plays no part" in run("plot", "similarity", "site.map", "test.db").stderr


def test_the_demo_adds_nothing_to_a_real_survey(run):
    with Survey("demo-survey.db", "create") as survey:
        survey.add([Scan([Reading("ap", -50)], device="pi", point=Point("hall"))])
    assert "not the demo's own" in run("demo", "--out", ".", status=1).stderr
    with Survey("demo-survey.db") as survey:
        assert len(survey) == 1


def test_python_does_not_write_a_report_over_a_map_either(run, office_map):
    with pytest.raises(UserError, match="is a map"):
        write_report(office_map, "site.map")


def test_a_report_names_no_phone(building):
    scans = building.survey(building.grid(3.0), 3)
    scans.ssids[0] = "Ann's iPhone"
    scans.rssi[scans.ap == 0] = -40  # It is in the surveyor's pocket.
    page = report_html(Study(RadioMap.from_scans([scans], prepare=()), settings={"wknn": {}}))
    assert "Left out 1 AP" in page
    assert "iPhone" not in page
    assert scans.aps[0] not in page
