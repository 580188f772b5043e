"""Reconcile the devices of one survey: each reads all signals some dB higher or lower.

Where devices i and j met, i read dᵢⱼ dB higher. The offsets b are found by ridge regression:

    minimise  Σ w (bᵢ − bⱼ − dᵢⱼ)² + PRIOR_PAIRS Σ bᵢ²
"""

import numpy as np
import scipy
from msgspec.structs import replace

from collector.arrays import Floats, Ints, rows_of, take_rows
from collector.fingerprints.table import Fingerprints
from collector.fingerprints.training import Training

NEAR_M, NEIGHBOURS = 8.0, 8
"""An observation is compared with up to this many others, this near or in the same room."""
MAX_OBSERVATIONS = 10_000
"""Evenly chosen observations that are compared with their neighbours."""
FULL_APS = 10
"""A pair of observations with this many APs in common counts in full."""
PRIOR_PAIRS = 0.5
"""A device that meets no other is taken to be usual, with the weight of this many pairs."""


def offsets(training: Training) -> Floats:
    """For each of `training.devices`, how many dB above the survey's mean it reads."""
    count, device = len(training.devices), training.device
    if len(np.unique(device)) < 2:
        return np.zeros(count)
    one, other = _meetings(training)
    difference, common = _differences(training.observations, one, other)
    one, other, weight = device[one], device[other], np.minimum(common / FULL_APS, 1)
    # (L + PRIOR_PAIRS I) b = pull, where L is the Laplacian of the graph of weights w
    links = scipy.sparse.coo_array((weight, (one, other)), (count, count))
    normal = scipy.sparse.csgraph.laplacian(links + links.T)
    normal += PRIOR_PAIRS * scipy.sparse.eye_array(count)
    pull = np.bincount(np.append(one, other), np.outer((1, -1), weight * difference).ravel(), count)
    found = scipy.sparse.linalg.spsolve(normal.tocsc(), pull)
    return np.asarray(found - found[device].mean())


def reconciled(training: Training) -> Fingerprints:
    """The observations, as one device would have heard them."""
    observations = training.observations
    shift = offsets(training).astype(np.float32)[training.device[observations.row]]
    return replace(observations, mean=observations.mean - shift)


def _meetings(training: Training) -> tuple[Ints, Ints]:
    """Pairs of observations by different devices at about the same place."""
    observations = training.observations
    named = observations.named
    apart = observations.apart.copy()
    apart[named, 0], apart[named, 1] = observations.name[named] * 2 * NEAR_M, 0
    # One for each device and point, or a device's own observations would crowd the others out.
    keys = training.observation_point * len(training.devices) + training.device
    distinct = np.unique(keys, return_index=True)[1]
    chosen = distinct[:: -(-len(distinct) // MAX_OBSERVATIONS)]
    tree = scipy.spatial.KDTree(apart[distinct])
    near = tree.query(apart[chosen], NEIGHBOURS + 1, distance_upper_bound=NEAR_M)[1]
    at, rank = np.nonzero(near < len(distinct))
    one, other = chosen[at], distinct[near[at, rank]]
    mixed = training.device[one] != training.device[other]
    return one[mixed], other[mixed]


def _differences(observations: Fingerprints, one: Ints, other: Ints) -> tuple[Floats, Floats]:
    """For each pair, the mean dB by which `one` is louder, and the APs that both heard."""
    keys, entries = [], []
    for rows in (one, other):
        starts, taken = take_rows(observations.starts, rows)
        keys.append(rows_of(starts) * len(observations.aps) + observations.ap[taken])
        entries.append(taken)
    common, a, b = np.intersect1d(keys[0], keys[1], assume_unique=True, return_indices=True)
    a, b, pair = entries[0][a], entries[1][b], common // len(observations.aps)
    # An AP at the edge of hearing is reported only when it happens to be loud.
    weight = observations.share[a] * observations.share[b]
    total = np.bincount(pair, weight, len(one)).astype(float)
    louder = np.bincount(pair, weight * (observations.mean[a] - observations.mean[b]), len(one))
    return louder / np.maximum(total, 1e-9), total
