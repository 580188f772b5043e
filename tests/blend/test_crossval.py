import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from collector import RadioMap, UserError
from collector.evaluation.advice import suggestions, suspects
from collector.evaluation.crossval import cross_validate
from collector.simulation.office import office, office_site, stroll
from surveydb.records import Point
from tests.blend.surveys import BUILDING, GRID, SURVEY, built, error, room_visits, trial
from tests.sites import scan, small_map


def validated(scans):
    return cross_validate(built(scans).locator())


def relabelled(scans, old, new):
    return [replace(each, point=new) if each.point == old else each for each in scans]


def test_it_predicts_the_real_error(site):
    result = cross_validate(site.locator())
    assert result.expected_error == pytest.approx(error(site), rel=0.25)
    assert len(result.truth) == len(result.fixes) == len(SURVEY)
    assert np.mean(result.point_errors) == pytest.approx(np.mean(result.errors))
    assert (result.held_out, result.caveat) == ("whole points, with all their visits", None)


def test_near_copies_of_a_scan_are_never_split_and_reruns_agree():
    once = list(BUILDING.survey(GRID, 1))
    copies = [replace(each, id=f"{each.id}-{n}") for each in once for n in range(15)]
    first, second = validated(copies), validated(copies)
    assert np.mean(first.errors) > 1
    assert np.array_equal(first.errors, second.errors)


@pytest.mark.parametrize("walks", [1, 6])
def test_walks_are_held_out_whole_or_in_stretches(walks):
    survey = [
        replace(each, visit=f"walk {walk}")
        for walk in range(walks)
        for each in BUILDING.survey(stroll(BUILDING, rooms=2, seed=walk), seed=walk)
    ]
    training = built(survey).training
    held = [set(training.visit[fold.held].tolist()) for fold in training.folds]
    assert len(held) == 5
    assert sum(map(len, held)) == max(walks, 5)


def test_one_visit_a_room_is_said_to_be_optimistic():
    result = validated(room_visits(1))
    assert (result.held_out, result.expected_error) == ("blocks of time", None)
    assert "optimistic" in result.caveat
    assert "second visit" in result.caveat
    assert suspects(result) == []
    assert len(suggestions(result, 3)) == 3


def test_with_more_visits_whole_ones_are_held_out():
    site = built(room_visits(1) + room_visits(2) + room_visits(3))
    result = cross_validate(site.locator())
    assert (result.held_out, result.caveat) == ("whole visits", None)
    for fold in site.training.folds:
        assert not set(site.training.visit[fold.held]) & set(site.training.visit[~fold.held])
        assert len(fold.rest.fingerprints) == len(site.fingerprints)
    assert result.accuracy == pytest.approx(
        trial(site, room_visits(4)).right_point.mean(), abs=0.07
    )


def test_a_clean_survey_has_no_suspects(site):
    assert suspects(cross_validate(site.locator())) == []


@pytest.mark.parametrize("wrong", [{"x": 27.0}, {"floor": 1, "x": 6.3}], ids=["place", "floor"])
def test_a_mislabelled_point_is_named_with_where_it_belongs(wrong):
    true = Point(None, 6.25, 8.75, 0)
    [suspect] = suspects(validated(relabelled(SURVEY, true, replace(true, **wrong))))
    assert suspect.point == replace(true, **wrong)
    assert suspect.likely.floor == 0
    assert np.hypot(suspect.likely.x - true.x, suspect.likely.y - true.y) < 4
    assert str(suspect).startswith(f"{suspect.point}: its scans fit {suspect.likely}")


def test_a_visit_under_the_wrong_name_is_named():
    slip = relabelled(room_visits(3), Point("room 0.01"), Point("room 1.10"))
    slip = [each for each in slip if each.visit != "room 1.10 3"]
    worst = suspects(validated(room_visits(1) + room_visits(2) + slip))
    assert [(each.point.name, each.likely.name) for each in worst] == [("room 1.10", "room 0.01")]


def test_the_next_point_goes_in_the_hole():
    def in_hole(point):
        return point.floor == 1 and 12 < point.x < 18 and 4 < point.y < 11

    best, *others = suggestions(validated(each for each in SURVEY if not in_hole(each.point)))
    assert in_hole(best.point)
    assert len({each.point for each in others}) == 4


def test_no_suggestion_lies_in_a_wall():
    building = office()
    survey = building.survey(building.grid(3), 5)
    site = RadioMap.from_scans([survey], office_site(building), prepare=())
    places = [each.point for each in suggestions(cross_validate(site.locator()), 10)]
    assert len(places) == 10
    assert [p for p in places if p.y in (6, 9) or (p.x % 6 == 0 and not 6 < p.y < 9)] == []


def test_a_single_point_cannot_be_validated():
    with pytest.raises(UserError, match="too small to cross-validate"):
        cross_validate(small_map({Point(None, 0, 0): {"a": -50}}).locator())


POINTS = st.one_of(
    st.builds(Point, st.sampled_from("abc")),
    st.builds(Point, st.sampled_from([None, "a"]), *[st.integers(0, 2)] * 3),
)
LEVELS = st.dictionaries(st.sampled_from("pqr"), st.integers(-150, -1))


@settings(max_examples=40)
@given(st.lists(st.tuples(POINTS, LEVELS, st.integers(1, 12), st.sampled_from("uv")), max_size=7))
@pytest.mark.filterwarnings("error")
def test_any_small_survey_gets_an_answer_or_a_reason(visits):
    survey = [scan(levels, at, device=by) for at, levels, count, by in visits for _ in range(count)]
    site = built([*survey, scan({"p": -50}, Point("a"))])
    fix = site.locate({"p": -52, "q": -70})
    assert 0 < fix.probability <= 1
    assert fix.x is None or 0 < fix.radius < 1000
    if site.training.folds:
        result = cross_validate(site.locator())
        assert 0 <= result.accuracy <= 1
        assert all(map(str, suspects(result) + suggestions(result)))
