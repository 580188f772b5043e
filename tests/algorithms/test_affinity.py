"""Affinity propagation, against scikit-learn's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import affinity_propagation

from collector.algorithms.sap import affinity
from collector.algorithms.sap.similarity import median_off_diagonal


def groups(labels):
    return {frozenset(np.flatnonzero(labels == label).tolist()) for label in labels}


def blobs(seed, count=15):
    random = np.random.default_rng(seed)
    places = random.uniform(0, 20, (4, 2))[np.arange(count) % 4] + random.normal(size=(count, 2))
    return -np.linalg.norm(places[:, None] - places, axis=2)


def propagate(s, preference, rounds=200):
    cluster = np.empty(len(s), int)
    return affinity.propagate(s.copy(), preference, 0.5, 15, rounds, cluster), cluster


@pytest.mark.parametrize("coefficient", [0.7, 1, 1.3])
@pytest.mark.parametrize("seed", range(8))
def test_the_clusters_are_those_of_scikit_learn(seed, coefficient):
    s = blobs(seed)
    preference = coefficient * median_off_diagonal(s)
    settled, cluster = propagate(s, preference)
    assert settled
    assert groups(cluster) == groups(
        affinity_propagation(s, preference=preference, random_state=0)[1]
    )


@pytest.mark.parametrize("seed", range(8))
def test_so_are_the_exemplars_where_there_are_no_ties(seed, monkeypatch):
    monkeypatch.setattr(affinity, "TILT", 0)
    s = -np.random.default_rng(seed).uniform(1, 10, (10, 10))
    exemplars, labels = affinity_propagation(s, preference=-8, random_state=0)
    assert propagate(s, -8)[1].tolist() == exemplars[labels].tolist()


def test_symmetric_pairs_settle_on_their_first_points():
    x = np.array([0.0, 1, 10, 11])
    settled, cluster = propagate(-np.abs(x[:, None] - x), -5)
    assert (settled, cluster.tolist()) == (True, [0, 0, 2, 2])


def test_two_points_are_one_cluster():
    assert propagate(np.array([[0.0, -99], [-99, 0]]), -1)[1].tolist() == [0, 0]


def test_without_convergence_all_are_one_cluster():
    settled, cluster = propagate(blobs(0), -5, rounds=3)
    assert (settled, set(cluster)) == (False, {0})


@given(st.integers(2, 12), st.integers(0, 1000))
def test_the_median_leaves_out_the_diagonal(count, seed):
    s = np.random.default_rng(seed).integers(-5, 0, (count, count)).astype(float)
    s += s.T
    assert median_off_diagonal(s) == np.median(s[~np.eye(count, dtype=bool)])
