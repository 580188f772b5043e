import csv
import io
import json
import subprocess
from functools import partial
from itertools import permutations

import pyarrow.parquet
import pytest

from collector import RadioMap, algorithms
from collector.scans.table import Scans
from surveydb.jsonform import dump_scan
from surveydb.records import Point
from surveydb.site import Georeference, Site
from surveydb.survey import Survey
from tests.commands.conftest import COLLECTOR
from tests.sites import scan, small_map


def rows(result):
    return list(csv.DictReader(io.StringIO(result.stdout)))


def stored(path):
    with Survey(path) as survey:
        return list(survey.scans())


def lines(*levels):
    return b"".join(dump_scan(scan(each)) for each in levels)


def test_csv_has_a_row_for_each_scan_as_python_gives_it(collector, site):
    found = rows(collector("locate", site / "site.map", site / "test.db", "--format", "csv"))
    scans = stored(site / "test.db")
    assert list(found[0])[:8] == "x,y,floor,building,point,probability,radius,status".split(",")  # noqa: SIM905
    assert [row["scan"] for row in found] == [each.id for each in scans]
    for row, fix in zip(found, RadioMap.load(site / "site.map").locate_many(scans), strict=True):
        assert float(row["x"]) == pytest.approx(fix.x, abs=2e-3)
        assert (int(row["floor"]), row["building"], row["point"]) == (
            fix.floor,
            fix.building,
            fix.point,
        )


def test_every_format_holds_the_same_fixes(collector, site, tmp_path):
    for name in ("out.csv", "out.jsonl", "out.parquet"):
        collector("locate", site / "site.map", site / "test.db", "-o", tmp_path / name)
    records = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert pyarrow.parquet.read_table(tmp_path / "out.parquet").to_pylist() == records
    table = csv.DictReader(io.StringIO((tmp_path / "out.csv").read_text()))
    assert [float(row["y"]) for row in table] == [record["y"] for record in records]


