import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from click.testing import CliRunner

from agent.cli import main
from agent.upload import Link, Outbox, uploading
from surveydb.records import Point, Waypoint
from surveydb.survey import Survey
from tests.server.helpers import HERE, TOKEN, eventually, free_port, scans_at, serving


def send(survey, url, token=TOKEN):
    """As `agent upload` does. Return the scans sent, and what the user was told."""
    said = []
    with closing(Link(url, token)) as link:
        outbox = Outbox(survey, link, said.append)
        while outbox.step():
            pass
    return outbox.sent, " ".join(said)


def upload(survey, url, *options, token=TOKEN):
    arguments = ["upload", url, "--db", str(survey.file.path), "--wait", "0", *options]
    return CliRunner().invoke(main, arguments, env={"COLLECTOR_TOKEN": token})


def test_only_what_is_waiting_is_sent(local, server, tmp_path):
    local.add(scans_at(count=300, point=HERE, visit="stay"))
    assert "Uploaded 300 scans" in upload(local, server.url).stderr
    local.add(scans_at())
    assert "Uploaded 1 scan " in upload(local, server.server.link).stderr
    assert "No scans are waiting" in upload(local, server.url).stderr
    assert "had 301 of them" in upload(local, server.url, "--all").stderr
    assert server.stored == list(local.scans())
    with serving(tmp_path, survey=tmp_path / "second.db") as second:
        assert send(local, second.url)[0] == 301


def test_later_edits_follow_their_scans(local, server):
    local.add([*scans_at(point=HERE, visit="moved"), *scans_at(point=HERE, visit="undone")])
    local.add([*scans_at(visit="walk", monotonic=5.0), *scans_at(point=HERE, visit="redone")])
    local.places.drop_visit("redone")
    send(local, server.url)
    local.places.update_point(local.places.find(HERE), Point("desk", 1.0, 1.0, 0))
    local.places.drop_visit("undone")
    local.places.drop_visit("redone", False)
    local.places.add_waypoints("walk", "pi", [Waypoint(0, 0, 0, 0), Waypoint(10, 8, 0, 0)])
    send(local, server.url)
    assert [scan.point and scan.point.x for scan in server.stored] == [1, None, 4, 1]
    assert server.stored == list(local.scans())


def test_refused_labels_hold_nothing_up_and_are_not_lost(local, server):
    local.add([*scans_at(point=HERE, visit="stay"), *scans_at()])
    sent, said = send(local, server.url, device := server.secret("pi"))
    assert sent == 2 and "--kind surveyor" in said
    assert [scan.point for scan in server.stored] == [None, None]
    assert send(local, server.url, device)[0] == 0
    send(local, server.url)
    assert [scan.point for scan in server.stored] == [HERE, None]


def test_a_point_that_lacks_the_surveys_floor_can_be_mended(local, server):
    server.upload(scans_at(point=HERE))
    local.add(scans_at(point=Point("hall"), visit="stay"))
    assert "uses floors" in send(local, server.url)[1]
    local.places.update_point(local.places.find(Point("hall")), Point("hall", floor=1))
    assert send(local, server.url) == (1, "")
    assert server.stored[1].point == Point("hall", floor=1)


def test_a_dead_zone_keeps_scans_until_the_server_is_back(local, tmp_path, monkeypatch):
    monkeypatch.setenv("COLLECTOR_TOKEN", TOKEN)
    said, port = [], free_port()
    with uploading(f"127.0.0.1:{port}", local.file.path, "pi", said.append) as wake:
        local.add(scans_at(count=3))
        wake(None)
        eventually(lambda: said)
        with serving(tmp_path, port=port) as server:
            eventually(lambda: len(server.stored) == 3 and len(said) == 2)
        local.add(scans_at())
    assert "paused" in said[0] and "again" in said[1] and "agent upload" in said[-1]
    with serving(tmp_path) as server:
        assert send(local, server.url)[0] == 1


def test_an_agent_may_share_the_servers_file(server, tmp_path):
    visit = {"device": "laptop/pi", "now": 0, "start": -5, "point": HERE}
    server.ok("PUT", "/api/visits/first-visit", visit)
    server.ok("PUT", "/api/points/1", moved := Point("desk", floor=0))
    with Survey(tmp_path / "survey.db", "write") as shared:
        shared.add(scans_at(point=HERE, visit="earlier"))
        shared.add(scans_at(count=2, time=time.time(), boot=None))
        assert send(shared, server.url, server.secret("laptop")) == (2, "")
    assert [scan.point for scan in server.stored] == [HERE, moved, moved]


def test_a_full_disk_on_the_server_loses_nothing(local, server):
    def allow(pages):
        file.rows(f"PRAGMA max_page_count = {pages}")

    file = server.server.service.store._writing.file
    local.add(scans_at(count=200))
    allow(1)
    assert "disk is full" in upload(local, server.url).stderr
    allow(10**6)
    assert send(local, server.url)[0] == len(server.stored) == 200


def test_mistakes_get_one_line(local, server):
    class Portal(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n<html>Accept the terms</html>")

        do_GET = do_POST

    local.add(scans_at())
    with HTTPServer(("127.0.0.1", 0), Portal) as portal:
        threading.Thread(target=lambda: [portal.handle_request() for _ in range(2)]).start()
        for url, token, cause in (
            (f"127.0.0.1:{portal.server_port}", TOKEN, "not a collector's answer"),
            (f"127.0.0.1:{free_port()}", TOKEN, "does not answer"),
            ("ftp://127.0.0.1", TOKEN, "http://HOST:8000"),
            (server.url, "", "needs a token"),
            (server.url, "guess", "not valid"),
        ):
            result = upload(local, url, token=token)
            assert result.exit_code == 1 and cause in result.stderr
            assert result.stderr.count("\n") == 1
    assert send(local, server.url)[0] == 1


@pytest.mark.parametrize("backup_while_serving", [True, False])
def test_a_restored_server_is_sent_what_it_lost(local, tmp_path, backup_while_serving):
    path = tmp_path / "survey.db"

    def back_up():
        with Survey(path) as survey:
            survey.file.copy_to(tmp_path / "backup.db")

    with serving(tmp_path) as server:
        local.add(scans_at())
        send(local, server.url)
        back_up()
        if backup_while_serving:
            local.add(scans_at())
            send(local, server.url)
    if not backup_while_serving:
        with serving(tmp_path) as server:
            local.add(scans_at())
            assert send(local, server.url) == (1, "")
    (tmp_path / "backup.db").replace(path)
    with serving(tmp_path) as server:
        for _ in range(5):
            server.upload(scans_at(device="other"))
        assert "restored" in send(local, server.url)[1]
        assert len(server.stored) == 7
    with serving(tmp_path) as server:
        assert send(local, server.url) == (0, "")
