"""Undo and Redo, lost answers, slow requests, and slips at the keyboard."""

import time

import pytest
from playwright.sync_api import expect

from collector.cli import main
from surveydb.records import Point
from tests.page.driving import DESKTOP, Scanner, site, until

STATE = "import('/static/state.js').then(module => module.state)"


def places(server):
    return [round(each["point"]["x"]) for each in site(server)["points"]]


def survey(user, *xs):
    for x in xs:
        user.tap(x, 5)
        user.sees("Stand still")
        user.sees("Saved 30 scans")


def test_undo_names_the_last_edit_and_outlasts_a_reload(visit, gridded, building):
    user = visit(gridded)
    with Scanner(gridded, building, period=0.02):
        user.sees("Tap where you stand")
        survey(user, 5, 15)
        user.press("Undo")
        until(lambda: places(gridded) == [5])
        user.press("Redo")
        until(lambda: places(gridded) == [5, 15])
        user.page.reload()
        user.sees("Undo: Survey 1")
        user.press("Undo")
        until(lambda: places(gridded) == [5])
    user.tap(20, 10)
    user.press("Cancel")
    user.sees("Undo: Drop a visit")
    assert places(gridded) == [5]
    user.panel.get_by_role("button", name="Undo").tap()
    until(lambda: places(gridded) == [5, 20])


def test_undo_takes_back_a_name_alone_also_in_a_dead_zone(visit, gridded, building):
    user = visit(gridded, DESKTOP)
    with Scanner(gridded, building, period=0.02):
        user.sees("Tap where you stand")
        survey(user, 5)
    user.tap(5, 5)
    user.press("Rename")
    user.save(name="desk")
    user.press("Plan")
    user.press("Origin")
    user.tap(0, 0)
    user.save(x=23)
    user.sees("Undo: Set the origin of floor 0")
    user.press("Survey")
    user.sees("to desk")
    user.context.set_offline(True)
    user.panel.get_by_role("button", name="Undo").click()
    user.sees("Redo: Rename")
    user.context.set_offline(False)
    until(lambda: "name" not in site(gridded)["points"][0]["point"])
    assert places(gridded) == [28]


def test_a_scale_whose_answer_is_lost_is_set_once(visit, empty):
    def lose(route):
        route.fetch()
        route.abort()

    user = visit(empty, DESKTOP)
    user.press("Blank grid")
    user.save(width=30, height=20)
    user.press("Plan")
    user.press("Scale")
    user.tap(0, 10)
    user.tap(30, 10)
    user.page.route("**/api/plans?*", lose, times=1)
    user.answer(length=45)
    expect(user.dialog).to_contain_text("does not answer")
    until(lambda: user.page.evaluate(f"{STATE}.then(s => s.site.plans[0].width > 40)"))
    user.save()
    assert site(empty)["plans"][0]["width"] == pytest.approx(45, abs=0.2)
    user.press("Undo")
    until(lambda: site(empty)["plans"][0]["width"] == 30)


def test_a_walk_is_timed_by_a_quick_request_and_returns_when_dropped(visit, gridded, building):
    def delay(route):
        time.sleep(4)
        route.continue_()

    user = visit(gridded, DESKTOP)
    with Scanner(gridded, building, period=0.1):
        user.press("Walk")
        user.context.set_offline(True)
        user.tap(2, 7.5)
        user.press("Finish walk")
        expect(user.toast).to_contain_text("needs a second tap")
        user.tap(22, 7.5)
        ended = time.time()
        assert not user.toast.inner_text()
        user.press("Finish walk")
        user.page.route("**/api/visits/*", delay, times=1)
        user.context.set_offline(False)
        user.sees("Saved")
    until(lambda: not user.page.evaluate("JSON.parse(localStorage['wifiloc-outbox']).length"))
    (walk,) = site(gridded)["walks"]
    assert walk["waypoints"][-1]["monotonic"] == pytest.approx(ended, abs=1)
    user.panel.get_by_text("20.0 m").click()
    user.press("Drop this walk")
    until(lambda: not site(gridded)["walks"])
    user.panel.get_by_role("button", name="Undo").click()
    assert until(lambda: site(gridded)["walks"]) == [walk]


def test_taking_back_a_walks_only_tap_is_no_failure(visit, gridded, building):
    user = visit(gridded)
    with Scanner(gridded, building):
        user.press("Walk")
        user.tap(2, 7.5)
        until(lambda: site(gridded)["walks"])
        user.press("Undo tap")
        user.sees("Undo: Drop a walk")
        until(lambda: not user.page.evaluate("JSON.parse(localStorage['wifiloc-outbox']).length"))
        assert "scanning again" not in user.toast.inner_text()


def test_rooms_are_offered_by_name_and_the_first_floor_gets_its_number(visit, empty, building):
    user = visit(empty)
    user.press("Survey rooms by name instead")
    with Scanner(empty, building, period=0.02) as scanner:
        scanner.move(Point(None, 2, 3, 0))
        user.press("Name this room")
        user.answer("Scan", name="  ")
        expect(user.dialog).to_contain_text("is blank")
        user.save("Scan", name="kitchen")
        user.sees("kitchen30 scans")
        user.press("Name this room")
        user.press("kitchen")
        user.save("Scan")
        user.sees("kitchen60 scans")
    user.press("Plan")
    user.press("Add floor")
    user.press("Blank grid")
    user.save(building="Annex")
    user.press("Name it")
    user.save(floor=0, building="Main")
    (room,) = site(empty)["points"]
    assert room["point"] == {"name": "kitchen", "floor": 0, "building": "Main"}


def test_enter_taps_only_a_marked_middle_and_an_import_shows(visit, gridded, building, tmp_path):
    user = visit(gridded, DESKTOP)
    with Scanner(gridded, building, period=0.02):
        user.sees("Tap where you stand")
        user.page.locator("#marks").press("Enter")
        expect(user.page.locator("#marks")).to_have_class("aiming")
        user.sees("Tap where you stand")
        user.page.locator("#marks").press("Enter")
        user.sees("Saved 30 scans")
    (tmp_path / "more.csv").write_text("point,floor,02:00:00:00:00:01\npantry,0,-50\n")
    line = ["import", str(tmp_path / "more.csv"), "--db", str(tmp_path / "survey.db")]
    main(line, standalone_mode=False)
    user.sees("pantry")
    assert len(site(gridded)["points"]) == 2