def test_a_live_pipe_is_answered_line_by_line(site):
    command = [*COLLECTOR, "locate", site / "site.map", "-", "--format", "jsonl", "--track"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as live:
        for each in stored(site / "test.db")[:3]:
            live.stdin.write(dump_scan(each))
            assert json.loads(live.stdout.readline())["scan"] == each.id
        live.stdin.close()
    assert live.returncode == 0


def test_unknown_scans_keep_their_rows_and_names_stay_text(collector, tmp_path):
    name = "=1+1\x1b[2J [bold]"
    small_map({Point(name): {"a": -40}, Point("hall"): {"a": -80}}).save(path := tmp_path / "m")
    scans = lines({"a": -41}, {}, {"z": -50})
    found = rows(collector("locate", path, "-", "--format", "csv", input=scans))
    assert [row["status"] for row in found] == ["ok", "unknown", "unknown"]
    assert [row["x"] + row["radius"] for row in found] == [""] * 3
    assert found[0]["point"].startswith("'=1+1")
    for more in ([], ["--explain"]):
        assert "=1+1\\x1b[2J [bold]" in collector("locate", path, "-", *more, input=scans).stdout


def test_geojson_needs_a_georeference(collector, site, tmp_path):
    refused = collector(
        "locate", site / "site.map", site / "test.db", "--format", "geojson", status=1
    )
    assert (refused.stdout, "no georeference" in refused.stderr) == ("", True)
    survey = Scans.of([scan({"a": -50}, Point(None, 0, 111.13))])
    RadioMap.from_scans([survey], Site(georeference=Georeference(45, 7))).save(tmp_path / "m")
    result = collector(
        "locate", tmp_path / "m", "-", "--format", "geojson", input=lines({"a": -50}, {})
    )
    located, unknown = json.loads(result.stdout)["features"]
    assert located["geometry"]["coordinates"] == pytest.approx([7, 45.001], abs=1e-6)
    assert unknown["geometry"] is None


@pytest.mark.parametrize(
    ("algorithm", "words"),
    [
        ("wknn-sap", ["neighbours", "isolated", "clusters", "delegate"]),
        ("wsknn", ["subarea", "path"]),
    ],
)
def test_explain_shows_each_step(collector, site, algorithm, words):
    arguments = site / "site.map", site / "test.db", "-a", algorithm, "--explain", "--scan", 5
    text = collector("locate", *arguments).stdout
    assert [word for word in ["matched APs", *words] if word not in text] == []


def test_evaluate_scores_every_algorithm_and_states_its_settings(collector, site):
    arguments = "evaluate", site / "site.map", site / "test.db", "--set", "wknn.k=5"
    scores = json.loads(collector(*arguments, "--json").stdout)
    assert list(scores) == algorithms.names()
    assert (scores["wknn"]["settings"]["k"], scores["knn"]["settings"]["k"]) == (5, 4)
    assert all(score["scans"] == score["located"] == 120 for score in scores.values())
    assert scores["blend"]["mean"] < scores["nn"]["mean"]
    assert "k=5" in collector(*arguments).stdout


def test_averaging_lowers_the_error(collector, site):
    arguments = "evaluate", site / "site.map", site / "test.db", "-a", "wknn", "--json"
    single, mean = (json.loads(collector(*arguments, "--average", n).stdout) for n in (1, 4))
    assert mean["wknn"]["mean"] < single["wknn"]["mean"]


def test_a_survey_and_its_map_cross_validate_alike(collector, site):
    survey, built = (
        collector("evaluate", site / name, "-a", "wknn").stdout
        for name in ("survey.db", "site.map")
    )
    assert survey == built
    assert "Where to survey next" in survey


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("locate none.map test.db", "collector build"),
        ("locate survey.db test.db", "is a survey, not a map"),
        ("locate site.map none.csv", "none.csv"),
        ("locate site.map test.db -a best", "Choose from"),
        ("locate site.map test.db --set colour=red", "no setting colour"),
        ("locate site.map test.db -a wknn --set k=many", r"$.k"),
        ("locate site.map test.db --explain --scan 999", "no scan 999"),
        ("locate site.map test.db -o site.map", "also an input"),
        ("locate site.map test.db --format xml", "locate --help"),
        ("build none.db", "none.db"),
        ("build survey.db -o survey.db", "also an input"),
        ("build survey.db -o test.db", "is a database"),
        ("build survey.db -o nowhere/site.map", "no folder"),
        ("evaluate site.map survey.db", "cross-validate"),
        ("evaluate none.map", "collector build"),
    ],
)
def test_a_mistake_gets_one_line(collector, site, monkeypatch, line, message):
    monkeypatch.chdir(site)
    result = collector(*line.split(), status=2 if "xml" in line else 1)
    assert (result.stdout, len(result.stderr.splitlines())) == ("", 1)
    assert message in result.stderr


def test_a_setting_given_twice_is_refused_unless_one_is_for_a_named_algorithm(collector, site):
    run = partial(collector, "evaluate", site / "site.map", site / "test.db", "--json")
    assert "k twice" in run("-a", "nn", "--set", "k=1", "--set", "k=5", status=1).stderr
    for changes in permutations(["--set=nn.k=2", "--set=k=5"]):
        scores = json.loads(run("-a", "nn", "-a", "knn", *changes).stdout)
        assert [row["settings"]["k"] for row in scores.values()] == [2, 5]


def test_the_table_shows_device_and_time_once_there_are_several(collector, site):
    def header(*scans):
        result = collector("locate", site / "site.map", "-", input=b"".join(map(dump_scan, scans)))
        return [line for line in result.stdout.splitlines() if "radius" in line][-1].split()[:2]

    cart, tablet = (scan({"a": -50}, device=name, time=1.8e9) for name in ("cart", "tablet"))
    assert header(cart) == ["x", "y"]
    assert header(cart, tablet) == ["device", "time"]


def test_the_options_for_reading_have_their_own_section_of_the_help(collector):
    general, reading = collector("locate", "--help").stdout.rsplit(":\n", 1)
    assert "--units" in reading and "--units" not in general
