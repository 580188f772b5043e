"""The BSSIDs of one radio rise and fall together. They are one witness, and share one weight."""

import numpy as np

from collector.arrays import Floats
from collector.maps.accesspoints import AccessPoints
from collector.maps.fingerprints import Fingerprints

MAX_STAYS = 30_000
"""Evenly chosen stays that are looked at."""
APART_DB = 3.0
"""Two APs are alike by 1/e if the difference between their levels varies by this much."""
DOUBT = 20.0
"""dB² added to the sum of squares, so that a few stays cannot make twins by chance."""


def shared_weights(stays: Fingerprints) -> Floats:
    """For each AP, 1 over the number of APs that are like it, itself included.

    Likeness is the overlap of the stays that heard the two, times the steadiness of the difference
    between their levels. It needs no MAC addresses, and also finds the two bands of one box.
    """
    from scipy.sparse import csr_array

    stays = stays.take(np.arange(0, len(stays), -(-len(stays) // MAX_STAYS)))
    share, level = stays.share.astype(np.float64), stays.mean - stays.mean.mean()
    heard, sums, squares = (
        csr_array((share * level**power, stays.ap, stays.starts), (len(stays), len(stays.aps)))
        for power in range(3)
    )
    overlap = (heard.T @ heard).tocoo()
    alone, pairs = overlap.diagonal(), overlap.row != overlap.col
    one, other, both = overlap.row[pairs], overlap.col[pairs], overlap.data[pairs]
    if not len(both):
        return np.ones(len(stays.aps))

    # The variance of the difference, over the stays that heard both.
    first, second = sums.T @ heard, squares.T @ heard - sums.T @ sums
    mean = (first - first.T).tocsr().sorted_indices()[one, other] / both
    variance = ((second + second.T).tocsr().sorted_indices()[one, other] + DOUBT) / both - mean**2
    alike = 2 * both / (alone[one] + alone[other]) * np.exp(-np.abs(variance) / APART_DB**2)
    return 1 / (1 + np.bincount(one, alike, len(stays.aps)))


def weights_of(aps: AccessPoints) -> Floats:
    return np.array(aps.weight or [1] * len(aps), np.float32)
