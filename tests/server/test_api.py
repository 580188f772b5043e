import json
import math
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from click.testing import CliRunner
from websockets.sync.client import connect

from collector.cli import main
from surveydb.errors import UserError
from surveydb.records import Point
from tests.server.helpers import (
    HERE,
    TOKEN,
    Client,
    eventually,
    office_map,
    plain,
    scans_at,
    serving,
    write_survey,
)


def test_locate_agrees_with_the_library(mapped):
    scans = scans_at(count=70)
    for algorithm in ("blend", "wknn"):
        expected = plain(list(office_map().locate_many(scans, algorithm)))
        assert mapped.ok("POST", "/api/locate/batch", scans, algorithm=algorithm) == expected
        assert mapped.ok("POST", "/api/locate", scans[0], algorithm=algorithm) == pytest.approx(
            expected[0]
        )
    assert mapped.ok("POST", "/api/locate", {"readings": []})["status"] == "unknown"
    assert mapped.ok("POST", "/api/locate/batch", []) == []
    assert mapped.stored == []


def test_mistakes_name_their_cause(mapped):
    for path, body, cause in (
        ("/api/locate?algorithm=magic", '{"readings": []}', "Choose from blend"),
        ("/api/locate", '{"readings": [{"bssid": "a", "rssi": 40}]}', "readings[0].rssi"),
        ("/api/locate", '{"readings": [', "truncated"),
        ("/api/locate", '{"x": ' + "[" * 100_000, "body is wrong"),
        ("/api/scans", '{"scans": [{"readings": [], "id": "a\\u0000"}]}', "NUL"),
    ):
        answer = mapped.post(path, content=body)
        assert answer.status_code == 400 and cause in answer.json()["error"]


def test_with_no_map_the_answer_names_the_next_step(empty):
    answer = empty.post("/api/locate", json={"readings": []})
    assert answer.status_code == 409 and "Build" in answer.json()["error"]
    assert empty.upload(scans_at())["fixes"] == [None]
    assert "nothing to build a map from" in empty.build()["error"]


def test_scans_are_stored_once_and_located(mapped):
    scans = scans_at(count=3)
    answer = mapped.upload([*scans, scans[0]])
    assert answer["stored"] == 3
    assert all(math.dist((fix["x"], fix["y"]), (HERE.x, HERE.y)) < 6 for fix in answer["fixes"])
    assert mapped.upload(scans)["stored"] == 0
    assert [scan.id for scan in mapped.stored] == [scan.id for scan in scans]
    assert mapped.ok("GET", "/api/devices")[0]["scans"] == 3
    assert mapped.ok("GET", "/api/devices/explain", device="pi")["matched_aps"]


def test_two_devices_with_the_same_timestamp_are_both_kept(empty):
    twins = [scans_at(id=None, device=name)[0] for name in "ab"]
    assert empty.upload(twins)["stored"] == 2
    assert empty.upload(twins)["stored"] == 0


def test_five_agents_upload_during_a_build_and_page_loads(tmp_path):
    write_survey(tmp_path / "survey.db")
    with serving(tmp_path, mapped=True) as owner, ThreadPoolExecutor(5) as pool:
        before = len(owner.stored)
        owner.ok("POST", "/api/map/build")

        def agent(name):
            sent = []
            with Client(owner.url) as client:
                while client.ok("GET", "/api/site")["map"]["building"]:
                    sent += (scans := scans_at(device=name))
                    assert client.upload(scans)["fixes"][0]["status"] != "unknown"
                    time.sleep(0.2)
            return [scan.id for scan in sent]

        sent = list(pool.map(agent, "abcde"))
        assert all(sent)
        assert sorted(s.id for s in owner.stored[before:]) == sorted(i for s in sent for i in s)
        state = owner.ok("GET", "/api/map")
        assert state["ready"] and not state["error"] and not state["stale"]
        owner.ok("DELETE", "/api/points/1")
        assert owner.ok("GET", "/api/map")["stale"]


def test_a_map_alone_is_a_stateless_locator(tmp_path):
    path = tmp_path / "site.map"
    with (
        pytest.raises(UserError, match="there is no map"),
        serving(tmp_path, survey=None, map=path),
    ):
        pass
    office_map().save(path)
    with serving(tmp_path, survey=None, map=path) as client:
        fix = client.ok("POST", "/api/locate", scans_at()[0])
        assert client.post("/api/scans", json={"scans": []}).status_code == 409
        site = client.ok("GET", "/api/site")
        assert not site["editable"] and site["rooms"] and site["points"]
        assert list(tmp_path.iterdir()) == [path]

        path.write_bytes(b"half a map")
        assert "damaged" in eventually(lambda: client.ok("GET", "/api/map")["error"])
        assert client.ok("POST", "/api/locate", scans_at()[0]) == fix
        office_map().save(path)
        eventually(lambda: not client.ok("GET", "/api/map")["error"])


def test_fixes_are_pushed_for_each_algorithm(mapped):
    def next_of(kind):
        while (message := json.loads(live.recv(60)))["type"] != kind:
            pass
        return message

    mapped.upload(scans_at(monotonic=1.0))
    url = mapped.socket_url("/api/live?algorithms=blend,wknn")
    with connect(url, subprotocols=["wifiloc", f"token.{TOKEN}"], proxy=None) as live:
        assert next_of("devices")["devices"][0]["device"] == "pi"
        assert next_of("fixes")["replay"]
        mapped.upload(scans_at(Point(None, 21.0, 12.0, 0), device="far"))
        (pushed,) = next_of("fixes")["fixes"]
        assert pushed["device"] == "far" and set(pushed["fixes"]) == {"blend", "wknn"}
        assert all(fix["x"] > 15 for fix in pushed["fixes"].values())
        visit = {"device": "pi", "now": 0, "start": 0, "point": HERE, "samples": 1}
        mapped.ok("PUT", "/api/visits/first-visit", visit)
        mapped.upload(scans_at())
        while next_of("visit")["visit"]["state"] != "done":
            pass


def test_pruning_takes_only_unlabelled_scans(empty, tmp_path):
    old = {"time": time.time() - 1000, "boot": None}
    empty.upload([*scans_at(**old), *scans_at(**old, visit="v")], clocks={"time": time.time()})
    empty.upload([*scans_at(device="a", time=time.time()), *scans_at(device="b", time=time.time())])
    assert empty.post("/api/prune", json={}).status_code == 400
    assert empty.ok("POST", "/api/prune", {"older_than": 500}) == {"removed": 1}
    assert empty.ok("POST", "/api/prune", {"device": "a"}) == {"removed": 1}
    assert [(scan.device, scan.visit) for scan in empty.stored] == [("pi", "v"), ("b", None)]
    assert "a" not in [device["device"] for device in empty.ok("GET", "/api/devices")]


def test_the_prune_command_leaves_no_trace_in_the_file(tmp_path):
    with serving(tmp_path) as client:
        client.upload([*scans_at(count=50, device="visitor"), *scans_at()])
    path = tmp_path / "survey.db"
    assert CliRunner().invoke(main, ["prune", str(path)]).exit_code == 2
    done = CliRunner().invoke(main, ["prune", str(path), "--device", "visitor"])
    assert "Removed 50" in done.stderr and b"visitor" not in path.read_bytes()


def test_keep_prunes_by_itself(tmp_path):
    with serving(tmp_path, keep_s=0.1) as client:
        assert client.upload(scans_at())["stored"] == 1
        eventually(lambda: not client.stored)
