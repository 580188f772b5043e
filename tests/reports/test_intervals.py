import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from collector.reports.intervals import Bootstrap
from surveydb.records import Point


def standing(places, scans):
    return [Point(None, 10.0 * at, 0) for at in range(places) for _ in range(scans)]


def test_more_scans_at_the_same_points_do_not_narrow_an_interval():
    errors = np.random.default_rng(1).gamma(2, size=40)
    few = Bootstrap(standing(40, 2)).mean(errors.repeat(2))
    many = Bootstrap(standing(40, 200)).mean(errors.repeat(200))
    assert many == pytest.approx(few)
    assert few[1] - few[0] == pytest.approx(2 * 1.96 * errors.std() / 40**0.5, rel=0.15)


@pytest.mark.parametrize("places", [60, 1500])
def test_intervals_hold_the_truth_about_19_times_in_20(places):
    random, bootstrap = np.random.default_rng(2), Bootstrap(standing(places, 4))
    held = []
    for _ in range(60):
        errors = 10 + random.normal(size=places).repeat(4) + random.normal(0, 0.2, 4 * places)
        intervals = bootstrap.mean(errors), *bootstrap.quantiles(errors, [0.5])
        held.append([low <= 10 <= high for low, high in intervals])
    assert (np.mean(held, axis=0) >= 0.85).all()


def test_the_scans_of_a_walk_are_grouped_by_area():
    assert Bootstrap([Point(None, step / 2, 1) for step in range(80)]).places == 10


def test_a_few_places_give_no_interval():
    assert Bootstrap(standing(3, 50)).mean(np.arange(150.0)) is None


@given(st.lists(st.floats(0, 100) | st.just(np.nan), min_size=1, max_size=30))
def test_an_interval_lies_within_the_values(values):
    bootstrap, errors = Bootstrap(standing(len(values), 1)), np.array(values)
    for low, high in filter(None, [bootstrap.mean(errors), *bootstrap.quantiles(errors, [0.95])]):
        assert np.nanmin(errors) - 1e-9 <= low < high <= np.nanmax(errors) + 1e-9
