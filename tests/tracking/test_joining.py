import pytest
from hypothesis import given
from hypothesis import strategies as st

from collector.scans.joining import Completer, averaged, completed, lags, where_heard
from collector.scans.table import Scans
from surveydb.records import Point, Reading, Scan, Waypoint
from surveydb.walks import place_on_walk
from tests.sites import scan

CHANNELS = {"a": 2412, "b": 2437, "c": 5180}


def partial(levels, time, listened=None, **fields):
    frequencies = tuple(CHANNELS[ap] for ap in listened or levels)
    return scan(levels, channels=CHANNELS, time=time, frequencies=frequencies, **fields)


def levels_of(record):
    return {reading.bssid: reading.rssi for reading in record.readings}


def last(*scans):
    return list(map(Completer(), scans))[-1]


def test_a_partial_scan_takes_the_newest_reading_of_each_channel_that_it_lacks():
    whole = last(partial({"a": -70, "b": -60}, 0), partial({"a": -50}, 1), partial({"c": -80}, 3))
    assert {(r.bssid, r.rssi, r.age) for r in whole.readings} == {
        ("a", -50, 2),
        ("b", -60, 3),
        ("c", -80, None),
    }
    assert whole.frequencies == (2412, 2437, 5180)


def test_an_ap_that_was_listened_for_and_not_heard_stays_unheard():
    assert levels_of(last(partial({"a": -50}, 0), partial({"b": -60}, 1, "ab"))) == {"b": -60}


@pytest.mark.parametrize(
    "fields",
    [
        {"time": 5},
        {"time": -1},
        {"time": None},
        {"time": 1, "device": "other"},
        {"time": 1, "boot": "next"},
        {"time": 1, "visit": "next"},
        {"time": 1, "point": Point("hall")},
    ],
    ids=str,
)
def test_nothing_is_taken_from_another_time_device_or_visit(fields):
    assert levels_of(last(partial({"a": -50}, 0), partial({"b": -60}, **fields))) == {"b": -60}


def test_a_cached_scan_loses_its_stale_readings():
    ages = {"a": 30.0, "b": 39.5, "c": 41.0}
    cached = Scan([Reading(ap, -50, age=age) for ap, age in ages.items()])
    (chunk,) = completed([Scans.of([Scan([]), cached, scan({"a": -1})])])
    assert [set(levels_of(each)) for each in chunk] == [set(), {"a", "b"}, {"a"}]


def test_a_phone_is_taken_to_lag_less_than_its_readings():
    scans = [Scan([Reading("a", -50, age=1), Reading("b", -50, age=age)]) for age in (2, 7)]
    assert lags(Scans.of(scans)).tolist() == [0, 2]


STEPS = st.tuples(
    st.sampled_from("abc"),
    st.floats(0, 6) | st.floats(10, 12),
    st.sampled_from("xy"),
    st.booleans(),
)


@given(st.lists(STEPS, max_size=12), st.integers(0, 12))
def test_chunks_are_completed_as_single_scans_are(steps, cut):
    scans = [
        partial({ap: -50 - at}, time, device=device)
        if live
        else Scan([Reading(ap, -50, age=time), Reading("d", -60, age=1)], device=device)
        for at, (ap, time, device, live) in enumerate(steps)
    ]
    chunks = completed([Scans.of(scans[:cut]), Scans.of(scans[cut:])])
    assert [each for chunk in chunks for each in chunk] == list(map(Completer(), scans))


def test_scans_on_the_same_channels_are_remembered_for_a_later_chunk():
    same = Scans.of([partial({"a": -70}, 0), partial({"a": -50}, 1)])
    _, (later,) = completed([same, Scans.of([partial({"b": -60}, 2)])])
    assert levels_of(later) == {"a": -50, "b": -60}


def test_averaging_is_over_the_scans_that_heard_an_ap_within_a_visit():
    scans = [
        scan({"a": -40}),
        scan({"a": -50, "b": -70}),
        scan({"a": -60}),
        scan({"a": -80}, visit="2"),
    ]
    (chunk,) = averaged([Scans.of(scans)], 2)
    assert list(map(levels_of, chunk)) == [
        {"a": -40},
        {"a": -45, "b": -70},
        {"a": -55, "b": -70},
        {"a": -80},
    ]


def test_a_scan_of_a_walk_is_mapped_where_its_readings_were_heard():
    scans = [partial({"a": -50}, 2, visit="walk"), partial({"b": -50}, 6, visit="walk")]
    for each in scans:
        place_on_walk(each, [Waypoint(0, 0, 0), Waypoint(10, 20, 0)])
    (chunk,) = completed([Scans.of(scans)])
    assert lags(chunk).tolist() == [0, 2]
    assert [head.point.x for head in where_heard(chunk)] == [4, 8]
    assert [head.point.x for head in chunk.heads] == [4, 12]
