import pytest

from tests.blend.surveys import SURVEY, built


@pytest.fixture(scope="package")
def site():
    return built(SURVEY)
