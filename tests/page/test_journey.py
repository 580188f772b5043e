"""From an empty file to a moving dot, by the page alone."""

import re

import pytest
from playwright.sync_api import expect

from surveydb.records import Point
from tests.page.driving import DESKTOP, PHONE, Scanner, api, site, spot, until

DOT = 0x34, 0x78, 0xF6


@pytest.mark.parametrize("screen", [PHONE, DESKTOP], ids=["phone", "desktop"])
def test_from_an_empty_file_to_a_moving_dot(visit, empty, building, screen):
    user = visit(empty, screen)
    user.sees("Add a floor plan")
    for tab in "Live", "Map":
        user.press(tab)
        user.sees("Nothing surveyed yet")
    user.press("Plan")
    user.press("Blank grid")
    user.save(width=24, height=15)
    user.sees("Connect a scanner")

    places = [(3, 3), (12, 3), (21, 3), (21, 12), (12, 12), (3, 12)]
    with Scanner(empty, building) as scanner:
        user.page.get_by_label("Scans at each point").select_option("5")
        for done, place in enumerate(places, 1):
            scanner.move(Point(None, *place, 0))
            user.tap(*place)
            until(lambda: sum(each["scans"] for each in site(empty)["points"]) == 5 * done)  # noqa: B023
            user.sees("Saved 5 scans")
        stored = [(each["point"]["x"], each["point"]["y"]) for each in site(empty)["points"]]
        assert stored == [pytest.approx(place, abs=0.15) for place in places]

        scanner.period = 0.3
        user.press("Map")
        user.press("Build map")
        user.sees("Expect errors of")
        user.press("Live")
        middle = user.pixel(12, 7)[0]
        scanner.move(Point(None, 3, 3, 0))
        until(lambda: spot(user, DOT)[0] < middle - 30)
        scanner.move(Point(None, 21, 3, 0))
        until(lambda: spot(user, DOT)[0] > middle + 30)
        user.sees(re.compile(r"± [\d.]+ m"))
    assert user.page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_rooms_by_name_need_no_plan(visit, empty, building):
    user = visit(empty)
    user.press("Survey rooms by name instead")
    with Scanner(empty, building) as scanner:
        for name, x in ("kitchen", 2), ("hall", 22):
            scanner.move(Point(None, x, 3, 0))
            user.press("Name this room")
            user.save("Scan", name=name)
            user.sees(f"{name}30 scans")
        scanner.period = 0.3
        user.press("Map")
        user.press("Build map")
        user.sees("Right room")
        user.press("Live")
        expect(user.panel.locator("h1")).to_have_text("hall")


def test_the_command_for_a_new_device_has_a_key_that_uploads_but_cannot_read(visit, gridded):
    user = visit(gridded)
    user.press("Get the command")
    user.answer("Continue", name="pi")
    command = user.page.locator("code").inner_text()
    sudo = re.escape('sudo --preserve-env=COLLECTOR_TOKEN "$(which agent)"')
    secret, url = re.fullmatch(
        rf"COLLECTOR_TOKEN=(\w+) {sudo} scan --upload (\S+)", command
    ).groups()
    user.context.grant_permissions(["clipboard-read"])
    user.press("Copy")
    assert user.page.evaluate("navigator.clipboard.readText()") == command
    assert url == gridded.url
    assert api(gridded, "/api/site", token=secret).status_code in (401, 403)
    scan = {"readings": [{"bssid": "02:00:00:00:00:01", "rssi": -61}], "device": "wlan0"}
    api(gridded, "/api/scans", "POST", token=secret, json={"scans": [scan]}).raise_for_status()
    user.press("Done")
    user.sees("Tap where you stand")
