import tracemalloc

import numpy as np
import pytest
from msgspec.structs import replace

from collector.locating.stream import Method, locate_stream
from collector.scans.table import Scans
from collector.simulation.office import stroll
from collector.tracking import tracker
from tests.tracking.test_tracker import BUILDING, HERE, THERE, log, site, smoothed, tracked  # noqa: F401


@pytest.mark.parametrize("length", [355, 356, 357, 700])
def test_smoothing_in_blocks_gives_the_same_track(site, monkeypatch, length):  # noqa: F811
    scans = log((stroll(BUILDING, rooms=12) + [HERE] * 700)[:length])
    whole = smoothed(site, scans)
    monkeypatch.setattr(tracker, "BLOCK", 100)
    blocks = smoothed(site, scans)
    assert np.r_[blocks.x, blocks.radius] == pytest.approx(np.r_[whole.x, whole.radius], abs=1e-3)


def test_a_table_in_any_order_is_smoothed_by_its_times(site):  # noqa: F811
    scans = log(stroll(BUILDING), monotonic=None, boot=None)
    order = np.random.default_rng(0).permutation(len(scans))
    assert list(smoothed(site, [scans[at] for at in order])) == list(smoothed(site, scans)[order])


def test_smoothing_keeps_little_for_each_scan(site, monkeypatch):  # noqa: F811
    monkeypatch.setattr(tracker, "BLOCK", 500)
    scans = [replace(scan, time=None, monotonic=None) for scan in log([HERE] * 500)]

    def peak(chunks):
        tracemalloc.start()
        stream = (Scans.of(scans) for _ in range(chunks))
        answers = locate_stream([site.locator()], stream, Method(smooth=True))
        assert sum(len(fixes) for _, (fixes,) in answers) == chunks * len(scans)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    peak(1)  # Loads the compiled code.
    assert (peak(16) - peak(4)) / (12 * len(scans)) < 400


@pytest.mark.parametrize("way", [tracked, smoothed])
def test_unrelated_scans_keep_their_own_fixes(site, way):  # noqa: F811
    scans = log([HERE, replace(THERE, floor=1)] * 30 + [HERE] * 40)
    single, fixes = site.locate_many(scans), way(site, scans)
    for column in ("point", "x", "radius"):
        assert getattr(fixes, column)[6:60] == pytest.approx(getattr(single, column)[6:60])
    assert fixes.x[80:].std() < single.x[80:].std() / 2
