from functools import partial

import pytest

from collector.cli import main
from collector.formats import Options, open_source
from tests.running import invoke


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("click.get_app_dir", lambda name: tmp_path / ".settings")


@pytest.fixture
def read(tmp_path):
    """Save text or bytes as a file, and return its scans."""

    def read(content, name="input.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return [scan for chunk in open_source(path, Options(**options)).scans() for scan in chunk]

    return read


@pytest.fixture
def run():
    return partial(invoke, main)
