import io
import subprocess
import sys
import zipfile

import numpy as np
import pytest

from collector import RadioMap, UserError
from collector.files import replacing
from collector.outputs import check_output
from collector.scans.table import Scans
from surveydb.records import Point
from surveydb.survey import Survey
from tests.sites import scan, small_map

WEST, EAST = Point("west", 0, 0), Point("east", 10, 0)
PLACES = {WEST: {"a": -40, "b": -70, "c": -60}, EAST: {"a": -70, "b": -40, "d": -60}}


@pytest.fixture
def saved(tmp_path):
    small_map(PLACES).prepare(["wknn"]).save(tmp_path / "site.map")
    return tmp_path / "site.map"


def test_a_fingerprint_is_the_mean_heard_and_the_share_of_those_listening():
    channels = {"a": 2412, "b": 5180}
    scans = [
        scan({"a": -40, "b": -70}, WEST, channels),
        scan({"a": -44}, WEST, channels),
        scan({"a": -48}, WEST, channels, frequencies=(2412,)),
        scan({}, WEST),
    ]
    points = RadioMap.from_scans([Scans.of([each]) for each in scans], prepare=()).fingerprints
    assert points.mean.tolist() == [-44, -70]
    assert points.share.tolist() == pytest.approx([3 / 4, 1 / 3])


def test_a_scan_from_midway_lands_between_with_a_name():
    fix = small_map(PLACES).locate({"a": -55, "b": -55, "c": -65, "d": -65})
    assert 3 < fix.x < 7
    assert fix.point in ("west", "east")


def test_every_form_of_a_scan_gives_the_same_fix():
    site, levels = small_map(PLACES), {"a": -45, "b": -66}
    as_json = {"readings": [{"bssid": ap, "rssi": dbm} for ap, dbm in levels.items()]}
    padded = {"A": np.int64(-45), "b": -66.0, "c": None, "d": float("nan")}
    forms = [scan(levels), as_json, padded]
    assert [site.locate(form) for form in forms] == [site.locate(levels)] * 3
    assert site.locate_many(iter(forms)) == [site.locate(levels)] * 3


@pytest.mark.parametrize(
    ("arguments", "settings", "message"),
    [
        (({"a": 100},), {}, "100 is not a signal level"),
        (({"a": "loud"},), {}, "number of dBm"),
        (([-40],), {}, "not list"),
        (({"readings": 3},), {}, "not a scan"),
        (({}, "best"), {}, "Choose from blend"),
        (({}, "wknn", "book"), {}, "no preset"),
        (({}, "wknn"), {"k": 0}, r">= 1.*\$.k"),
        (({}, "wknn"), {"kk": 1}, "unknown field `kk`"),
    ],
)
def test_mistakes_are_named(arguments, settings, message):
    with pytest.raises(UserError, match=message):
        small_map(PLACES).locate(*arguments, **settings)


def test_explain_shows_which_aps_matched():
    steps = small_map(PLACES).explain({"a": -41, "b": -71, "d": -88, "e": -50}, "nn")
    kinds = "matched", "missing", "unexpected", "unknown"
    found = [[row["bssid"] for row in steps[f"{kind}_aps"]] for kind in kinds]
    assert found == [["a", "b"], ["c"], ["d"], ["e"]]


def test_nothing_to_build_from_is_a_failure_with_counts():
    with pytest.raises(UserError, match="of 1 scan with a place, none heard an AP"):
        RadioMap.from_scans([Scans.of([scan({"a": -50}), scan({"a": -50}), scan({}, WEST)])])


def test_the_map_follows_a_moved_point(tmp_path):
    with Survey(tmp_path / "survey.db", "create") as survey:
        survey.add(scan(levels, point) for point, levels in PLACES.items())
        survey.places.update_point(survey.places.find(WEST), Point("door", 1, 2))
    fix = RadioMap.build(tmp_path / "survey.db", prepare=()).locate(PLACES[WEST], "nn")
    assert (fix.point, fix.x, fix.y) == ("door", 1, 2)


def test_reading_a_survey_that_is_open_keeps_its_locks(tmp_path):
    path = tmp_path / "survey.db"
    with Survey(path, "create") as survey:
        survey.add(scan(levels, point) for point, levels in PLACES.items())
        RadioMap.build(path, prepare=())
        # If another process thought itself the last user, it would remove the log.
        other = "import sys, surveydb.survey as s; s.Survey(sys.argv[1]).close()"
        subprocess.run([sys.executable, "-c", other, path], check=True)
        assert (tmp_path / "survey.db-wal").exists()


def test_the_same_survey_gives_the_same_bytes(saved, tmp_path):
    small_map(PLACES).prepare(["wknn"]).save(tmp_path / "again.map")
    assert (tmp_path / "again.map").read_bytes() == saved.read_bytes()


def rewrite(path, name, content, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path) as archive:
        members = {each: archive.read(each) for each in archive.namelist()} | {name: content}
    with zipfile.ZipFile(path, "w", compression) as archive:
        for each, data in members.items():
            archive.writestr(each, data)


def test_a_newer_map_asks_for_an_upgrade(saved):
    rewrite(saved, "wifiloc-map.json", '{"version": 99}')
    with pytest.raises(UserError, match=r"format 99.*Upgrade"):
        RadioMap.load(saved)


def test_a_map_is_never_unpickled_or_inflated(saved):
    whole, pickled = saved.read_bytes(), io.BytesIO()
    np.save(pickled, np.array([print], object))
    for change in [("0.npy", pickled.getvalue()), ("padding", b"", zipfile.ZIP_DEFLATED)]:
        saved.write_bytes(whole)
        rewrite(saved, *change)
        with pytest.raises(UserError, match="damaged"):
            RadioMap.load(saved)


def test_any_damage_is_noticed_or_harmless(saved):
    whole, expected = saved.read_bytes(), RadioMap.load(saved).locate({"a": -50}, "wknn")
    refused = 0
    for at in range(0, len(whole), 37):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :]):
            saved.write_bytes(damaged)
            try:
                assert RadioMap.load(saved).locate({"a": -50}, "wknn") == expected
            except UserError:
                refused += 1
    assert refused > len(whole) / 37


def test_a_failed_write_leaves_the_old_file(saved):
    before = saved.read_bytes()
    with pytest.raises(KeyboardInterrupt), replacing(saved) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_an_output_may_not_destroy_an_input_or_a_survey(saved, tmp_path):
    (tmp_path / "link").symlink_to(saved)
    Survey(tmp_path / "other.db", "create").close()
    for output in ("link", "other.db"):
        with pytest.raises(UserError, match="would be lost"):
            check_output(tmp_path / output, saved)
