"""What the build leaves out of a simulated survey with slips in it, and what it must keep."""

import tracemalloc

import numpy as np
import pytest
from msgspec.structs import replace

from collector import RadioMap
from collector.cli import main
from collector.fingerprints import screening
from collector.fingerprints.accesspoints import AccessPoints
from collector.scans.table import Scans
from collector.simulation.office import office, stroll
from surveydb.records import Point, Reading
from surveydb.site import Site
from surveydb.survey import Survey
from tests.blend.surveys import BUILDING, GRID, SURVEY, TEST, built, error, trial, with_readings
from tests.blend.test_screening import adding
from tests.running import invoke

A, B, C = (Point(None, x, 3.75, 0) for x in (1.25, 3.75, 6.25))
D = Point(None, 28.75, 8.75, 1)
SLIPS = {
    "a lost decimal mark": {A: replace(A, x=1250)},
    "ten times too far": {D: replace(D, y=87.5)},
    "swapped digits": {D: replace(D, x=82.75)},
    "swapped digits, inside the building": {A: replace(A, x=21.5)},
    "x for y": {D: replace(D, x=D.y, y=D.x)},
    "the sign": {D: replace(D, x=-D.x)},
    "the floor, onto another point": {B: replace(B, floor=1)},
    "a floor that does not exist": {D: replace(D, floor=11)},
    "three neighbours alike": {p: replace(p, x=p.x + 1500) for p in (A, B, C)},
    "three kinds": {A: replace(A, y=3750), C: replace(C, floor=1), D: replace(D, x=-D.x)},
}


def mistyped(slips):
    return [replace(scan, point=slips.get(scan.point, scan.point)) for scan in SURVEY]


@pytest.mark.parametrize("slips", SLIPS.values(), ids=SLIPS)
def test_mistyped_points_are_left_out_and_do_no_harm(site, slips):
    spoilt = built(mistyped(slips))
    assert {point for point, _ in spoilt.training.mislabelled} == set(slips.values())
    assert set(spoilt.fingerprints.points) == set(GRID) - set(slips)
    assert error(spoilt) < 1.05 * error(site)
    assert trial(spoilt).metrics()["mean_radius"] < 1.1 * trial(site).metrics()["mean_radius"]


def test_the_build_names_the_point_and_the_map_remembers(tmp_path):
    with Survey(tmp_path / "survey.db", "create") as survey:
        survey.add(Scans.of(mistyped({A: replace(A, x=1250)})).batch())
    said = invoke(main, "build", tmp_path / "survey.db", "-o", tmp_path / "site.map").stderr
    assert "Left out scans at 1250,3.75, floor 0: their signals fit " in said
    assert screening.notes(RadioMap.load(tmp_path / "site.map").training)[0] in said


def test_a_slip_is_found_in_a_small_survey_of_single_scans():
    scans = list(BUILDING.survey(GRID[:70:7]))
    scans[3].point = replace(scans[3].point, x=1500)
    assert [point.x for point, _ in built(scans).training.mislabelled] == [1500]


def test_a_walk_to_a_mistyped_waypoint_is_left_out():
    walk = [replace(s, visit="walk") for s in BUILDING.survey(stroll(BUILDING, rooms=25), seed=3)]
    for at in range(100, 124):
        astray = 1500 * (1 - abs(at - 112) / 13)
        walk[at].point = replace(walk[at].point, x=walk[at].point.x + astray)
    points = built(walk).fingerprints
    assert (points.scans.sum(), points.xy.max() < BUILDING.width) == (len(walk) - 24, True)


@pytest.mark.parametrize("metres", [4, 8, 15, 30, 60])
def test_points_that_really_lie_apart_are_kept(metres):
    apart = [Point(None, -metres, 3, 0), Point(None, 10, 15 + metres, 1), Point(None, 9, 9, 2)]
    assert built(SURVEY + list(BUILDING.survey(apart, 6, seed=3))).training.mislabelled == []


@pytest.mark.parametrize(("name", "x"), [("annex", 0), (None, 1500)])
@pytest.mark.parametrize("points", [1, 2, 8])
def test_another_building_is_kept_however_few_its_points(name, x, points):
    annex = office(2, 1, 5, seed=9, name=name)
    scans = [
        replace(scan, point=replace(scan.point, x=scan.point.x + x))
        for scan in annex.survey(annex.grid(3)[:points], 6)
    ]
    assert len(built(SURVEY + scans).fingerprints) == len(GRID) + points


