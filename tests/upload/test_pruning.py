"""With --prune, the agent keeps only labelled scans and those that no server has yet."""

from contextlib import closing

from click.testing import CliRunner

from agent.cli import main
from agent.upload import Link, Outbox, outbox
from tests.agent.frames import beacon, pcap
from tests.server.helpers import HERE, TOKEN, free_port, scans_at, serving, stored
from tests.upload.test_outbox import upload


def test_labelled_scans_stay_even_if_undone(local, server):
    local.add([*scans_at(point=HERE, visit="kept"), *scans_at(point=HERE, visit="undone")])
    local.add([*scans_at(visit="walk", monotonic=5.0), *scans_at(count=300)])
    local.places.drop_visit("undone")
    assert "Removed 300 unlabelled scans" in upload(local, server.url, "--prune").stderr
    assert (len(local), len(server.stored)) == (3, 303)
    local.add(scans_at())
    assert "Uploaded 1 scan " in upload(local, server.url, "--prune").stderr


def test_scans_stay_until_they_are_confirmed(local, server, monkeypatch):
    local.add(scans := scans_at(count=5))
    assert upload(local, f"127.0.0.1:{free_port()}", "--prune").exit_code == 1
    assert upload(local, server.url, "--prune", token="a-wrong-token").exit_code == 1
    monkeypatch.setattr(outbox, "BATCH_SCANS", 2)
    with closing(Link(server.url, TOKEN)) as link:
        box = Outbox(local, link, print)
        assert (box.prune(), box.step(), box.prune()) == (0, True, 2)
    assert [scan.id for scan in local.scans()] == [scan.id for scan in scans[2:]]


def test_the_servers_own_file_is_not_pruned(local, tmp_path, monkeypatch):
    local.add(scans_at(count=3))
    with serving(tmp_path, survey=local.file.path) as server:
        monkeypatch.setattr("socket.gethostname", lambda: "outside-the-container")
        assert "Removed 0 " in upload(local, server.url, "--prune").stderr
    assert len(local) == 3


def test_a_running_scan_prunes(server, tmp_path):
    capture = pcap((second, beacon()) for second in range(5))
    line = ["scan", "--from", "-", "--db", str(tmp_path / "unit.db"), "--prune"]
    assert "--prune needs --upload" in CliRunner().invoke(main, line, capture).stderr
    CliRunner().invoke(main, [*line, "--upload", server.url], capture, {"COLLECTOR_TOKEN": TOKEN})
    assert (len(server.stored), stored(tmp_path / "unit.db")) == (5, [])
