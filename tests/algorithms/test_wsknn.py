"""The steps of WSKNN, on cases whose answers are known."""

import math
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from collector import RadioMap
from collector.algorithms.distances import Distance, DistanceSettings
from collector.algorithms.wsknn import descent
from collector.fingerprints.queries import Queries
from collector.scans.table import Scans
from surveydb.records import Point
from surveydb.site import Site
from tests.sites import scan, small_map
from tests.testbeds import wsknn_bed

APS = {"a": (-3, -2), "b": (14, -1), "c": (12, 13), "d": (-2, 11)}
GIVEN = Site(ap_positions={ap: Point(None, *xy) for ap, xy in APS.items()})
GRID = [Point(None, x, y) for x in range(0, 12, 2) for y in range(0, 12, 2)]


def linear(x, y):
    """2 dB weaker for each metre, which a polynomial fits exactly."""
    return {ap: -30 - 2 * math.dist(xy, (x, y)) for ap, xy in APS.items()}


def surveyed(points=GRID, field=linear, site=GIVEN):
    scans = [scan(field(at.x, at.y), at) for at in points]
    return RadioMap.from_scans([Scans.of(scans)], site, prepare=())


@pytest.fixture(scope="module")
def site():
    return surveyed()


def test_subareas_are_compact_and_reach_half_a_spacing_past_their_points(site):
    subareas = site.locator("wsknn", subarea_points=9).algorithm.subareas
    assert np.bincount(subareas.of_point).tolist() == [9] * 4
    assert subareas.box.tolist() == [[x, y, x + 6, y + 6] for x in (-1, 5) for y in (-1, 5)]


def test_zones_are_subareas_and_floors_are_apart():
    points = [Point(None, p.x, p.y, 0, None, "west" if p.x < 3 else "east") for p in GRID]
    upstairs = scan({"up": -40}, Point(None, 0, 0, 1, None, "west"))
    scans = [*(scan(linear(at.x, at.y), at) for at in points), upstairs]
    zoned = RadioMap.from_scans([Scans.of(scans)], GIVEN, prepare=())
    assert np.bincount(zoned.locator("wsknn").algorithm.subareas.of_point).tolist() == [12, 24, 1]
    found = zoned.explain(linear(9, 5), "wsknn", "paper")
    assert (found["subarea"]["name"], found["subarea"]["box"]) == ("east", [3, -1, 11, 11])
    assert zoned.explain(linear(9, 5), "wsknn", zones=False)["subarea"]["name"] is None


def test_a_subareas_fingerprint_counts_an_unheard_ap_as_minus_99():
    pair = small_map({Point(None, 0, 0): {"a": -50, "b": -59}, Point(None, 2, 0): {"a": -60}})
    subareas = pair.locator("wsknn").algorithm.subareas
    assert subareas.fingerprints(pair.fingerprints, -99, False).mean.tolist() == [-55, -79]


def test_the_matched_subarea_sets_the_floor():
    # The nearest point is on floor 1, but the mean of floor 2 is nearer than that of floor 1.
    levels = {(0, 1): -50, (2, 1): -80, (0, 2): -46, (2, 2): -56}
    floors = small_map({Point(None, x, 0, floor): {"a": dbm} for (x, floor), dbm in levels.items()})
    found = floors.explain({"a": -51}, "wsknn", "paper")
    assert found["matched_subarea"]["floor"] == found["fix"]["floor"] == 2
    assert [point["floor"] for point in found["neighbours"]] == [2, 2]
    assert floors.locate({"a": -51}, "wsknn", "paper", match_subarea=False).floor == 1
    assert floors.locate({"a": -51}, "wsknn", "paper", favour=2).floor == 1
    assert floors.locate({"a": -51}, "wsknn", "paper", favour=20).floor == 2


@given(st.integers(0, 99), st.integers(1, 100))
def test_a_search_within_rows_is_the_whole_search_cut_down(first, count):
    points = small_map(
        {Point(None, x, 0): {"a": -30 - x * 37 % 101 / 2} for x in range(100)}, 1
    ).fingerprints
    distance, query = (
        Distance(points, DistanceSettings()),
        Queries.of_mappings(points.aps, [{"a": -50.1}]),
    )
    expected = [row for row in distance.nearest(query, 100)[0][0] if first <= row < first + count]
    (rows,), _ = distance.nearest(query, 5, np.array([[first, min(first + count, 100)]]))
    assert rows[rows >= 0].tolist() == expected[:5]


