"""What FIND3's clients do beyond the usual, and FIND3's lists."""

from surveydb.records import Point
from tests.server.helpers import HERE, Client, scans_at
from tests.server.test_protocols import android, levels

FAR = Point(None, 21.0, 12.0, 0)


def test_a_level_that_is_no_dbm_costs_only_its_reading(empty):
    family = empty.secret("home", "find3")
    empty.ok("POST", "/data", android(family, {"a": -50, "b": 127, "c": -9999, "d": "-60"}))
    assert [(r.bssid, r.rssi) for r in empty.stored[0].readings] == [("a", -50), ("d", -60)]


def test_a_phones_cached_result_is_stored_once_and_labels_no_other_place(empty):
    family, (first, second) = empty.secret("home", "find3"), levels(count=2)
    for wifi, place in ((first, "den"), (first, "den"), (first, "hall"), (second, "hall")):
        assert empty.ok("POST", "/data", android(family, wifi, place))["success"]
    empty.ok("POST", "/data", android(family, second, "hall", "another phone"))
    assert [scan.point.name for scan in empty.stored] == ["den", "hall", "hall"]


def test_the_lists_show_only_the_familys_own_devices(empty):
    family, other = empty.secret("home", "find3"), empty.secret("next-door", "find3")
    with Client(empty.url, None) as phone:
        for place, where in (("den", HERE), ("hall", FAR)):
            for wifi in levels(where, 8):
                phone.ok("POST", "/data", android(family, wifi, place))
        phone.ok("GET", f"/api/v1/calibrate/{family}")
        for secret, name, where in ((family, "pixel", HERE), (family, "b", FAR), (other, "c", FAR)):
            phone.ok("POST", "/data", android(secret, levels(where)[0], device=name))

        def ask(what, **query):
            return phone.ok("GET", f"/api/v1/{what}/{family}", **query)

        assert ask("devices")["devices"] == ["b", "pixel"]
        places = {
            at["device"]: at["prediction"]["location"] for at in ask("locations")["locations"]
        }
        assert places == {"b": "hall", "pixel": "den"}
        groups = ask("by_location", num_scanners=1)["locations"]
        assert {at["devices"][0]["device"]: at["location"] for at in groups} == places
        passive = {"randomized": False, "num_scanners": 1, "active_mins": 0}  # Clients read these.
        assert passive.items() < groups[0]["devices"][0].items()
        assert ask("by_location", history=0)["locations"] == []
        assert ask("efficacy")["efficacy"]["accuracy_breakdown"] == {"den": 1, "hall": 1}


def test_efficacy_gives_a_held_out_point_credit_for_its_nearest_neighbour(empty):
    family = empty.secret("home", "find3")
    for x in (3.0, 4.0, 20.0, 21.0):
        point = Point(None, x, 3.0, 0)
        empty.upload(scans_at(point, 8, point=point))
    empty.ok("GET", f"/api/v1/calibrate/{family}")
    shares = empty.ok("GET", f"/api/v1/efficacy/{family}")["efficacy"]["accuracy_breakdown"]
    assert shares == {"3,3": 1, "4,3": 1, "20,3": 1, "21,3": 1}
