"""Reconcile the devices of one survey: each reads all signals some dB higher or lower."""

import numpy as np
from msgspec.structs import replace

from collector.arrays import Floats, Ints, rows_of, take_rows
from collector.maps.fingerprints import Fingerprints
from collector.maps.training import Training

NEAR_M, NEIGHBOURS = 8.0, 8
"""Each stay is compared with up to this many others, within this distance or in the same room."""
MAX_STAYS = 10_000
"""Evenly chosen stays that are compared with their neighbours."""
FULL_APS = 10
"""A pair of stays with this many APs in common counts in full."""
PRIOR_PAIRS = 0.5
"""A device that meets no other is taken to be usual, with the weight of this many pairs."""


def offsets(training: Training) -> Floats:
    """For each of `training.devices`, how many dB above the survey's mean it reads."""
    count, device = len(training.devices), training.device
    if len(np.unique(device)) < 2:
        return np.zeros(count)
    from scipy.sparse import coo_array, eye_array
    from scipy.sparse.csgraph import laplacian
    from scipy.sparse.linalg import spsolve

    one, other = _meetings(training)
    difference, common = _differences(training.stays, one, other)
    one, other, weight = device[one], device[other], np.minimum(common / FULL_APS, 1)
    # Least squares on offset[one] - offset[other] = difference.
    links = coo_array((weight, (one, other)), (count, count))
    pull = np.bincount(one, weight * difference, count) - np.bincount(
        other, weight * difference, count
    )
    found: Floats = spsolve(
        (laplacian(links + links.T) + PRIOR_PAIRS * eye_array(count)).tocsc(), pull
    )
    return np.asarray(found - found[device].mean())


def reconciled(training: Training) -> Fingerprints:
    """The stays, as one device would have heard them."""
    stays = training.stays
    shift = offsets(training).astype(np.float32)[training.device[stays.row]]
    return replace(stays, mean=stays.mean - shift)


def _meetings(training: Training) -> tuple[Ints, Ints]:
    """Pairs of stays by different devices at about the same place."""
    from scipy.spatial import KDTree

    stays = training.stays
    named = np.isnan(stays.xy[:, 0])
    apart = stays.apart.copy()
    apart[named, 0], apart[named, 1] = stays.name[named] * 2 * NEAR_M, 0
    # One stay for each device and point, or a device's own stays would crowd the others out.
    keys = training.stay_point * len(training.devices) + training.device
    distinct = np.unique(keys, return_index=True)[1]
    chosen = distinct[:: -(-len(distinct) // MAX_STAYS)]
    tree = KDTree(apart[distinct])
    near = tree.query(apart[chosen], NEIGHBOURS + 1, distance_upper_bound=NEAR_M)[1]
    at, rank = np.nonzero(near < len(distinct))
    one, other = chosen[at], distinct[near[at, rank]]
    mixed = training.device[one] != training.device[other]
    return one[mixed], other[mixed]


def _differences(stays: Fingerprints, one: Ints, other: Ints) -> tuple[Floats, Floats]:
    """For each pair, the mean dB by which `one` is louder, and the APs that both heard."""
    keys, entries = [], []
    for rows in (one, other):
        starts, taken = take_rows(stays.starts, rows)
        keys.append(rows_of(starts) * len(stays.aps) + stays.ap[taken])
        entries.append(taken)
    common, a, b = np.intersect1d(keys[0], keys[1], assume_unique=True, return_indices=True)
    a, b, pair = entries[0][a], entries[1][b], common // len(stays.aps)
    # An AP at the edge of hearing is reported only when it happens to be loud.
    weight = stays.share[a] * stays.share[b]
    total = np.bincount(pair, weight, len(one)).astype(float)
    louder = np.bincount(pair, weight * (stays.mean[a] - stays.mean[b]), len(one))
    return louder / np.maximum(total, 1e-9), total