def test_the_rough_point_and_the_selection_by_hand():
    # E = 1, 2 and 4, so the weights are 16, 4 and 1.
    row = small_map({Point(None, x, 0): {"a": dbm} for x, dbm in ((0, -51), (2, -52), (13, -54))})
    found = row.explain({"a": -50}, "wsknn", "paper")
    assert found["rough_point"]["x"] == pytest.approx(21 / 21, abs=1e-4)
    assert [point["x"] for point in found["selected"]] == [0, 2]
    assert found["start"]["x"] == found["fix"]["x"] == pytest.approx(8 / 20, abs=1e-4)
    for none_dropped in ({"square_m": 1}, {"selection": False}):
        assert row.locate({"a": -50}, "wsknn", "paper", **none_dropped).x == pytest.approx(
            1, abs=1e-4
        )


@pytest.mark.parametrize("degree", [1, 2, 3])
def test_curves_are_least_squares_polynomials(degree):
    random = np.random.default_rng(0)
    noisy = surveyed(field=lambda x, y: {ap: v + random.normal() for ap, v in linear(x, y).items()})
    curves = noisy.locator("wsknn", "paper", degree=degree).algorithm.fitted_curves(0)
    assert [curve["bssid"] for curve in curves] == list(APS)
    for curve in curves:
        fit = np.polyfit(curve["surveyed_rssi"], curve["surveyed_metres"], degree)
        assert curve["metres"] == pytest.approx(np.polyval(fit, curve["rssi"]), abs=1e-3)


def test_curves_are_not_extrapolated_nor_fitted_to_a_few_points():
    few = surveyed(field=lambda x, y: linear(x, y) | ({"e": -60 - y} if x + y <= 2 else {}))
    ranges = few.explain(linear(5, 5) | {"a": -5, "e": -60}, "wsknn", "paper")["ranges"]
    assert [each["bssid"] for each in ranges] == list(APS)
    assert ranges[0]["metres"] == pytest.approx(math.dist(APS["a"], (0, 0)), abs=1e-3)


@pytest.mark.parametrize(
    ("name", "settings", "stages"),
    [
        ("wsknn", {}, {"gradient"}),
        ("wsknn", {"gradient": False}, {"exhaustive"}),
        ("gls-cf", {}, {"gradient"}),
        ("els-cf", {"subarea_points": 40}, {"exhaustive"}),
    ],
)
def test_each_search_finds_a_place_between_the_points(site, name, settings, stages):
    found = site.explain(linear(3.3, 6.9), name, "paper", **settings)
    path, fix = found["path"], found["fix"]
    assert math.dist((path[0]["x"], path[0]["y"]), (3.3, 6.9)) > 0.1
    assert (fix["x"], fix["y"]) == pytest.approx((3.3, 6.9), abs=0.06)
    assert (fix["x"], fix["y"]) == pytest.approx((path[-1]["x"], path[-1]["y"]))
    assert {step["stage"] for step in path[1:]} == stages
    assert (np.diff([step["objective"] for step in path]) < 0).all()


def test_with_too_few_aps_the_position_is_the_start(site):
    found = site.explain(linear(3.3, 6.9), "wsknn", "paper", min_aps=5)
    assert [step["stage"] for step in found["path"]] == ["start"]
    assert (found["fix"]["x"], found["fix"]["y"]) == pytest.approx(tuple(found["start"].values()))


@given(st.lists(st.floats(-90, -30), min_size=4, max_size=4), st.sampled_from([None, "paper"]))
def test_the_search_stays_in_its_subarea_and_within_reach(site, levels, preset):
    heard, subarea = dict(zip(APS, levels, strict=True)), "matched" if preset else "start"
    found = site.explain(heard, "wsknn", preset, subarea_points=9, subarea=subarea)
    left, bottom, right, top = found["subarea"]["box"]
    for step in found["path"]:
        assert left - 1e-9 <= step["x"] <= right + 1e-9
        assert bottom - 1e-9 <= step["y"] <= top + 1e-9
        assert preset or math.dist(found["start"].values(), (step["x"], step["y"])) <= 1.5 + 1e-9
    assert not preset or found["subarea"] == found["matched_subarea"]


