import numpy as np
import pytest
from msgspec.structs import replace

from collector import algorithms
from collector.maps.fixes import OK
from collector.simulation.office import office
from surveydb.records import Point, Reading
from tests.blend.surveys import SURVEY, TEST, built, louder, trial, with_readings
from tests.sites import small_map


def flagged(site, scans, algorithm=None):
    return np.mean(site.locate_many(scans, algorithm).status != OK)


@pytest.mark.parametrize("algorithm", algorithms.names())
def test_every_algorithm_has_an_honest_radius(site, algorithm):
    assert 0.83 <= trial(site, algorithm=algorithm).metrics()["radius_coverage"] <= 0.97


def test_the_radius_is_smaller_where_the_error_is(site):
    result = trial(site)
    tight, _, wide = np.array_split(result.errors[np.argsort(result.fixes.radius)], 3)
    assert tight.mean() < 0.8 * wide.mean()


def test_a_scan_of_few_aps_gets_a_wider_radius(site):
    poor = with_readings(TEST, lambda scan: scan.readings[::5])
    assert trial(site, poor).metrics()["mean_radius"] > 1.3 * trial(site).metrics()["mean_radius"]


@pytest.mark.parametrize("algorithm", ["blend", "wknn"])
def test_a_floor_that_was_not_surveyed_is_uncertain(algorithm):
    ground = built(scan for scan in SURVEY if scan.point.floor == 0)
    here, above = ([scan for scan in TEST if scan.point.floor == floor] for floor in (0, 1))
    assert flagged(ground, above, algorithm) > 0.9
    assert flagged(ground, here, algorithm) < 0.05


@pytest.mark.parametrize("db", [-10, 10])
def test_another_device_is_no_cause_for_doubt(site, db):
    assert flagged(site, louder(TEST, db)) < 0.05


def test_a_few_new_aps_are_no_cause_for_doubt(site):
    new = [Reading(f"new{n}", -35 - 5 * n) for n in range(10)]
    assert flagged(site, with_readings(TEST, lambda scan: scan.readings + new)) < 0.05


def test_the_building_next_door_is_uncertain_though_it_hears_one_of_our_aps(site):
    other = office(seed=9)
    ours = replace(TEST[0].readings[0], rssi=-86)
    scans = with_readings(other.survey(other.scatter(30)), lambda scan: [*scan.readings, ours])
    assert {fix.status for fix in site.locate_many(scans)} == {"uncertain"}


def test_a_scan_between_two_rooms_is_not_sure_of_either():
    rooms = {Point("west"): {"a": -40, "b": -70}, Point("east"): {"a": -70, "b": -40}}
    site = small_map(rooms, samples=30)
    assert site.locate({"a": -41, "b": -69}).probability > 0.95
    assert site.locate({"a": -55, "b": -55}).probability < 0.7
