"""Taps, their correction, and what happens when the connection or the scanner fails."""

import time

import pytest
from playwright.sync_api import expect

from tests.page.driving import DESKTOP, Scanner, api, site, until


def points(server):
    return [each["point"] | {"scans": each["scans"]} for each in site(server)["points"]]


def test_a_point_is_renamed_and_moved_offline_then_dropped_and_brought_back(
    visit, gridded, building
):
    user = visit(gridded)
    with Scanner(gridded, building, period=0.02):
        user.sees("Tap where you stand")
        user.tap(5, 5)
        user.sees("Saved 30 scans")
    user.tap(5, 5)
    user.context.set_offline(True)
    user.press("Rename")
    user.save(name="desk")
    user.sees("desk")
    user.press("Move")
    user.tap(15, 10)
    user.context.set_offline(False)
    until(lambda: points(gridded)[0]["x"] > 10)
    (moved,) = points(gridded)
    assert moved == pytest.approx(
        {"name": "desk", "x": 15, "y": 10, "floor": 0, "scans": 30}, abs=0.15
    )
    user.press("Drop")
    until(lambda: not points(gridded))
    user.toast.get_by_role("button", name="Undo").tap()
    assert until(lambda: points(gridded)) == [moved]


def test_a_stray_touch_does_not_end_a_point(visit, gridded, building):
    user = visit(gridded)
    with Scanner(gridded, building, period=1):
        user.sees("Tap where you stand")
        user.tap(5, 5)
        user.sees("APs heard")
        user.tap(15, 10)
        expect(user.toast).to_contain_text("Still scanning")
        assert len(until(lambda: points(gridded))) == 1
        user.press("Cancel")
        until(lambda: not points(gridded))


def test_a_walk_labels_the_scans_between_its_waypoints(visit, gridded, building):
    user = visit(gridded, DESKTOP)
    with Scanner(gridded, building):
        user.press("Walk")
        for x in 2, 12, 9:
            user.tap(x, 7.5)
            time.sleep(0.3)
        user.press("Undo tap")
        user.tap(22, 7.5)
        user.press("Finish walk")
        user.sees("Saved")
    (walk,) = site(gridded)["walks"]
    assert [mark["x"] for mark in walk["waypoints"]] == pytest.approx([2, 12, 22], abs=0.1)
    assert walk["scans"] > 1
    user.press("Undo")
    until(lambda: not site(gridded)["walks"])


def test_taps_in_a_dead_zone_outlive_the_page_and_a_wrong_clock(visit, gridded, building):
    user = visit(gridded)
    user.page.add_init_script("const real = Date.now; Date.now = () => real() - 86_400_000")
    user.page.reload()
    with Scanner(gridded, building, period=0.1):
        user.page.get_by_label("Scans at each point").select_option("5")
        user.context.set_offline(True)
        expect(user.page.locator(".offline")).to_be_visible()
        for kept, x in enumerate((4, 20), 1):
            user.tap(x, 3)
            expect(user.page.locator(".offline")).to_contain_text(f"{kept} change")
            user.sees("scans to follow")
        user.page.goto("about:blank")
    assert not points(gridded)
    user.context.set_offline(False)
    user.page.goto(gridded.url)
    until(lambda: len(points(gridded)) == 2)
    assert [(round(each["x"]), each["scans"]) for each in points(gridded)] == [
        (4, 5),
        (20, 5),
    ]
    user.sees("Saved 5 scans")


def test_a_scanner_that_stops_midway_is_reported_and_retried(visit, gridded, building):
    user = visit(gridded)
    with Scanner(gridded, building, period=0.5) as scanner:
        user.sees("Tap where you stand")
        user.tap(5, 5)
        until(lambda: any(each["scans"] for each in points(gridded)))
        place, scanner.at = scanner.at, None
        user.sees("No scans are arriving")
        scanner.period = 0.02
        user.press("Retry")
        scanner.move(place)
        user.sees("Saved 30 scans")
    assert [each["scans"] for each in points(gridded)] == [30]


def test_hearing_nothing_is_said_at_the_point(visit, gridded, building):
    user = visit(gridded)
    with Scanner(gridded, building, period=0.02) as scanner:
        scanner.deaf = True
        user.sees("Its scans are empty")
        user.tap(5, 5)
        user.sees("Nothing was heard")
        user.press("Map")
        user.press("Build map")
        user.sees("The map was not built")
        user.press("Survey")
        scanner.deaf = False
        user.press("Retry")
        user.sees("Saved 30 scans")


def test_among_several_scanners_none_is_guessed(visit, gridded, building):
    with Scanner(gridded, building, "mine", 0.02), Scanner(gridded, building, "theirs", 0.2):
        until(lambda: len(api(gridded, "/api/devices").json()) == 2)
        user = visit(gridded)
        user.sees("Which scanner")
        user.tap(5, 5)
        expect(user.toast).to_contain_text("Choose a scanner")
        user.page.get_by_role("button", name="mine").tap()
        user.tap(5, 5)
        user.sees("Saved 30 scans")
    assert [each["device"] for each in site(gridded)["visits"]] == ["mine"]


def test_scans_of_an_unknown_time_are_dated_by_their_tap(visit, gridded):
    tap = {
        "device": "pi",
        "now": 0,
        "start": -100,
        "samples": 2,
        "point": {"x": 5, "y": 5, "floor": 0},
    }
    api(gridded, "/api/visits/in-the-cellar", "PUT", json=tap)
    heard = {"readings": [{"bssid": "a", "rssi": -50}], "device": "pi", "boot": "lost"}
    scans = [heard | {"time": 1000 + at, "monotonic": at} for at in (1, 2)]
    api(gridded, "/api/scans", "POST", json={"scans": scans, "clocks": {"time": time.time()}})
    user = visit(gridded)
    user.sees("pi sent 2 scans whose time is not known")
    user.press("Say when they were taken")
    user.dialog.get_by_text("As you tapped").tap()
    until(lambda: points(gridded)[0]["scans"] == 2)
    expect(user.panel).not_to_contain_text("not known")