@pytest.mark.parametrize("name", ["dsi1", "feng_lecture", "lib1", "tut1", "tut3", "tut4", "uji1"])
def test_public_surveys_lose_no_point(shared, name):
    training = RadioMap.build(shared / "data" / name / "train.csv.gz", prepare=()).training
    assert (training.mislabelled, training.passing) == ([], 0)


def crowded(scans, count, seed=0):
    """Each of `count` BSSIDs is heard by one scan."""
    random, each = np.random.default_rng(seed), count // len(scans)
    return [
        replace(
            scan,
            readings=scan.readings
            + [Reading(f"{seed} {at} {n}", float(random.integers(-90, -55))) for n in range(each)],
        )
        for at, scan in enumerate(scans)
    ]


def test_a_crowd_that_passes_by_costs_little_memory_and_spares_the_radius(site):
    scans = Scans.of(crowded(SURVEY, 60_000))
    tracemalloc.start()
    busy = RadioMap.from_scans([scans], prepare=())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
    assert busy.fingerprints.aps.ids == site.fingerprints.aps.ids
    assert screening.notes(busy.training) == ["Left out 59,616 APs, heard only in passing."]
    assert error(busy) == pytest.approx(error(site), rel=0.02)
    for test in (TEST, crowded(TEST, 69 * len(TEST), seed=1)):
        metrics = trial(busy, test).metrics()
        assert metrics["radius_coverage"] > 0.87
        assert metrics["uncertain"] < 0.2


@pytest.mark.parametrize("ssid", ["wifiphone-ward", "iPhone", "Galaxy S24"])
@pytest.mark.parametrize("share", [0.3, 1.0])
def test_a_name_does_not_condemn_aps_that_behave_as_fixed_ones(ssid, share):
    named = BUILDING.bssids[: round(share * len(BUILDING.bssids))]
    survey = with_readings(
        SURVEY, lambda s: [replace(r, ssid=ssid) if r.bssid in named else r for r in s.readings]
    )
    assert built(survey).fingerprints.aps.left_out == {}


def test_a_small_survey_keeps_them_too(shared, tmp_path):
    text = (shared / "samples/owners/fixed-ssid-containing-iphone.csv").read_text()
    for ssid in ("wifiphone", "iphone"):
        (tmp_path / "survey.csv").write_text(text.replace("wifiphone", ssid))
        points = RadioMap.build(tmp_path / "survey.csv", prepare=()).fingerprints
        assert len(set(points.ap)) == 5


@pytest.mark.parametrize("way", ["met once", "came along for a row", "in a bag", "at any level"])
def test_a_phone_that_behaves_as_one_is_left_out(way):
    random = np.random.default_rng(0)
    level = {
        "met once": lambda s: -60 if s.point in GRID[30:32] else None,
        "came along for a row": lambda s: -60 if s.point in GRID[24:36] else None,
        "in a bag": lambda _: round(random.normal(-62, 3)),
        "at any level": lambda s: -58 - GRID.index(s.point) * 7919 % 31,
    }[way]
    assert list(built(adding(SURVEY, level, "Ana's iPhone")).fingerprints.aps.left_out) == ["extra"]


def test_an_ap_that_an_older_map_spelt_otherwise_is_still_found():
    aps = AccessPoints(["a4:2b:b0:c:d:e"], [None], np.zeros(1, np.int32))
    assert aps.index["A4:2B:B0:0C:0D:0E"] == 0


def test_an_ap_position_that_matches_no_ap_is_reported():
    positions = {BUILDING.bssids[0].upper(): A, "AP-7": B}
    site = RadioMap.from_scans([Scans.of(SURVEY)], Site(ap_positions=positions), prepare=())
    [note] = screening.notes(site.training)
    assert note.startswith("Left out 1 AP position, matching no AP of the map: AP-7.")


@pytest.mark.parametrize(("rooms", "floors", "aps", "step"), [(3, 1, 4, 1.5), (6, 2, 2, 2)])
def test_a_clean_survey_of_four_aps_loses_nothing(rooms, floors, aps, step):
    for seed in range(500, 515):
        building = office(rooms, floors, aps, seed)
        assert built(list(building.survey(building.grid(step), 4))).training.mislabelled == []


def test_a_whole_row_that_was_mistyped_alike_is_left_out():
    row = {point: replace(point, x=1250) for point in GRID if point.x == A.x}
    assert set(built(mistyped(row)).fingerprints.points) == set(GRID) - set(row)
