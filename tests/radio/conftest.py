"""These tests need the kernel and the virtual radios of tests/rig: run `make test-radio`."""

import os

import pytest

from tests.radio.rig import reset

collect_ignore_glob = [] if os.environ.get("RADIO_VM") else ["test_*.py"]


@pytest.fixture(autouse=True)
def fresh_rig(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    yield
    reset()
