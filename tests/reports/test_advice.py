"""A simulated office whose last 12 m were never surveyed."""

import numpy as np
import pytest

from collector import RadioMap
from collector.reports import Study, verdict
from collector.simulation.office import office, office_site
from surveydb.site import Site

BUILDING = office()
GRID = [point for point in BUILDING.grid(3.0) if point.x < 24]


def study_of(points, test=True, site=True):
    known = office_site(BUILDING) if site else Site()
    radio_map = RadioMap.from_scans([BUILDING.survey(points, 5)], known, prepare=())
    scans = [BUILDING.survey(BUILDING.scatter(200), seed=1)] if test else None
    return Study(radio_map, scans, {"blend": {}})


def said(study):
    return " ".join(" ".join(each) for each in verdict.weaknesses(study))


@pytest.mark.parametrize(("test", "site"), [(True, True), (True, False), (False, True)])
def test_the_rooms_or_the_test_show_what_is_missing(test, site):
    study = study_of(GRID, test, site)
    assert ("No points cover 8 rooms: room 0.09; room 0.10" in said(study)) == site
    assert ("from any point. Their mean error is" in said(study)) == test
    assert "refresh" not in said(study)
    assert [each.point.x > 24 for each in study.suggestions] == [True] * 5
    assert all(each.reason.startswith("in ") == site for each in study.suggestions)


def test_a_whole_survey_lacks_nothing():
    assert "Survey there" not in said(study_of(BUILDING.grid(3.0)))


def test_a_floor_with_no_points_is_named():
    study = study_of([point for point in BUILDING.grid(3.0) if point.floor == 0], test=False)
    assert "There is a plan, but no point, for floor 1." in said(study)
    assert "on a floor with no points" in study.suggestions[0].reason


def test_the_suggested_points_beat_random_ones():
    def error(more):
        return study_of([*GRID, *more]).trial().errors.mean()

    suggested = error(each.point for each in study_of(GRID, test=False).suggestions)
    random = np.mean([error(BUILDING.scatter(5, seed)) for seed in range(1, 5)])
    assert suggested < 0.85 * random
