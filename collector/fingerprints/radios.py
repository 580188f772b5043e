"""The BSSIDs of one radio rise and fall together. They are one witness, and share one weight."""

import numpy as np
import scipy

from collector.arrays import Floats
from collector.fingerprints.table import Fingerprints

MAX_OBSERVATIONS = 30_000
"""Evenly chosen observations that are looked at."""
APART_DB = 3.0
"""Two APs are alike by 1/e if the difference between their levels varies by this much."""
DOUBT = 20.0
"""dB² added to the sum of squares, so that a few observations cannot make twins by chance."""


def shared_weights(observations: Fingerprints) -> Floats:
    """For each AP, 1 over the number of APs that are like it, itself included.

    Likeness is the overlap of the observations that heard the two, times the steadiness of the
    difference between their levels. It needs no MAC addresses, and finds the two bands of one box.
    """
    observations = observations.take(
        np.arange(0, len(observations), -(-len(observations) // MAX_OBSERVATIONS))
    )
    share, level = (
        observations.share.astype(np.float64),
        observations.mean - observations.mean.mean(),
    )
    heard, sums, squares = (
        scipy.sparse.csr_array(
            (share * level**power, observations.ap, observations.starts),
            (len(observations), len(observations.aps)),
        )
        for power in range(3)
    )
    overlap = (heard.T @ heard).tocoo()
    alone, pairs = overlap.diagonal(), overlap.row != overlap.col
    one, other, both = overlap.row[pairs], overlap.col[pairs], overlap.data[pairs]
    if not len(both):
        return np.ones(len(observations.aps))

    # The variance of the difference, over the observations that heard both.
    first, second = sums.T @ heard, squares.T @ heard - sums.T @ sums
    mean = (first - first.T).tocsr().sorted_indices()[one, other] / both
    variance = ((second + second.T).tocsr().sorted_indices()[one, other] + DOUBT) / both - mean**2
    alike = 2 * both / (alone[one] + alone[other]) * np.exp(-np.abs(variance) / APART_DB**2)
    return 1 / (1 + np.bincount(one, alike, len(observations.aps)))
