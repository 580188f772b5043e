"""A simulated office whose last 12 m were never surveyed."""

import numpy as np
import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from collector import RadioMap
from collector.cli import main
from collector.evaluation.advice import suggestions
from collector.evaluation.crossval import cross_validate
from collector.maps.locator import Locator
from collector.reports import Study, verdict
from collector.scans.table import Scans
from collector.simulation.office import office, office_site
from surveydb.records import Point
from surveydb.site import Site
from surveydb.survey import Survey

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
    assert "refresh" not in said(study) and "times the radius" not in said(study)
    assert [each.point.x > 24 for each in study.suggestions] == [True] * 5
    assert all(each.reason.startswith("in ") == site for each in study.suggestions)


def test_a_whole_survey_lacks_nothing():
    assert "Survey there" not in said(study_of(BUILDING.grid(3.0)))


def test_a_radius_that_fails_where_it_was_surveyed_is_named():
    scans = BUILDING.survey([point for point in BUILDING.scatter(200) if point.x < 20], seed=1)
    askew = Scans.of([replace(s, point=replace(s.point, x=20 - s.point.x)) for s in scans])
    study = Study(study_of(GRID, test=False).map, [askew], {"blend": {}})
    held = study.scores["blend"]["radius_coverage"].value
    assert f"radius is too small: it holds {held:.0%} of the errors." in said(study)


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


@pytest.mark.parametrize("site", [True, False])
def test_on_a_whole_grid_the_suggestions_are_the_middles_of_cells(site):
    study = study_of(BUILDING.grid(3.0), site=site)
    places = study.gaps.places([each.point for each in study.suggestions])
    assert len(places) == 5
    assert study.gaps.metres(places).min() > 1.65


def advised_after(study, places, offset_db=0):
    live = BUILDING.survey(places, seed=2)
    live.rssi += offset_db * np.random.default_rng(0).standard_normal(len(live.rssi))
    live.rssi = live.rssi.clip(-120, -1)
    found = suggestions(study.validation, live=study.map.locate_many(live))
    return [each for each in found if "recent fixes" in each.reason]


@pytest.mark.parametrize(("plans", "beyond"), [(office_site(BUILDING).plans, 27), ([], 17)])
def test_live_fixes_that_fit_badly_lead_to_the_missing_wing(plans, beyond):
    radio_map = RadioMap.from_scans([BUILDING.survey(GRID, 5)], Site(plans), prepare=())
    first, *_ = advised_after(Study(radio_map, None, {"blend": {}}), BUILDING.scatter(600))
    assert beyond < first.point.x < 36


def test_live_fixes_say_nothing_if_they_fit_well_or_badly_everywhere():
    study = study_of(BUILDING.grid(3.0), False)
    assert advised_after(study, BUILDING.scatter(2000)) == []
    assert advised_after(study, BUILDING.scatter(600), offset_db=20) == []


def test_a_named_room_whose_live_fixes_fit_badly_comes_first():
    rooms = [Point(f"room {x}", x, 3, 0) for x in (3, 15, 27)]
    days = [BUILDING.survey(rooms, 20, seed=day) for day in range(2)]
    for head in (head for day in days for head in day.heads):
        head.point = replace(head.point, x=None, y=None)
    study = Study(RadioMap.from_scans(days, prepare=()), None, {"blend": {}})
    (found,) = advised_after(study, [*rooms * 40, *[Point(None, 35, 14, 0)] * 30])
    assert found.point.name == "room 27"


def test_a_build_ends_with_the_missing_wing_of_every_floor(tmp_path):
    live = BUILDING.survey(BUILDING.scatter(600), seed=2)
    for head in live.heads:
        head.point = head.visit = None
    with Survey(tmp_path / "survey.db", "create") as survey:
        survey.add(BUILDING.survey(GRID, 5).batch())
        survey.add(live.batch())
        survey.add_site(office_site(BUILDING))
    arguments = ["build", str(tmp_path / "survey.db"), "-o", str(tmp_path / "site.map")]
    lines = CliRunner().invoke(main, arguments).stderr.partition("next:\n")[2].splitlines()
    assert [float(line.partition(",")[0]) > 24 for line in lines] == [True] * 5
    assert {line.split("floor ")[1][0] for line in lines} == {"0", "1"}
    assert "recent fixes near here fit the map badly" in lines[0]


def test_a_saved_map_keeps_what_cross_validation_would_find(tmp_path):
    RadioMap.from_scans([BUILDING.survey(GRID, 5)], prepare=["blend"]).save(tmp_path / "site.map")
    locator = RadioMap.load(tmp_path / "site.map").locator()
    afresh = cross_validate(Locator(locator.algorithm, locator.calibration))
    assert cross_validate(locator).results is locator.held_out
    np.testing.assert_array_equal(locator.held_out.error, afresh.errors)
