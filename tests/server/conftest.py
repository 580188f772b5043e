import pytest

from tests.server.helpers import serving


@pytest.fixture
def empty(tmp_path):
    """A server on a new survey file."""
    with serving(tmp_path) as client:
        yield client


@pytest.fixture
def mapped(tmp_path):
    """A server with the office's map, and no scans yet."""
    with serving(tmp_path, mapped=True) as client:
        yield client
