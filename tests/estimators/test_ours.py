import pickle
import subprocess
import sys

import numpy as np
import pytest
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from collector import RadioMap, UserError, algorithms
from collector.arrays import rows_of
from collector.estimators import PlaceClassifier, PositionRegressor
from collector.simulation.office import office, office_site

BUILDING = office(3, aps_per_floor=6)
SURVEY = BUILDING.survey(BUILDING.grid(3), 4)
TEST = BUILDING.survey(BUILDING.scatter(40), seed=1)


def arrays(scans):
    table = np.full((len(scans), len(scans.aps)), np.nan)
    table[rows_of(scans.starts), scans.ap] = scans.rssi
    return table, np.array([(h.point.x, h.point.y, h.point.floor) for h in scans.heads])


X, Y = arrays(SURVEY)
TEST_X, TEST_Y = arrays(TEST)
VISITS = np.arange(len(X)) // 4


@pytest.mark.parametrize("name", algorithms.names())
def test_every_algorithm_answers_as_a_map_does(name):
    predicted = clone(PositionRegressor(name)).fit(X, Y).predict(TEST_X)
    fixes = RadioMap.from_scans([SURVEY], prepare=()).locate_many(TEST, name)
    apart = np.linalg.norm(predicted - [(fix.x, fix.y, fix.floor) for fix in fixes], axis=1)
    assert np.median(apart) < 0.01


def test_grid_search_finds_that_several_neighbours_beat_one():
    search = GridSearchCV(PositionRegressor("wknn"), {"k": np.array([1, 4])}, cv=GroupKFold(3))
    search.fit(X, Y, groups=VISITS)
    assert search.best_params_ == {"k": 4}
    assert -3 < search.score(TEST_X, TEST_Y) < 0
    assert is_regressor(search)


def test_rooms_are_cross_validated_in_a_pipeline():
    site = office_site(BUILDING)
    rooms = [site.zone(head.point) for head in SURVEY.heads]
    model = make_pipeline(FunctionTransformer(np.nan_to_num), PlaceClassifier("wknn"))
    assert is_classifier(model)
    assert cross_val_score(model, X, rooms, cv=4, error_score="raise").mean() > 0.6


def test_labels_keep_their_type():
    floors = PlaceClassifier("nn").fit(X, Y[:, 2].astype(int)).predict(TEST_X)
    assert floors.dtype.kind == "i"
    assert np.mean(floors == TEST_Y[:, 2]) > 0.95


@pytest.mark.parametrize(("fill", "missing"), [(100, None), (0, None), (-200, -200)])
def test_ways_of_writing_unheard_agree(fill, missing):
    filled = PositionRegressor("wknn", missing=missing).fit(np.nan_to_num(X, nan=fill), Y)
    plain = PositionRegressor("wknn").fit(X, Y)
    assert filled.predict(np.nan_to_num(TEST_X, nan=fill)) == pytest.approx(plain.predict(TEST_X))


@pytest.mark.parametrize("columns", [2, 3, 4])
def test_predictions_have_the_columns_of_y_and_no_gaps(columns):
    y = np.column_stack([Y, np.full(len(Y), 7)])[:, :columns]
    model = pickle.loads(pickle.dumps(PositionRegressor("wknn", "paper").fit(X, y)))
    silent = np.vstack([X[0], np.full(X.shape[1], np.nan)])
    assert model.predict(silent)[1, :2] == pytest.approx(Y[:, :2].mean(axis=0))
    assert model.predict(silent)[0, 3:].tolist() == y[0, 3:].tolist()
    assert model.predict(silent).shape == (2, columns)
    heard, unheard = model.locate(silent)
    assert (heard.radius > 0, unheard.status) == (True, "unknown")


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: PositionRegressor().predict(X), "not fitted"),
        (lambda: PositionRegressor().fit(X, Y[:5]), "must match"),
        (lambda: PositionRegressor().fit(X, Y[:, 0]), "PlaceClassifier"),
        (lambda: PositionRegressor().fit(X, ["hall"] * len(X)), "PlaceClassifier"),
        (lambda: PlaceClassifier().fit(X, Y), "PositionRegressor"),
        (lambda: PositionRegressor().fit(X[0], Y), "a row a scan"),
        (lambda: PositionRegressor().fit(X + 200, Y), "negative dBm"),
        (lambda: PositionRegressor().fit(np.nan_to_num(X, nan=-999), Y), "missing=-999"),
        (lambda: PositionRegressor("nn", kay=3).fit(X, Y), "It has: "),
        (lambda: PositionRegressor("nn").fit(X, Y).predict(X[:, :3]), "3 columns"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(UserError, match=message):
        mistake()


def test_scikit_learn_is_not_imported():
    code = "import sys, collector.estimators; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
