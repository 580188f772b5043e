import numpy as np
import pytest

from collector.fingerprints.gathering import gather
from collector.maps import surfaces
from collector.scans.table import Scans
from surveydb.records import Point, Reading, Scan


def fingerprints(places, dbm):
    scans = [
        Scan([Reading("ap", dbm(x, y)), Reading("other", -60)], point=Point(None, x, y, 1))
        for x, y in places
    ]
    return gather([Scans.of(scans)])[0].fingerprints


def at(surface, x, y):
    rows, columns = surface.values.shape
    row = (surface.bottom + surface.height - y) / surface.height * rows
    return surface.values[int(row), int((x - surface.left) / surface.width * columns)]


@pytest.mark.parametrize("corner", [(0, 0), (40, 0), (0, 10), (40, 10)])
def test_the_peak_lies_in_the_strong_corner_of_a_long_floor(corner):
    places = [(x, y) for x in range(0, 41, 2) for y in range(0, 11, 2)]
    points = fingerprints(places, lambda x, y: -30 - np.hypot(x - corner[0], y - corner[1]))
    surface = surfaces.signal(points, 1, None, points.aps.index["ap"])
    assert at(surface, *corner) == pytest.approx(np.nanmax(surface.values), abs=1)
    assert at(surface, 40 - corner[0], 10 - corner[1]) < -68


def test_only_the_surveyed_area_is_filled():
    places = [(x, 0) for x in range(0, 41, 2)] + [(0, y) for y in range(2, 41, 2)]
    points = fingerprints(places, lambda x, y: -90 if x else -50)
    surface = surfaces.signal(points, 1, None, points.aps.index["ap"])
    assert at(surface, 31, 0) == pytest.approx(-90)
    assert at(surface, 0, 31) == pytest.approx(-50)
    assert np.isnan(at(surface, 20, 20))
    assert surfaces.coverage(points, 2, None) is None


def test_one_point_makes_a_patch():
    surface = surfaces.signal(fingerprints([(5, 5)], lambda x, y: -44), 1, None, 0)
    assert at(surface, 5, 5) == pytest.approx(-44)


def test_a_lone_peak_keeps_its_level_and_an_unheard_ap_has_none():
    def scan(x, y):
        heard = [Reading("ap", -43 if (x, y) == (10, 4) else -80)] * (x < 20)
        return Scan([*heard, Reading("other", -60)], point=Point(None, x, y, 1))

    scans = Scans.of(scan(x, y) for x in range(0, 41, 2) for y in range(0, 11, 2))
    points = gather([scans])[0].fingerprints
    surface = surfaces.signal(points, 1, None, points.aps.index["ap"])
    assert at(surface, 10, 4) == pytest.approx(-43, abs=1)
    assert at(surface, 18, 4) == pytest.approx(-80)
    assert at(surface, 20, 4) == surfaces.UNHEARD
