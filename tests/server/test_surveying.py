"""Surveying from the page. Times are seconds before the test began, on each party's own clock."""

import io
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from surveydb.records import Point, Waypoint
from surveydb.survey import Survey
from surveydb.taps.arrivals import Arrival
from surveydb.taps.labelling import Tap, Taps
from tests.server.helpers import HERE, scans_at, serving

THERE = Point(None, 9.0, 3.0, 0)


class Story:
    """A phone and a Pi whose clocks agree with nothing."""

    def __init__(self, client):
        self.client, self.began = client, time.time()

    def now(self):
        return time.time() - self.began

    def tap(self, name, start, point=HERE, samples=5, **more):
        body = {"device": "pi", "now": self.now(), "start": start, "samples": samples}
        return self.client.ok("PUT", f"/api/visits/{name:-<8}", body | {"point": point} | more)

    def send(self, moments, boot="first", booted=-5000, running=None, **fields):
        scans = [
            scans_at(id=str(at), time=86_400.0 - at, boot=boot, monotonic=at - booted, **fields)[0]
            for at in moments
        ]
        boot, booted = running or (boot, booted)
        clocks = {"time": 0, "boot": boot, "monotonic": self.now() - booted}
        return self.client.upload(scans, clocks=clocks)

    def labels(self):
        return {int(scan.id): scan.point for scan in self.client.stored if scan.point}

    def visits(self):
        return self.client.ok("GET", "/api/site")["visits"]


@pytest.fixture
def story(empty):
    return Story(empty)


@pytest.mark.parametrize("phone_first", [True, False])
def test_a_dead_zone_and_wrong_clocks_lose_no_label(story, phone_first):
    scans = range(-200, 0, 4)
    if not phone_first:
        story.send(scans)
    first = story.tap("one", -102, samples=2)
    story.tap("two", -62, THERE, samples=3)
    assert first["state"] == ("waiting" if phone_first else "done")
    story.send(scans)
    assert story.labels() == {-100: HERE, -96: HERE, -60: THERE, -56: THERE, -52: THERE}
    assert [(v["state"], v["scans"]) for v in story.visits()] == [("done", 2), ("done", 3)]


def test_labels_outlast_a_reboot_of_the_device_and_of_the_server(tmp_path):
    with serving(tmp_path) as client:
        story = Story(client)
        story.send([-300])
        story.tap("one", -102, samples=2)
    with serving(tmp_path) as story.client:
        story.send([-108, -100, -96, -92], running=("second", -20))
        assert story.labels() == {-100: HERE, -96: HERE}


def test_a_stay_ends_at_stop_or_at_the_next_tap(story):
    story.send(range(-100, -60, 4))
    story.tap("one", -102, samples=30)
    story.tap("two", -94, THERE, samples=30, end=-86)
    assert story.labels() == {-100: HERE, -96: HERE, -92: THERE, -88: THERE}


def test_a_scanner_that_fails_in_a_point_is_reported_and_can_be_retried(story):
    story.tap("one", -102)
    story.send([-100, -99])
    (visit,) = story.visits()
    assert visit["state"] == "waiting" and "scanner has stopped" in visit["message"]
    story.send([-40, -39, -38])  # By now the surveyor may be anywhere.
    (visit,) = story.visits()
    assert visit["state"] == "failed" and "after 2 of 5" in visit["message"]
    story.client.ok("DELETE", f"/api/visits/{visit['id']}")
    assert story.client.ok("GET", "/api/site")["points"] == []
    assert story.tap("again", -45, samples=3)["state"] == "done"
    assert story.labels() == dict.fromkeys([-40, -39, -38], HERE)


def test_hearing_nothing_is_reported_at_the_point(story):
    story.tap("one", -12, samples=2)
    story.send([-10, -9], readings=[])
    (visit,) = story.visits()
    assert visit["state"] == "failed" and "Nothing was heard" in visit["message"]


def test_a_throttled_phone_has_its_real_scans_counted_and_its_trouble_shown(story):
    story.tap("one", -125)
    scans = [scans_at(boot=None, monotonic=None, time=t)[0] for t in (-120, -90, -60, -30, -1)]
    scans[2].readings = []
    story.client.upload(scans, clocks={"time": story.now()})
    assert [(visit["state"], visit["scans"]) for visit in story.visits()] == [("recording", 4)]
    (device,) = story.client.ok("GET", "/api/devices")
    assert device["state"] == "slow" and "throttling" in device["message"]
    story.client.upload(scans_at(device="deaf", readings=[]))
    assert story.client.ok("GET", "/api/devices")[0]["state"] == "empty"


