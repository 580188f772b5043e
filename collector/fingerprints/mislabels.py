"""Find the observations whose position was mistyped: a lost decimal mark, a sign, the floor.

Let d be the Euclidean distance between two vectors of dB above the edge of hearing. Of the other
points, an observation's *matches* are the few with the least d, and its *neighbours* the few
nearest to its label on that storey. Three medians describe it:

    gap    metres from its label to its matches; ∞ to another storey
    fit    d to its matches
    home   d to its neighbours; ∞ if it has none

It *fits* if fit is as good as usual and it is no fainter than its matches. It is mislabelled if

    1. it fits, gap is large, and home is far worse than fit; or
    2. it is far from all other points, yet it fits, or shares APs that cannot carry so far; or
    3. it is one of a small group far from the rest, as a mistyped row is, yet it fits the rest.

A point that really lies apart is kept, since its neighbours are its matches and its signals are
faint or its own. "Large" and "usual" come from the survey, so a rough one must show more.
"""

import numpy as np
import scipy

from collector.arrays import Array, Bools, Floats, Ints
from collector.fingerprints.devices import reconciled
from collector.fingerprints.table import STOREY_GAP_M, Fingerprints
from collector.fingerprints.training import Training

FEW = 5
"""With a median of five, three points that were mistyped alike cannot vouch for each other."""
EDGE_DBM = -100.0
DIMENSIONS = 32
"""Signals are projected on this many random axes. That keeps d to about an eighth, and lets a k-d
tree find the matches."""
MANY_POINTS = 10_000
"""With more, the matches are found only roughly, which keeps the time nearly linear."""
USUAL = 0.75
"""The quantile that counts as usual. Up to a quarter of the labels may be wrong."""
GAP_TIMES, FIT_TIMES, HOME_TIMES = 2.0, 1.5, 1.7
"""Large for gap, as good as usual for fit, and far worse for home / fit: each against the usual."""
FAINT = 0.85
"""A vector under this share of its matches' length may well come from further away than theirs."""
STEADY_SCANS, SINGLE_TIMES = 3, 1.5
"""An observation of fewer scans is noisy, and home / fit must be this many times greater still."""
FEW_APS_TIMES = 1.2
"""So is one of few APs: with n of them, home / fit must be 1 + this / n times greater."""
HARMFUL = 0.4
"""The share of a point's scans that must be wrong."""
AMBIGUOUS = 0.002
"""If a larger share of those seems wrong, and more than a few, single scans cannot be judged."""
DBM_AT_1M, COMMON, LEAST_REACH_M, MOST_REACH_M = -25.0, 3, 30.0, 400.0
"""Two places that both hear COMMON APs at z dBm are, even in free space, no further apart than
2 · 10^((DBM_AT_1M − z) / 20) metres. That reach is kept within these bounds."""


