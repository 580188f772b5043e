"""Stalled requests, on a server of the test's own."""

import resource
import socket
import ssl
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from collector.server import connections
from tests.server.helpers import TOKEN, Client, eventually, scans_at, serving, start

LARGE = 2**19 - 1
STALLS = [b"", b"\x16\x03", b"GET / HT", b"POST /data HTTP/1.1\r\nContent-Length: 99\r\n\r\n{"]


def dial(url, stack):
    address = urlsplit(url)
    return stack.enter_context(socket.create_connection((address.hostname, address.port), 60))


def large(path, token=""):
    head = f"Authorization: Bearer {token}\r\nContent-Length: {LARGE + 1}"
    return f"POST {path} HTTP/1.1\r\n{head}\r\n\r\n".encode() + b" " * LARGE


@pytest.fixture(params=[(), ("--http-port", 0)], ids=["http", "https"])
def process(request, tmp_path):
    """A server's address, and a function for the most memory that it has used, in MB."""

    def peak():
        status = Path(f"/proc/{serve.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) / 1024

    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if not Path("/proc/self/status").exists() or hard < 9000:
        pytest.skip("this needs Linux, and leave to open 9,000 files")
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    arguments = "collector", "serve", "survey.db", "--port", 0, *request.param
    with start(tmp_path, *arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as serve:
        try:
            yield serve.stdout.readline().split()[-1], peak
        finally:
            serve.terminate()
        assert serve.communicate()[1] == ""


def test_strangers_that_stall_lock_nobody_out(process):
    url, peak = process
    before = peak()
    with Client(url) as regular, Client(url) as newcomer, ExitStack() as stack:
        regular.upload(scans_at())
        for number in range(4200):
            dial(url, stack).sendall(STALLS[number % len(STALLS)])
        assert newcomer.upload(scans_at())["stored"] == regular.upload(scans_at())["stored"] == 1
    print(f"{peak() - before:.0f} MB")
    assert peak() - before < 200


def test_strangers_with_large_bodies_take_little_memory(process):
    url, peak = process
    before, trusting = peak(), ssl._create_unverified_context()
    with Client(url) as owner, ExitStack() as stack:
        family = owner.secret("phone", "find3")
        wires = [dial(url, stack) for _ in range(1000)]
        if url.startswith("https"):
            wires = [stack.enter_context(trusting.wrap_socket(wire)) for wire in wires]
        for wire in wires:
            with suppress(OSError):
                wire.sendall(large("/data"))
        with Client(url) as agent, Client(url, None) as phone:
            assert agent.upload(scans_at(count=250))["stored"] == 250
            phone.ok("POST", "/data", {"f": family, "d": "d", "s": {"wifi": {"a": -50}}})
    print(f"{peak() - before:.0f} MB")
    assert peak() - before < 200


def test_large_bodies_with_a_token_wait_their_turn(tmp_path, monkeypatch):
    monkeypatch.setattr(connections, "KNOWN_BYTES", LARGE + 1000)
    with serving(tmp_path) as owner:
        backlog = {"content": b'{"scans": []}'.ljust(20_000)}
        with ExitStack() as stack:
            dial(owner.url, stack).sendall(large("/api/scans", TOKEN))
            eventually(lambda: owner.post("/api/scans", **backlog).status_code == 503)
            assert owner.upload(scans_at())["stored"] == 1
        eventually(lambda: owner.post("/api/scans", **backlog).is_success)


@pytest.mark.parametrize(
    "flood", [b"GET /ping HTTP/1.1\r\n" + b"a:b\r\n" * 200, b"GET /ping HTTP/1.1\r\n\r\n" * 100]
)
def test_a_flood_of_headers_or_of_requests_is_refused(empty, flood):
    with ExitStack() as stack:
        (wire := dial(empty.url, stack)).sendall(flood)
        assert wire.recv(999).startswith(b"HTTP/1.1 400")


def test_a_connection_with_a_token_makes_way_for_nobody(tmp_path, monkeypatch):
    monkeypatch.setattr(connections, "MAX_CONNECTIONS", 1)
    with serving(tmp_path) as owner, ExitStack() as stack:
        owner.upload(scans_at())
        (extra := dial(owner.url, stack)).settimeout(10)  # Less than the time allowed for headers.
        assert extra.recv(1) == b""


@pytest.mark.parametrize("settings", [{}, {"http_port": 0}])
def test_a_slow_request_or_handshake_is_dropped(tmp_path, monkeypatch, settings):
    monkeypatch.setattr(connections, "HEADER_TIMEOUT_S", 0.1)
    with serving(tmp_path, **settings) as owner, ExitStack() as stack:
        (slow := dial(owner.url, stack)).sendall(b"GET")
        slow.settimeout(10)
        with suppress(ConnectionResetError):
            assert slow.recv(1) == b""
