import numpy as np
import pytest

from collector.evaluation.scoring import Trial
from collector.evaluation.testing import evaluate
from collector.maps.fixes import OK, UNKNOWN, Fixes
from collector.scans.table import Scans
from surveydb.records import Point
from tests.sites import scan, small_map


def test_metrics_by_hand():
    points = [Point(None, 0, 0, 0), Point(None, 10, 0, 0), Point(None, 0, 0, 2)]
    truth = [Point(None, x, 0, 0) for x in (1, 2, 3, 4, 5)]
    zeros = np.array([0, 0, 0, 0, np.nan])
    rows, status = np.array([0, 0, 1, 2, -1]), np.array([OK] * 4 + [UNKNOWN])
    metrics = Trial(truth, Fixes(points, rows, zeros, zeros, zeros, zeros + 3, status)).metrics()
    expected = {
        "scans": 5,
        "located": 4,
        "mean": 2.5,
        "median": 2.5,
        "max": 4,
        "floor_accuracy": 0.75,
        "point_accuracy": 0.5,
        "radius_coverage": 0.75,
        "ipin_score": (3 + 34) / 2,
    }
    assert {key: metrics[key] for key in expected} == pytest.approx(expected)


def test_names_alone_have_no_metres():
    points, nothing = [Point("hall"), Point("yard")], np.full(3, np.nan)
    fixes = Fixes(points, np.array([0, 1, 0]), nothing, nothing, nothing, nothing, np.zeros(3, int))
    metrics = Trial([points[0], points[1], Point("attic")], fixes).metrics()
    assert metrics["point_accuracy"] == pytest.approx(2 / 3)
    assert metrics["mean"] is metrics["radius_coverage"] is metrics["ipin_score"] is None


def test_evaluate_completes_partial_scans_just_as_locate_does():
    channels = {f"ap{at}": 2412 + 5 * at for at in range(8)}
    places = {
        Point(None, x, 0): {ap: -40 - x * at for at, ap in enumerate(channels)} for x in (0, 5)
    }
    site = small_map(places, channels=channels)
    scans = [
        scan({ap: -41 - at**2}, Point(None, 2, 0), channels, monotonic=at, frequencies=(mhz,))
        for at, (ap, mhz) in enumerate(channels.items())
    ]
    trials = evaluate(site, [Scans.of(scans)], {"wknn": site.locator("wknn")})
    assert trials["wknn"].fixes == site.locate_many(scans, "wknn")
