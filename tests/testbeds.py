"""Simulated copies of the two papers' test beds, whose own data is not public.

Sizes, counts and spacings are the papers'. The walls, the APs' places and the signals are ours.
"""

from typing import NamedTuple

import numpy as np

from collector.scans.table import Scans
from collector.simulation.building import Building
from surveydb.records import Point
from surveydb.site import Site


class Bed(NamedTuple):
    survey: Scans
    site: Site
    test: Scans


def _places(xs: list[float], ys: list[float]) -> list[Point]:
    return [Point(None, x, y, 0) for x in xs for y in ys]


def sap_bed(seed: int = 0) -> Bed:
    """55 × 35 m of corridors and a hall: 160 points 2 m apart with 30 scans each, 77 test points
    3 m apart with 10 each, and 19 APs on seven floors, with a few more outside."""
    points = _places([*range(2, 54, 2)], [4, 30]) + _places([2, 52], [*range(6, 30, 2)])
    points += _places([*range(22, 36, 2)], [*range(6, 30, 2)])
    tests = _places([*range(3, 52, 3)], [4, 30]) + _places([2, 52], [*range(7, 29, 3)])
    tests += _places([25, 28, 31], [*range(5, 30, 3)])
    walls = [(0.0, y, 55.0, y) for y in (2.5, 31.5)]
    for left, right in ((3.5, 20.5), (35.5, 50.5)):
        walls += [(left, y, right, y) for y in (5.5, 17, 28.5)]
        walls += [(x, 5.5, x, 28.5) for x in (left, (left + right) / 2, right)]
    random = np.random.default_rng([seed, 5])
    own = random.uniform(-2, 2, (5, 2)) + np.array([(5, 4), (50, 4), (28, 17), (5, 30), (50, 30)])
    others = random.random((14, 2)) * (55, 35)
    outside = [(-15, 10), (70, 25), (20, -15), (35, 50)]
    floors = [0] * 5 + [1] * 4 + [-1, -1, -1, -2, -2, 2, 2, -3, 3, 3] + [0] * 4
    aps = np.column_stack([np.vstack([own, others, outside]), floors])
    # With these, a scan hears about 4 to 22 APs, as in the paper.
    signals = {"exponent": 2.4, "floor_db": 7, "sensitivity_dbm": -96}
    building = Building(55, 35, aps, np.array(walls), seed=seed, **signals)
    return Bed(building.survey(points, 30), Site(), building.survey(tests, 10, seed=1))


def wsknn_bed(seed: int = 0) -> Bed:
    """A corridor with 5 APs of known position, 312 points 0.6 m apart with 100 scans each, and
    60 test scans. The paper leaves the shape open: this one is 4 points by 78."""
    aps = np.array([(2, 0, 0), (13, 2.4, 0), (23, 0, 0), (34, 2.4, 0), (45, 0, 0)])
    building = Building(46.8, 2.4, aps, seed=seed, exponent=2.0, miss_rate=0)
    known = [Point(None, x, y, 0) for x, y, _ in aps.tolist()]
    site = Site(ap_positions=dict(zip(building.bssids, known, strict=True)))
    survey = building.survey(building.grid(0.6), 100)
    return Bed(survey, site, building.survey(building.scatter(60), seed=1))
