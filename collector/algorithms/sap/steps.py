"""Steps 1 to 7, from a scan's nearest points to their weights.

1. Keep the points whose relative fingerprint distance (RFD) is within a margin of the least.
2. Drop those with too few others nearby.
3. Measure the similarity s(i,j) = −RFD(i,j) of the rest, and link those that lie close together.
4. Cluster them by affinity propagation.
5. Mend the clusters, so that none splits linked points.
6. Choose the delegate: of the large clusters, the one with the least mean RFD.
7. Weigh its k best points by w = 1 / (RFD + epsilon)^power.
"""

import math
from typing import NamedTuple

import numpy as np

from collector.algorithms.distances import relative_weight
from collector.algorithms.sap.affinity import propagate
from collector.algorithms.sap.geometry import find_isolated, kmeans, link, mend
from collector.algorithms.sap.similarity import Signals, median_off_diagonal, similarities
from collector.arrays import Floats, Ints
from collector.jit import helper, kernel

# The rows of a scan's trace. The first lines up with its nearest points, the next three with those
# that got as far as clustering, and the last starts with the number of the delegate, or -1.
REACHED, CHAIN, CLUSTER, MENDED, DELEGATE = TRACED = range(5)
# How far a point got:
TOO_FAR, OTHER_STOREY, ISOLATED, CLUSTERED, UNSETTLED = range(5)


class Rules(NamedTuple):
    """The settings as the kernel takes them: a step that is off has values that do nothing."""

    metric: int
    p: float
    q: float
    margin: float
    margin_share: float
    isolation_m: float
    min_neighbours: int
    link_m: float
    affinity: bool
    p_coefficient: float
    damping: float
    settle: int
    max_rounds: int
    mending: bool
    delegate: bool
    size_share: float
    k: int
    epsilon: float
    power: float


@kernel
def run_steps(
    rows: Ints,
    rfd: Floats,
    storey: Ints,
    xy: Floats,
    signals: Signals,
    rules: Rules,
    clusters: int | None,
    trace: Ints,
) -> Floats:
    """The weight of each scan's nearest `rows`. What became of each goes in `trace`.

    `clusters` asks for K-means. If it is None, K-means is not even compiled.
    """
    weights = np.zeros(rows.shape)
    width = rows.shape[1]
    slots, kept = np.empty(width, np.int32), np.empty(width, np.int32)
    places, isolated = np.empty((width, 2)), np.empty(width, np.bool_)
    own = np.zeros(signals.aps, np.float32)
    for scan in range(len(rows)):
        mine, distance, weight = rows[scan], rfd[scan], weights[scan]
        reached = trace[scan, REACHED]
        count = _neighbours(mine, distance, storey, rules, weight, reached, slots)
        if count == 0:
            continue
        origin = mine[slots[0]]
        metric = not math.isnan(xy[origin, 0])
        for i in range(count):
            for axis in range(2):
                places[i, axis] = xy[mine[slots[i]], axis] - xy[origin, axis]
        least = rules.min_neighbours if metric else 0
        find_isolated(places[:count], rules.isolation_m, least, isolated)
        n = 0
        for i in range(count):
            reached[slots[i]] = ISOLATED
            if not isolated[i]:
                slots[n], kept[n] = slots[i], mine[slots[i]]
                places[n, 0], places[n, 1] = places[i, 0], places[i, 1]
                n += 1

        chain, cluster, mended = trace[scan, CHAIN], trace[scan, CLUSTER], trace[scan, MENDED]
        link(places[:n], rules.link_m, chain)
        settled = True
        if metric and rules.affinity:
            s = similarities(signals, kept[:n], rules.metric, rules.p, rules.q, own)
            preference = rules.p_coefficient * median_off_diagonal(s)
            for i in range(n):
                for j in range(n):
                    if chain[i] == chain[j]:
                        s[i, j] = 0
            settled = propagate(
                s, preference, rules.damping, rules.settle, rules.max_rounds, cluster
            )
        if clusters is not None and metric:
            kmeans(places[:n], clusters, cluster)
        for i in range(n):
            reached[slots[i]] = CLUSTERED if settled else UNSETTLED
            mended[i] = cluster[i]
        if rules.mending:
            mend(places[:n], chain, mended)

        chosen = delegate(mended, slots[:n], distance, rules.size_share) if rules.delegate else -1
        trace[scan, DELEGATE, 0], left = chosen, rules.k
        for i in range(n):
            if left and (chosen < 0 or mended[i] == chosen):
                weight[slots[i]] = relative_weight(
                    distance[slots[i]], distance[0], rules.epsilon, rules.power
                )
                left -= 1
    return weights


@helper
def _neighbours(
    rows: Ints,
    distance: Floats,
    storey: Ints,
    rules: Rules,
    scratch: Floats,
    reached: Ints,
    slots: Ints,
) -> int:
    """Step 1: list in `slots` the points within the margin, on the storey where they weigh most."""
    limit = distance[0] * (1 + rules.margin_share) + rules.margin
    within = 0
    while within < len(rows) and rows[within] >= 0 and distance[within] <= limit:
        within += 1
    best, most = -1, 0.0
    for i in range(within):
        first = 0  # The first point of each storey gathers its weight.
        while storey[rows[first]] != storey[rows[i]]:
            first += 1
        scratch[first] += relative_weight(distance[i], distance[0], rules.epsilon, rules.power)
        if scratch[first] > most:
            best, most = storey[rows[i]], scratch[first]
    count = 0
    for i in range(within):
        scratch[i], reached[i] = 0, OTHER_STOREY
        if storey[rows[i]] == best:
            slots[count] = i
            count += 1
    return count


@helper
def delegate(cluster: Ints, slots: Ints, distance: Floats, size_share: float) -> int:
    """Step 6: of the clusters that are large enough, the one with the least mean RFD."""
    sums = np.zeros((2, len(slots)))
    size, total = sums[0], sums[1]
    largest = 0.0
    for i in range(len(slots)):
        size[cluster[i]] += 1
        total[cluster[i]] += distance[slots[i]]
        largest = max(largest, size[cluster[i]])
    best, least = -1, np.inf
    for number in range(len(slots)):
        if size[number] > size_share * largest and total[number] / size[number] < least:
            best, least = number, total[number] / size[number]
    return best