def test_a_walk_is_interpolated_across_a_reboot_and_can_be_undone(story):
    marks = [Waypoint(-200, 0, 0, 0), Waypoint(-100, 10, 0, 0), Waypoint(0, 10, 10, 0)]
    story.send([-210, -180, -150])
    story.tap("walk", -200, None, waypoints=marks)
    story.send([-50], "second", -60)
    places = {at: (point.x, point.y) for at, point in story.labels().items()}
    expected = {-180: (2, 0), -150: (5, 0), -50: (10, 5)}
    assert places == {at: pytest.approx(xy, abs=0.3) for at, xy in expected.items()}
    (walk,) = story.client.ok("GET", "/api/site")["walks"]
    assert walk["scans"] == 3
    story.client.ok("DELETE", f"/api/visits/{walk['id']}")
    assert story.labels() == {}
    story.client.ok("POST", f"/api/visits/{walk['id']}/restore")
    assert len(story.labels()) == 3
    story.tap("walk", -200, None, waypoints=marks[:2])
    assert set(story.labels()) == {-180, -150}


def test_a_walk_from_before_the_survey_had_floors_holds_up_no_upload(story):
    story.tap("walk", -60, None, waypoints=[Waypoint(-60, 0, 0), Waypoint(-20, 4, 0)])
    story.tap("one", -10)
    assert story.send([-40])["stored"] == len(story.labels()) == 1


def test_points_can_be_moved_dropped_and_restored(story):
    story.send([-10])
    path = f"/api/points/{story.tap('one', -12, samples=1)['point_key']}"
    story.client.ok("PUT", path, moved := Point("desk", 4.0, 5.0, 0))
    story.tap("one", -12, samples=1)  # A phone may send it twice.
    assert story.labels() == {-10: moved}
    story.client.ok("DELETE", path)
    assert story.labels() == {}
    story.client.ok("POST", f"{path}/restore")
    assert story.labels() == {-10: moved}
    assert story.client.delete("/api/points/99").status_code == 404


@settings(max_examples=25)
@given(st.permutations(range(7)))
def test_labels_do_not_depend_on_the_order_of_arrival(tmp_path_factory, order):
    stays = [(1.5, 3, HERE), (6.5, 30, THERE), (9.5, 2, HERE)]
    with Survey(tmp_path_factory.mktemp("order") / "survey.db", "create") as survey:
        taps = Taps(survey)
        for event in order:
            if event < 3:
                start, samples, point = stays[event]
                taps.put(Tap(f"stay-{event}", "pi", start, None, samples, []), point)
            else:
                moments = range(4 * (event - 3), 4 * (event - 2))
                scans = [scans_at(id=str(at), time=at)[0] for at in moments]
                survey.add(scans)
                survey.file.rows("UPDATE scans SET seen = time")
                taps.label([Arrival(scan, scan.time, False) for scan in scans])
        labels = {int(scan.id): scan.point for scan in survey.scans() if scan.point}
    assert labels == dict.fromkeys([2, 3, 4, 10, 11], HERE) | dict.fromkeys([7, 8, 9], THERE)


def picture(width, height, kind="PNG", **options):
    Image.new("L", (width, height), 255).save(out := io.BytesIO(), kind, **options)
    return out.getvalue()


def test_a_sharper_plan_keeps_the_metres(empty):
    first = empty.put("/api/plans?floor=0&width=30", content=picture(600, 400)).json()
    sharper = empty.put("/api/plans?floor=0", content=(image := picture(6000, 4000))).json()
    assert (sharper["width"], sharper["height"]) == (first["width"], first["height"]) == (30, 20)
    assert sharper["image"] != first["image"] and empty.get(sharper["image"]).content == image
    assert "shape" in empty.put("/api/plans?floor=0", content=picture(400, 400)).json()["error"]
    empty.ok("DELETE", "/api/plans", floor=0)
    assert empty.get(sharper["image"]).status_code == 404


def test_a_photo_is_stored_upright_and_other_files_are_refused(empty):
    exif = Image.Exif()
    exif[0x0112] = 6
    plan = empty.put("/api/plans?width=10", content=picture(200, 100, "JPEG", exif=exif)).json()
    assert plan["height"] == 20
    for wrong in (b"<svg onload='x'/>", picture(9, 9, "GIF"), picture(500, 500)[:100]):
        assert "PNG or JPEG" in empty.put("/api/plans?width=10", content=wrong).json()["error"]


def test_a_new_scale_carries_points_walks_and_rooms(story):
    client = story.client
    client.put("/api/plans?floor=0&width=10&height=10")
    client.ok("PUT", "/api/rooms", {"name": "a", "floor": 0, "outline": [[0, 0], [4, 0], [4, 4]]})
    story.tap("one", -102, samples=1)
    story.tap("walk", -60, None, waypoints=[Waypoint(-60, 0, 0, 0), Waypoint(-20, 4, 0, 0)])
    client.ok("PATCH", "/api/plans", {"left": 1, "bottom": 0, "width": 20, "height": 20}, floor=0)
    story.send([-100, -40])
    assert story.labels()[-100] == Point(None, 7, 6, 0)
    assert story.labels()[-40].x == pytest.approx(5, abs=0.5)
    assert client.ok("GET", "/api/site")["rooms"][0]["outline"] == [[1, 0], [9, 0], [9, 8]]
