"""Real servers on loopback, in a thread or in a process, around a simulated office."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import cache

import httpx
import msgspec

from collector.maps.radiomap import RadioMap
from collector.server.running import Server, Settings
from collector.simulation.office import office, office_site
from surveydb.records import Point, new_id
from surveydb.survey import Survey

TOKEN = "the-owners-token-for-tests"
OFFICE = office(rooms=4, floors=1)
HERE = Point(None, 3.0, 3.0, 0)


def surveyed():
    return OFFICE.survey(OFFICE.grid(3), 4)


@cache
def office_map():
    return RadioMap.from_scans([surveyed()], office_site(OFFICE), prepare=["blend", "wknn"])


def write_survey(path):
    with Survey(path, "create") as survey:
        survey.add(surveyed().batch())
        survey.add_site(office_site(OFFICE))


def scans_at(where=HERE, count=1, **fields):
    """New, unlabelled scans."""
    scans = OFFICE.survey([where], count, seed=5)
    blank = {"point": None, "visit": None, "device": "pi"}
    return [msgspec.structs.replace(scan, **blank | {"id": new_id()} | fields) for scan in scans]


def plain(value):
    return msgspec.json.decode(msgspec.json.encode(value))


def stored(path):
    with Survey(path) as survey:
        return list(survey.scans())


def eventually(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


class Client(httpx.Client):
    def __init__(self, url, token=TOKEN, server=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        super().__init__(base_url=url, headers=headers, timeout=120, verify=False, trust_env=False)
        self.url, self.server = url, server

    def ok(self, method, path, body=None, **params):
        answer = self.request(method, path, json=plain(body), params=params or None)
        assert answer.is_success, answer.text
        return answer.json() if answer.content else None

    def upload(self, scans, **envelope):
        return self.ok("POST", "/api/scans", {"scans": scans, **envelope})

    def secret(self, name, kind="device"):
        return self.ok("POST", "/api/tokens", {"name": name, "kind": kind})["secret"]

    def build(self):
        self.ok("POST", "/api/map/build")
        eventually(lambda: not self.ok("GET", "/api/map")["building"], 300)
        return self.ok("GET", "/api/map")

    def socket_url(self, path):
        return self.url.replace("http", "ws", 1) + path

    @property
    def stored(self):
        return stored(self.server.settings.survey)


@contextmanager
def serving(folder, *, mapped=False, **settings):
    if mapped:
        office_map().save(folder / "survey.map")
    usual = {"survey": folder / "survey.db", "token": TOKEN, "tokens": folder / "tokens.json"}
    with (
        Server(Settings(**usual | {"port": 0} | settings)) as server,
        Client(server.url, server.token, server) as client,
    ):
        yield client


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def start(folder, *arguments, token=TOKEN, **options):
    """Start one of the two commands as a user would."""
    env = os.environ | {"COLLECTOR_TOKEN": token, "COLLECTOR_TOKENS": str(folder / "tokens.json")}
    command = [sys.executable, "-m", *map(str, arguments)]
    return subprocess.Popen(command, cwd=folder, env=env, text=True, **options)
