"""The steps of WKNN-SAP, on cases small enough to work out on paper."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from collector import RadioMap
from collector.algorithms import search
from collector.algorithms.sap import geometry, steps
from collector.algorithms.sap.similarity import Signals, similarities
from collector.scans.table import Scans
from surveydb.errors import UserError
from surveydb.records import Point
from tests.sites import scan, small_map
from tests.testbeds import sap_bed


def line(*xs):
    return np.column_stack([xs, np.zeros(len(xs))]).astype(float)


def explain(rfds, name="wknn-sap", **settings):
    """With one AP, the RFD is the difference in dB. `rfds` is {x or Point: RFD}."""
    places = {
        at if isinstance(at, Point) else Point(None, at, 0): {"a": -80 - rfd}
        for at, rfd in rfds.items()
    }
    return small_map(places).explain({"a": -80}, name, "paper", **settings)


def xs(points):
    return [point["x"] for point in points]


def test_neighbours_are_kept_within_the_margin():
    rfds = {0: 1.0, 1: 1.25, 2: 1.375, 3: 1.5}
    assert xs(explain(rfds)["neighbours"]) == [0, 1, 2]
    assert xs(explain(rfds, margin=0, margin_share=0.3)["neighbours"]) == [0, 1]
    assert xs(explain(rfds, dynamic=False)["neighbours"]) == [0, 1, 2, 3]


def test_the_floor_with_the_most_weight_is_kept():
    found = explain(
        {Point(None, 0, 0, 1): 1, Point(None, 8, 0, 2): 1.25, Point(None, 9, 0, 2): 1.25}
    )
    assert xs(found["other_floors"]) == [0]
    assert (found["fix"]["floor"], found["fix"]["x"]) == (2, pytest.approx(8.5))


def test_an_isolated_point_goes_even_if_it_is_the_nearest():
    rfds = {30: 1.0, 0: 1.25, 2: 1.25}
    found = explain(rfds)
    assert (xs(found["isolated"]), found["fix"]["x"]) == ([30], pytest.approx(1))
    assert explain(rfds, isolation=False)["isolated"] == []


@pytest.mark.parametrize(
    ("places", "least", "expected"),
    [
        ((0, 3.9, 20), 1, [20]),
        ((0, 1, 5), 1, [5]),  # Exactly 4 m is not less than 4 m.
        ((0, 1, 2, 5.5, 9), 2, [5.5, 9]),  # 5.5 has two neighbours until 9 has gone.
        ((0, 10, 20), 1, []),
        ((0, 3, 6), 2, []),  # The ends go, then the middle: so all stay.
    ],
)
def test_isolation_is_recounted_unless_all_would_go(places, least, expected):
    isolated = np.empty(len(places), bool)
    geometry.find_isolated(line(*places), 4, least, isolated)
    assert np.array(places)[isolated].tolist() == expected


def test_must_links_chain():
    chain = np.empty(5, int)
    geometry.link(line(0, 3.5, 10, 1.5, 12.01), 2, chain)
    assert chain.tolist() == [0, 0, 2, 0, 4]


def test_must_links_join_what_the_signals_would_part():
    rfds = {0: 1, 1: 1.125, 2.5: 9, 3.5: 9.125}
    assert len(explain(rfds, margin=10, must_links=False)["clusters"]) == 2
    assert len(explain(rfds, margin=10)["clusters"]) == 1


def similarity(scans):
    points = RadioMap.from_scans([Scans.of(scans)], prepare=()).fingerprints
    scratch = np.zeros(len(points.aps), np.float32)
    s = similarities(Signals.of(points), np.arange(len(points)), search.PRINTED, 1, 2, scratch)
    assert not scratch.any()
    return s


def test_similarity_is_minus_the_rfd_and_never_infinite():
    heard = {"a": -50, "b": -60, "c": -70}, {"a": -53, "b": -64, "d": -70}, {"e": -50}
    s = similarity([scan(levels, Point(None, x, 0)) for x, levels in enumerate(heard)])
    rfd = 5 / (2 + math.log(2 / 4))
    assert s == pytest.approx(-rfd * np.array([[0, 1, 2], [1, 0, 2], [2, 2, 0]]))


def test_similarity_leaves_out_a_channel_that_one_point_did_not_listen_on():
    channels = {"a": 2412, "b": 5180}
    both = scan({"a": -50, "b": -60}, Point(None, 0, 0), channels)
    one = scan({"a": -53}, Point(None, 1, 0), channels, frequencies=(2412,))
    assert similarity([both, one])[0, 1] == pytest.approx(-3)


@pytest.mark.parametrize(
    ("places", "chain", "cluster", "expected"),
    [
        ((0, 5, 6, 9, 12), (0, 1, 1, 3, 4), (0, 0, 2, 2, 2), (0, 2, 2, 2, 2)),
        # Equal sizes: 5 is 2 m from the other's centroid and 6 is 3.5 m, so 5 moves.
        ((0, 5, 6, 8), (0, 1, 1, 3), (0, 0, 2, 2), (0, 2, 2, 2)),
        ((3, 5, 6, 12), (0, 1, 1, 3), (0, 0, 2, 2), (0, 0, 0, 2)),
    ],
)
def test_mending_favours_the_larger_cluster_then_the_nearer(places, chain, cluster, expected):
    cluster = np.array(cluster)
    geometry.mend(line(*places), np.array(chain), cluster)
    assert tuple(cluster) == expected


@given(st.integers(0, 2**32))
def test_mending_ends_with_no_chain_split(seed):
    random = np.random.default_rng(seed)
    xy, chain = random.integers(0, 8, (12, 2)).astype(float), np.empty(12, int)
    cluster = random.integers(0, 4, 12)
    geometry.link(xy, 2, chain)
    geometry.mend(xy, chain, cluster)
    assert len(set(zip(chain, cluster, strict=True))) == len(set(chain))


@pytest.mark.parametrize(
    ("sizes", "rfds", "expected"),
    [((1, 3, 14), (1, 2, 3), 2), ((4, 7), (1, 2), 0), ((4, 7), (2, 1), 1), ((4, 8), (1, 2), 1)],
)
def test_the_delegate_is_large_enough_and_then_nearest(sizes, rfds, expected):
    cluster, distance = np.repeat(range(len(sizes)), sizes), np.repeat(rfds, sizes)
    assert steps.delegate(cluster, np.arange(sum(sizes)), distance, 0.5) == expected


def test_the_position_is_from_the_three_best_of_the_delegate():
    rfds = {40: 1, 41: 1.125, 0: 8, 1: 8.125, 2: 8.25, 3: 8.375, 4: 8.5}
    found = explain(rfds, margin=10)
    assert [cluster["size"] for cluster in found["clusters"]] == [2, 5]
    assert found["delegate"] == {"cluster": 2, "size": 5, "mean_distance": pytest.approx(8.25)}
    assert xs(found["final_points"]) == [0, 1, 2]
    assert found["fix"]["x"] == pytest.approx(
        np.average([0, 1, 2], weights=[1 / 8, 1 / 8.125, 1 / 8.25])
    )
    for off in ({"delegate": False}, {"clustering": "none"}):
        assert xs(explain(rfds, margin=10, **off)["final_points"]) == [40, 41, 0]


def test_kmeans_clusters_the_thirteen_nearest_by_place():
    places = [100, 50, 51, *range(10), 10]
    found = explain({x: 1 + rank for rank, x in enumerate(places)}, "kmeans-wknn")
    assert [cluster["size"] for cluster in found["clusters"]] == [1, 2, 10]
    assert xs(found["final_points"]) == [0, 1, 2]


def test_on_names_alone_the_neighbours_vote():
    found = explain({Point("hall"): 1, Point("study"): 1.125, Point("attic"): 1.25})
    assert [point["point"] for point in found["final_points"]] == ["hall", "study", "attic"]
    assert (found["isolated"], found["fix"]["point"]) == ([], "hall")


def test_an_ap_seldom_heard_is_not_in_a_points_set_but_can_still_be_found():
    here, there = Point(None, 0, 0), Point(None, 50, 0)
    scans = [scan({"a": -50}, here)] * 9 + [scan({"a": -50, "b": -90, "rare": -90}, here)]
    site = RadioMap.from_scans([Scans.of([*scans, scan({"b": -40}, there)])], prepare=())
    nearest = site.explain({"a": -50, "rare": -90}, "wknn-sap")["neighbours"][0]
    assert (nearest["x"], nearest["distance"]) == (0, 0)
    assert site.locate({"rare": -88}, "wknn-sap").x == 0


def test_the_metres_widen_with_the_spacing_but_not_in_the_preset():
    site = small_map({Point(None, 10 * x, 0): {"a": -40 - x} for x in range(4)})
    assert site.locator("wknn-sap").settings["link_m"] == 22
    assert site.locator("wknn-sap", "paper").settings["link_m"] == 2
    with pytest.raises(UserError, match="damping"):
        site.locator("wknn-sap", damping=1)


def test_on_the_simulated_test_bed_the_defaults_beat_wknn():
    bed = sap_bed()
    site = RadioMap.from_scans([bed.survey], prepare=())
    truth = np.array([(head.point.x, head.point.y) for head in bed.test.heads])
    assert (len(site.fingerprints), len(np.unique(truth, axis=0))) == (160, 77)

    def error(name):
        fixes = site.locate_many(bed.test, name)
        return np.hypot(fixes.x - truth[:, 0], fixes.y - truth[:, 1]).mean()

    assert error("wknn-sap") < 0.9 * error("wknn")