def mislabelled(training: Training) -> tuple[Ints, Ints]:
    """The observations, and for each the point that its signals fit best."""
    observations, points = reconciled(training), training.fingerprints
    placed, rows = np.flatnonzero(~points.named), np.flatnonzero(~observations.named)
    if (k := min(FEW, len(placed) - 2)) < 3:
        return rows[:0], rows[:0]
    own, places = np.searchsorted(placed, training.observation_point[rows]), points.apart[placed]
    heard = above_edge(observations)[rows]
    surveyed = above_edge(observations.merged(training.observation_point, points.points))[placed]
    # Orthogonal axes keep d exactly where there are few APs.
    axes = np.linalg.qr(np.random.default_rng(0).normal(size=(len(points.aps), DIMENSIONS)))[0]
    signal, signals = (
        table @ axes * np.sqrt(len(axes) / axes.shape[1]) for table in (heard, surveyed)
    )

    d, matches = _nearest_others(signals, signal, own, k)
    metres = np.linalg.norm(places[matches] - places[own, None], axis=2)
    gap, fit = _median(metres), _median(d) + 1  # Levels come in whole dB.
    apart, neighbours = _nearest_others(places, places[own], own, k)
    d = np.column_stack([np.linalg.norm(signals[each] - signal, axis=1) for each in neighbours.T])
    home = _median(np.where(apart < STOREY_GAP_M / 2, d, np.inf))
    far = GAP_TIMES * max(_usual(np.where(gap < STOREY_GAP_M / 2, gap, 0)), points.spacing)
    likely = matches[np.arange(len(rows)), (metres > far).argmax(axis=1)]

    loud, louds = (scipy.sparse.linalg.norm(table, axis=1) for table in (heard, surveyed))
    typical = np.maximum(_median(louds[matches]), FAINT * np.median(louds))
    n = np.diff(heard.indptr)
    clear = (loud >= FAINT * typical) & (n >= COMMON)  # Fewer APs sound alike in many places.
    fits = clear & (fit <= FIT_TIMES * _usual(fit))
    ratio = home / np.maximum(fit, np.median(fit))  # A lucky fit says no more than a fair one.
    single = (scans := observations.scans[rows]) < STEADY_SCANS
    worse = HOME_TIMES * max(_usual(ratio), 1) * np.where(single, SINGLE_TIMES, 1)
    worse *= 1 + FEW_APS_TIMES / n.clip(1)
    # Rule 1.
    wrong = fits & (gap > far) & (ratio > worse)
    # A stray scan among many right ones at its point does no harm.
    wrong &= np.bincount(own, wrong * scans)[own] >= HARMFUL * points.scans[placed[own]]
    if (wrong & single).sum() > max(FEW, AMBIGUOUS * single.sum()):
        wrong &= ~single

    # Rule 2.
    alone = np.minimum(_median(apart), np.hypot(*(places[likely] - places[own]).T[:2]))
    for at in np.flatnonzero(alone > (remote := max(LEAST_REACH_M, 3 * far))):
        common = np.sort(heard[[at]].minimum(surveyed[[likely[at]]]).data)[-COMMON:]
        if len(common) == min(COMMON, heard[[at]].nnz) > 0:
            reach = min(2 * 10 ** ((DBM_AT_1M - EDGE_DBM - common[0]) / 20), MOST_REACH_M)
            wrong[at] |= fits[at] or alone[at] > reach

    # Rule 3.
    rest = np.flatnonzero(~(outlying := _outlying(places[:, :2], remote)))
    if len(astray := np.flatnonzero(outlying[own] & clear)):
        d, matches = scipy.spatial.KDTree(signals[rest]).query(signal[astray], 2)
        alike = d[:, 1] + 1 <= FIT_TIMES * _usual(fit)
        wrong[astray[alike]], likely[astray[alike]] = True, rest[matches[alike, 0]]
    return rows[wrong], placed[likely[wrong]]


def _outlying(xy: Floats, metres: float) -> Bools:
    """The places in small groups, where a group fills squares of this side that touch."""
    squares, square = np.unique(xy // metres, axis=0, return_inverse=True)
    tree = scipy.spatial.KDTree(squares)
    touching = tree.sparse_distance_matrix(tree, 1, np.inf, "coo_matrix")
    group = scipy.sparse.csgraph.connected_components(touching)[1][square]
    size = np.bincount(group)[group]
    return np.asarray(size < (1 - USUAL) * size.max())


def _usual(values: Floats) -> float:
    return float(np.quantile(values, USUAL, method="lower"))


def _median(values: Floats) -> Floats:
    return np.sort(values)[:, values.shape[1] // 2]


def above_edge(table: Fingerprints) -> "scipy.sparse.csr_array":
    """(rows, APs): the dB above the edge of hearing, where a scan that missed an AP counts 0."""
    above = (table.mean - EDGE_DBM).clip(0) * table.share
    return scipy.sparse.csr_array((above, table.ap, table.starts), (len(table), len(table.aps)))


def _nearest_others(among: Floats, queries: Floats, own: Ints, k: int) -> tuple[Array, Array]:
    """The distances and indices of each query's `k` nearest rows of `among`, other than `own`."""
    # In many dimensions, a close search of a large tree visits most of it, so it is made looser.
    eps = 0.5 if len(among) <= MANY_POINTS or among.shape[1] <= 3 else 4.0
    distance, index = scipy.spatial.KDTree(among).query(queries, k + 1, eps=eps)
    others = np.argsort(index == own[:, None], axis=1, kind="stable")[:, :k]
    return np.take_along_axis(distance, others, 1), np.take_along_axis(index, others, 1)
