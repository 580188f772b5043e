"""A simulated campus. Each building is a usual survey: 1,000 points, 200 APs, 30,000 scans."""

from collector.simulation.office import office
from surveydb.survey import Survey

SAMPLES = 30


def buildings(count):
    return [office(20, 5, 40, seed=at, name=f"B{at + 1}") for at in range(count)]


def write_survey(path, count, samples=SAMPLES):
    with Survey(path, "create") as survey:
        for building in buildings(count):
            survey.add(building.survey(building.grid(3.0), samples).batch())


def test_scans(count, each):
    """A chunk of `each` scans for every building, taken on another day at other places."""
    return [building.survey(building.scatter(each), seed=1) for building in buildings(count)]
