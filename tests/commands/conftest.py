import sys
from functools import partial

import pytest

from collector import RadioMap
from collector.cli import main
from collector.simulation.office import office
from surveydb.survey import Survey
from tests.running import invoke

COLLECTOR = [sys.executable, "-m", "collector"]


@pytest.fixture
def collector():
    return partial(invoke, main)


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