@pytest.mark.parametrize("preset", [None, "paper"])
def test_the_surface_is_the_objective_that_explain_describes(site, preset):
    heard, locator = linear(3.3, 6.9) | {"a": -48}, site.locator("wsknn", preset)
    found = site.explain(heard, "wsknn", preset)
    x, y, value = (found["path"][-1][key] for key in ("x", "y", "objective"))
    ranges = [(r["weight"], r["metres"], (r["x"], r["y"])) for r in found["ranges"]]
    anchor = locator.settings["anchor"] * sum(weight for weight, _, _ in ranges)
    ranges.append((anchor, 0, found["start"].values()))
    expected = sum(weight * (metres - math.dist(at, (x, y))) ** 2 for weight, metres, at in ranges)
    assert value == pytest.approx(expected, rel=1e-4)
    query = Queries.of_mappings(site.fingerprints.aps, [heard])
    surface = locator.algorithm.surface(query, np.array([0, x]), np.array([y]))
    assert surface[0, 1] == pytest.approx(expected, rel=1e-4)


@given(st.integers(0, 2**32))
def test_the_grid_search_passes_over_no_better_cell(seed):
    terms = np.random.default_rng(seed).uniform(0, 8, (4, 3))
    x, y = descent.grid_minimum(terms, 3, descent.Region(-1, -1, 5, 4, math.inf), 0.25)
    grid = np.meshgrid(np.arange(-1, 5.1, 0.25), np.arange(-1, 4.1, 0.25))
    least = descent.objective(terms, 3, *grid).min()
    assert descent.objective(terms, 3, x, y) == pytest.approx(least)


def test_ap_positions_are_estimated_unless_given():
    true = {"inside": (3, 7), "outside": (12.5, 4), "given": (5, 5)}

    def field(x, y):
        return {
            ap: -35 - 25 * math.log10(math.hypot(x - u, y - v, 2)) for ap, (u, v) in true.items()
        }

    site = surveyed(field=field, site=Site(ap_positions={"GIVEN": Point(None, 1, 2)}))
    found, index = site.training.ap_positions, site.fingerprints.aps.index
    assert math.dist(found.xy[index["inside"]], true["inside"]) < 0.3
    assert math.dist(found.xy[index["outside"]], true["outside"]) < 1
    assert found.xy[found.given].tolist() == [[1, 2]]


def test_an_ap_is_on_the_floor_that_hears_it_best_and_names_alone_place_none():
    places = {
        Point(None, 1e6, 4e6, 1): {"a": -70},
        Point(None, 1e6 + 5, 4e6, 2): {"a": -40},
        Point("attic", floor=3): {"a": -30, "b": -50},
    }
    site = small_map(places)
    found = site.training.ap_positions
    assert found.xy[0] == pytest.approx((1e6 + 5, 4e6), abs=1e-6)
    assert site.fingerprints.storeys[found.storey[0]].floor == 2
    assert (np.isnan(found.xy[1]).all(), found.storey[1]) == (True, -1)
    assert site.locate({"a": -30, "b": -51}, "wsknn").point == "attic"


def test_the_three_algorithms_have_the_same_curves(site):
    states = [site.locator(name).algorithm.state for name in ("wsknn", "gls-cf", "els-cf")]
    assert len({state["curve"].tobytes() for state in states}) == 1


@pytest.mark.parametrize("name", ["wknn-sap", "wsknn", "kmeans-wknn", "gls-cf", "els-cf"])
def test_a_loaded_map_answers_alike_without_numba_or_scipy(name, tmp_path):
    bed = wsknn_bed()
    site = RadioMap.from_scans([bed.survey.take(np.arange(0, 31200, 50))], bed.site, prepare=[name])
    site.save(tmp_path / "site.map")
    heard = [{r.bssid: r.rssi for r in each.readings} for each in bed.test][:10]
    script = f"""
import sys
from collector import RadioMap, jit
jit.interpret(True)
print(*RadioMap.load(sys.argv[1]).locate_many({heard}, {name!r}).x)
assert not {{"numba", "scipy.spatial", "scipy.sparse"}} & set(sys.modules)
"""
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path / "site.map"])
    assert list(map(float, printed.split())) == pytest.approx(
        site.locate_many(heard, name).x, abs=0.05
    )
