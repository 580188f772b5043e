"""The map under a running server: bad files, builds, and algorithms that are fitted late."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest

from collector.ageing import refresh
from collector.maps.fitting import Fit
from collector.maps.radiomap import RadioMap
from collector.scans.table import Scans
from tests.server.helpers import (
    OFFICE,
    Client,
    eventually,
    office_map,
    scans_at,
    serving,
    write_survey,
)


@pytest.mark.parametrize("fault", [KeyError("points"), MemoryError(), PermissionError(13, "no")])
def test_a_bad_map_is_reported_and_the_next_one_is_taken_up(
    mapped, tmp_path, monkeypatch, caplog, fault
):
    def fail(path):
        raise fault

    path, built = tmp_path / "survey.map", mapped.ok("GET", "/api/map")["built"]
    with monkeypatch.context() as patch:
        patch.setattr(RadioMap, "load", fail)
        office_map().save(path)
        error = eventually(lambda: mapped.ok("GET", "/api/map")["error"])
    assert "survey.map" in error and error in caplog.text
    assert mapped.ok("POST", "/api/locate", scans_at()[0])["status"] == "ok"
    office_map().save(path)
    eventually(lambda: mapped.ok("GET", "/api/map")["built"] > built)
    assert mapped.ok("GET", "/api/map")["error"] is None


def test_the_server_answers_while_an_algorithm_is_fitted(mapped, monkeypatch):
    def held_up(*arguments):
        began.set()
        assert may_end.wait(60)
        return fit(*arguments)

    began, may_end, fit = threading.Event(), threading.Event(), Fit.of
    monkeypatch.setattr(Fit, "of", held_up)
    with Client(mapped.url) as other, ThreadPoolExecutor(1) as pool:
        late = pool.submit(other.ok, "POST", "/api/locate", scans_at()[0], algorithm="knn")
        assert began.wait(60)
        assert mapped.upload(scans_at())["fixes"][0]["status"] == "ok"
        may_end.set()
        assert late.result()["x"] is not None


def test_a_build_keeps_what_a_refresh_found(tmp_path):
    write_survey(tmp_path / "survey.db")
    old, new = OFFICE.bssids[0], "02:00:00:00:00:99"
    recent = list(OFFICE.survey(OFFICE.scatter(400, 1), seed=1))
    for scan in recent:
        scan.point = scan.visit = None
        for reading in scan.readings:
            reading.bssid = new if reading.bssid == old else reading.bssid
    refreshed, _ = refresh(RadioMap.build(tmp_path / "survey.db"), [Scans.of(recent)])
    refreshed.save(tmp_path / "survey.map")
    with serving(tmp_path) as owner:
        assert any("refresh" in note for note in owner.build()["notes"])
    aps = RadioMap.load(tmp_path / "survey.map").fingerprints.aps.ids
    assert new in aps and aps == refreshed.fingerprints.aps.ids


def test_the_server_stops_quietly_though_a_page_reconnects_at_once(tmp_path, caplog):
    def listen(url):
        with Client(url) as browser:
            for _ in "the stream", "its successor":
                with suppress(httpx.HTTPError), browser.stream("GET", "/api/live") as stream:
                    for _ in stream.iter_lines():
                        heard.set()

    heard = threading.Event()
    with ThreadPoolExecutor() as pool, serving(tmp_path) as client:
        pool.submit(listen, client.url)
        assert heard.wait(60)
    assert not caplog.records
