"""The block-sparse search against the distances as the specification writes them."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from collector import jit
from collector.algorithms import search
from collector.algorithms.distances import Distance, DistanceSettings
from collector.fingerprints.gathering import gather
from collector.fingerprints.queries import Queries
from collector.scans.table import Scans
from surveydb.records import Point
from tests.sites import scan, small_map

CHANNELS = {f"ap{at}": (2412, 2437, 5180)[at % 3] for at in range(9)}


def plain_distance(a, b, s):
    if s.distance == "common":
        a, b = ({ap: dbm for ap, dbm in side.items() if dbm > s.strong} for side in (a, b))
    if not (common := a.keys() & b.keys()):
        return math.inf
    if s.distance in ("rfd", "common"):
        norm = sum(abs(a[ap] - b[ap]) ** s.q for ap in common) ** (1 / s.q)
        penalty = s.p * math.log(len(common) / len(a | b)) * (s.distance == "rfd")
        if s.form == "additive":
            return norm / len(common) - penalty
        return norm / (len(common) + penalty) if len(common) + penalty > 0 else math.inf
    x, y = (np.array([side.get(ap, s.unheard) - s.unheard for ap in a | b]) for side in (a, b))
    if s.distance == "euclidean":
        return math.dist(x, y)
    return np.abs(x - y).sum() / ((x + y).sum() if s.distance == "sorensen" else 1)


def random_scan(random, point=None):
    listened = tuple(mhz for mhz in (2412, 2437, 5180) if random.random() < 0.8)
    heard = [ap for ap, mhz in CHANNELS.items() if mhz in listened and random.random() < 0.5]
    levels = {ap: int(random.integers(-95, -30)) for ap in heard}
    return scan(levels, point, CHANNELS, frequencies=listened)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"form": "printed", "p": 1},
        {"q": 1},
        *({"distance": name} for name in ("common", "euclidean", "manhattan", "sorensen")),
    ],
    ids=str,
)
@given(seed=st.integers(0, 2**32))
def test_search_finds_the_nearest(changes, seed):
    random, settings = np.random.default_rng(seed), DistanceSettings(**changes)
    survey = [random_scan(random, Point(None, at, 0)) for at in range(100)]
    points = gather([Scans.of(survey)])[0].fingerprints
    query = random_scan(random)

    def levels(one, other):
        return {r.bssid: r.rssi for r in one.readings if r.frequency in other.frequencies}

    expected = [plain_distance(levels(query, rp), levels(rp, query), settings) for rp in survey]
    if settings.distance == "common":
        sides = ((levels(query, rp), levels(rp, query)) for rp in survey)
        n = [sum(min(a[ap], b[ap]) > settings.strong for ap in a.keys() & b) for a, b in sides]
        expected = np.where(np.array(n) >= max(n) / 2, expected, math.inf).tolist()
    (rows,), (found,) = Distance(points, settings).nearest(
        Queries.of(points.aps, Scans.of([query])), 7
    )
    assert found == pytest.approx(sorted(expected)[:7], rel=1e-4, abs=1e-4)
    assert [expected[int(points.xy[row, 0])] for row in rows[rows >= 0]] == pytest.approx(
        found[rows >= 0], rel=1e-4, abs=1e-4
    )


def test_the_two_forms_of_the_rfd_by_hand():
    # Two of four APs in common, differing by 3 and 4 dB: L = 5, n = 2, sim = 1/2.
    assert search.relative_distance(5, 2, 4, search.ADDITIVE, 3) == 2.5 + 3 * math.log(2)
    assert search.relative_distance(5, 2, 4, search.PRINTED, 1) == 5 / (2 - math.log(2))
    assert search.relative_distance(5, 1, 4, search.PRINTED, 1) == math.inf


def test_baselines_by_hand():
    site = small_map({Point(None, x, 0): {"a": dbm} for x, dbm in ((0, -40), (4, -44), (40, -80))})
    assert site.locate({"a": -41}, "nn").x == 0
    assert site.locate({"a": -41}, "knn", k=2).x == 2
    assert site.locate({"a": -41}, "wknn", k=2).x == pytest.approx((0 / 1 + 4 / 3) / (1 + 1 / 3))


def test_a_kernel_is_compiled_unless_the_interpreter_is_asked_for():
    @jit.kernel
    def overflow(number):
        return number * 4

    try:
        jit.interpret(True)
        assert overflow(2**62) == 2**64
    finally:
        jit.interpret(False)
    assert overflow(2**62) == 0
