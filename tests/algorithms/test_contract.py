"""What every registered algorithm must do, with its defaults and with the papers' settings."""

import json
import math
from concurrent.futures import ThreadPoolExecutor

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from collector import Fix, RadioMap, algorithms
from collector.evaluation.scoring import Trial
from collector.scans.table import Scans
from collector.simulation.office import office
from surveydb.records import Point, Reading
from tests.sites import scan, small_map

BUILDING = office(rooms=4, aps_per_floor=8)
SURVEY = BUILDING.survey(BUILDING.grid(2.5), 5)
TEST = BUILDING.survey(BUILDING.scatter(60), seed=1)
ROOMS = {
    Point("kitchen"): {"a": -40, "b": -70, "c": -80},
    Point("hall"): {"a": -60, "b": -45, "c": -65},
    Point("study"): {"a": -80, "b": -70, "c": -42},
}


@pytest.fixture(
    scope="module",
    params=[(name, preset) for name in algorithms.names() for preset in (None, "paper")],
    ids=lambda param: "-".join(filter(None, param)),
)
def choice(request):
    return request.param


@pytest.fixture(scope="module")
def site():
    return RadioMap.from_scans([SURVEY], prepare=())


def assert_same(fixes, expected, metres=1e-3):
    for fix, other in zip(fixes, expected, strict=True):
        assert (fix.floor, fix.status) == (other.floor, other.status)
        assert (fix.x, fix.y, fix.radius) == pytest.approx(
            (other.x, other.y, other.radius), abs=metres
        )


def test_it_beats_guessing_and_knows_how_far(site, choice):
    metrics = Trial([head.point for head in TEST.heads], site.locate_many(TEST, *choice)).metrics()
    assert metrics["located"] == len(TEST)
    assert metrics["mean"] < 4.5  # The middle of the floor is 7.5 m off.
    assert metrics["floor_accuracy"] > 0.9
    assert metrics["radius_coverage"] > 0.7


def test_one_by_one_together_and_in_threads_agree(site, choice):
    together = site.locate_many(TEST, *choice)
    with ThreadPoolExecutor(4) as pool:
        assert_same(pool.map(lambda each: site.locate(each, *choice), TEST), together)
    backwards = [{r.bssid.upper(): r.rssi for r in reversed(each.readings)} for each in TEST]
    assert_same(site.locate_many(backwards, *choice), together)


def test_a_saved_map_answers_the_same(site, choice, tmp_path):
    expected = list(site.locate_many(TEST, *choice))
    site.save(tmp_path / "site.map")
    assert list(RadioMap.load(tmp_path / "site.map").locate_many(TEST, *choice)) == expected


def test_nothing_known_is_unknown(site, choice):
    assert list(site.locate_many([{}, {"stranger": -50}], *choice)) == [Fix(), Fix()]
    assert len(site.locate_many([], *choice)) == 0
    assert site.explain({}, *choice)["fix"]["status"] == "unknown"


@given(st.dictionaries(st.sampled_from(BUILDING.bssids), st.floats(-150, -1), min_size=1))
def test_any_scan_of_known_aps_gets_a_sane_fix(site, choice, levels):
    fix = site.locate(levels, *choice)
    if fix.status == "unknown":  # The printed RFD puts a scan with little in common infinitely far.
        assert site.locator(*choice).settings["form"] == "printed"
        return
    assert -2.5 <= fix.x <= BUILDING.width + 2.5
    assert -2.5 <= fix.y <= BUILDING.depth + 2.5
    assert 0 <= fix.probability <= 1
    assert 0 < fix.radius < math.inf


def test_it_explains_the_fix_in_plain_json(site, choice):
    one = next(iter(TEST))
    steps = site.explain(one, *choice)
    assert json.loads(json.dumps(steps, allow_nan=False)) == msgspec.json.decode(json.dumps(steps))
    assert steps["fix"] == msgspec.structs.asdict(site.locate(one, *choice))
    assert len(steps["matched_aps"]) + len(steps["unexpected_aps"]) == len(one.readings)


def test_names_alone_give_a_room_and_no_metres(choice):
    fix = small_map(ROOMS).locate({"a": -62, "b": -47, "c": -63}, *choice)
    assert (fix.point, fix.x, fix.y, fix.radius, fix.status) == ("hall", None, None, None, "ok")
    assert 1 / 3 < fix.probability <= 1


def test_a_single_point_is_a_map(choice):
    fix = small_map({Point(None, 3, 4): {"a": -50}}, samples=1).locate({"a": -55}, *choice)
    assert (fix.x, fix.y) == pytest.approx((3, 4))


def test_points_absurdly_far_apart_still_make_a_map(choice):
    places = {
        Point(None, x * 1e7, x % 2 * 1e7): {"a": -40 - 5 * x, "b": -90 + 5 * x} for x in range(9)
    }
    assert small_map(places).locate({"a": -60, "b": -70}, *choice).x == pytest.approx(
        4e7, abs=1.5e7
    )


def test_a_position_is_never_averaged_across_floors_or_buildings(choice):
    for here, there in [((1, "A"), (2, "A")), ((1, "A"), (1, "B"))]:
        places = {Point(None, x, 0, *here): {"a": -50 - x, "b": -60 + x} for x in (0, 1)}
        places |= {Point(None, 90 + x, 0, *there): {"a": -53 - x, "b": -57 + x} for x in (0, 1)}
        fix = small_map(places).locate({"a": -51.9, "b": -58.1}, *choice)
        assert abs(fix.x - (0.5 if (fix.floor, fix.building) == here else 90.5)) <= 1.01


def test_coordinates_in_the_millions_lose_nothing(site, choice):
    moved = [
        replace(each, point=replace(each.point, x=each.point.x - 8192, y=each.point.y + 2**22))
        for each in SURVEY
    ]
    far = RadioMap.from_scans([Scans.of(moved)], prepare=()).locate_many(TEST, *choice)
    near = site.locate_many(TEST, *choice)
    assert np.median(np.hypot(far.x + 8192 - near.x, far.y - 2**22 - near.y)) < 0.2


def test_a_channel_not_listened_on_counts_for_neither_side(choice):
    channels = {"a": 2412, "b": 2412, "loud": 5180}
    places = {
        Point("west"): {"a": -50, "b": -60, "loud": -30},
        Point("east"): {"a": -52, "b": -58},
    }
    site, heard = small_map(places, channels=channels), {"a": -50.4, "b": -59.6}
    assert site.locate(scan(heard, frequencies=(2412,)), *choice).point == "west"


def test_aps_that_the_map_lacks_do_not_move_a_fix(site, choice):
    extra = [replace(each, readings=[*each.readings, Reading("new", -85)]) for each in TEST]
    plain, more = site.locate_many(TEST, *choice), site.locate_many(extra, *choice)
    assert more.x == pytest.approx(plain.x)
