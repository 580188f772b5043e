import sys

import pytest
from click.testing import CliRunner

from collector import RadioMap, jit
from collector.cli import main
from collector.simulation.office import office
from surveydb.survey import Survey

COLLECTOR = [sys.executable, "-m", "collector"]


@pytest.fixture
def collector():
    """Run the command in this process, and insist on its exit status."""

    def run(*arguments, status=0, input=None):
        result = CliRunner().invoke(main, list(map(str, arguments)), input, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    yield run
    jit.small_job(False)


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """A folder with survey.db, test.db and site.map of two simulated buildings."""
    folder = tmp_path_factory.mktemp("site")
    buildings = [office(3, aps_per_floor=6, seed=at, name=name) for at, name in enumerate("BA")]
    with (
        Survey(folder / "survey.db", "create") as survey,
        Survey(folder / "test.db", "create") as test,
    ):
        for building in buildings:
            survey.add(building.survey(building.grid(3), 20).batch())
            test.add(building.survey(building.scatter(15), 4, seed=1).batch())
    RadioMap.build(folder / "survey.db").save(folder / "site.map")
    return folder
