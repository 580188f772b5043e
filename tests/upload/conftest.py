import pytest

from surveydb.survey import Survey
from tests.server.helpers import serving


@pytest.fixture
def local(tmp_path):
    with Survey(tmp_path / "pi.db", "create") as survey:
        yield survey


@pytest.fixture
def server(tmp_path):
    with serving(tmp_path) as client:
        yield client
