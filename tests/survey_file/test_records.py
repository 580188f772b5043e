import pytest
from hypothesis import given
from hypothesis import strategies as st

from surveydb.errors import UserError
from surveydb.jsonform import MAX_LINE_BYTES, dump_scan, parse_scan
from surveydb.records import Point, Reading, Scan, Waypoint
from surveydb.site import Georeference, Room
from surveydb.text import ap_id, printable, ssid_bytes, ssid_text
from surveydb.walks import position_at


@pytest.mark.parametrize(
    "text", ["02:AB:00:00:00:0C", "02-ab-00-00-00-0c", " 02AB0000000C", "02ab.0000.000c"]
)
def test_every_spelling_of_a_mac_is_one_ap(text):
    assert ap_id(text) == "02:ab:00:00:00:0c"


@given(st.binary(max_size=32) | st.text("\\x1be9é").map(str.encode))
def test_ssids_are_kept_whole_and_harmless(raw):
    text = ssid_text(raw)
    assert ssid_bytes(text) == raw
    assert printable(text) == text


def test_ordinary_ssids_and_ids_stay_as_they_are():
    assert ssid_text("Café ☕ a:b\\c".encode()) == "Café ☕ a:b\\c"
    assert ssid_text(b"caf\xe9\x1b[2J") == "caf\\xe9\\x1b[2J"
    assert ap_id("WAP001") == "WAP001"


@pytest.mark.parametrize(
    ("text", "point"),
    [
        ("12.5,3", Point(None, 12.5, 3)),
        ("-1, -2", Point(None, -1, -2)),
        ("kitchen", Point("kitchen")),
        ("101", Point("101")),
        ("hall, east", Point("hall, east")),
        ("kitchen = 12.5,3", Point("kitchen", 12.5, 3)),
    ],
)
def test_points_as_typed(text, point):
    assert Point.parse(text) == point


@pytest.mark.parametrize(
    "text",
    [
        "",
        "12,5,3",
        "kitchen=",
        "kitchen=1",
        "nan,1",
        "1e99,0",
        "12.5,",
        "12.5,3o",
        "12.5 3",
        "caf\udce9",
    ],
)
def test_a_slip_is_not_taken_for_a_name(text):
    with pytest.raises(UserError, match="is not a point"):
        Point.parse(text)


def test_json_round_trip():
    readings = [Reading("02:00:00:00:00:01", -61.5, 2412, 0.25, "a\\xff")]
    scan = Scan(readings, "id", "pi", 1e9, "boot", 5.0, (2412,), Point("hall", 1, 2, -1), "visit")
    assert parse_scan(dump_scan(scan)) == scan


def test_json_is_tidied():
    scan = parse_scan(
        """{"extra": 1, "readings": [{"bssid": "02-00-00-00-00-0A", "rssi": -70, "age": 9},
        {"bssid": "02:00:00:00:00:0a", "rssi": "-60", "age": 1}, {"bssid": "b", "rssi": 0}]}"""
    )
    assert scan.readings == [Reading("02:00:00:00:00:0a", -60, age=1)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{}", "readings"),
        ('{"readings": [{"bssid": "a", "rssi": 61}]}', r"readings\[0\].rssi"),
        ('{"readings": [{"bssid": "a", "rssi": "nan"}]}', "rssi"),
        ('{"readings": [], "point": {"x": 1}}', "both x and y"),
        ('{"a": ' + "[" * 100_000, "not a scan"),
        (" " * (MAX_LINE_BYTES + 1), "limit"),
    ],
    ids=range(6),
)
def test_bad_json_names_the_cause(text, cause):
    with pytest.raises(UserError, match=cause):
        parse_scan(text)


def test_positions_between_waypoints():
    walk = [Waypoint(0, 0, 0, 1), Waypoint(10, 10, 5, 1), Waypoint(20, 10, 5, 2)]
    assert position_at(walk, 4) == Point(None, 4, 2, 1)
    assert position_at(walk, 20) == Point(None, 10, 5, 2)
    assert [position_at(walk, moment) for moment in (-1, 15, 21)] == [None] * 3


def test_georeference_follows_two_known_places():
    # A thousandth of a degree north, at 45 degrees, is 111.13 m. Here it lies along x.
    tie = Georeference.through((0, 0), (45, 7), (111.13, 0), (45.001, 7))
    assert (tie.rotation, tie.scale) == pytest.approx((90, 1), abs=1e-3)
    assert tie.to_geographic(0, -78.85) == pytest.approx((45, 7.001), abs=1e-6)
    assert tie.to_site(*tie.to_geographic(3, 4)) == pytest.approx((3, 4))


def test_a_room_holds_only_points_inside_it_on_its_floor():
    room = Room("L", 1, None, ((0, 0), (4, 0), (4, 2), (2, 2), (2, 4), (0, 4)))
    assert room.holds(Point(None, 1, 3, 1))
    assert not room.holds(Point(None, 3, 3, 1))
    assert not room.holds(Point(None, 1, 3, 2))
