"""Step 4: affinity propagation (Frey and Dueck, 2007)."""

import numpy as np

from collector.arrays import Floats, Ints
from collector.jit import helper

TILT = 1e-4
"""Each point's preference is lower than the last one's by this share. Either point of a symmetric
pair is as good an exemplar as the other, and without a favourite the messages never settle."""


@helper
def propagate(
    s: Floats, preference: float, damping: float, settle: int, max_rounds: int, cluster: Ints
) -> bool:
    """Set each point's `cluster` to its exemplar, and the diagonal of `s` to the preferences.

    Return whether the exemplars stayed the same for `settle` rounds. If not, or if there are
    fewer than three points, all are one cluster.
    """
    n = len(s)
    for i in range(n):
        cluster[i] = 0
        s[i, i] = preference * (1 + TILT * i / n)
    if n < 3:
        return True
    work = np.zeros((2 * n + 2, n))
    r, a, support, exemplar = work[:n], work[n : 2 * n], work[2 * n], work[2 * n + 1]
    fresh, steady = 1 - damping, 0
    for _ in range(max_rounds):
        # r(i,k) = s(i,k) − max over k' ≠ k of a(i,k') + s(i,k')
        for k in range(n):
            support[k] = 0
        for i in range(n):
            first = second = -np.inf
            for k in range(n):
                offer = a[i, k] + s[i, k]
                second = max(second, min(first, offer))
                first = max(first, offer)
            for k in range(n):
                rival = second if a[i, k] + s[i, k] == first else first
                r[i, k] = damping * r[i, k] + fresh * (s[i, k] - rival)
                support[k] += r[i, k] if i == k else max(r[i, k], 0.0)
        # a(i,k) = min(0, r(k,k) + Σ over i' ∉ {i,k} of max(0, r(i',k))); a(k,k) is that sum alone
        steady += 1
        exemplars = 0
        for i in range(n):
            own = damping * a[i, i] + fresh * (support[i] - r[i, i])
            for k in range(n):
                a[i, k] = damping * a[i, k] + fresh * min(support[k] - max(r[i, k], 0.0), 0.0)
            a[i, i] = own
            chosen = own + r[i, i] > 0
            if chosen != (exemplar[i] > 0):
                exemplar[i], steady = chosen, 1
            exemplars += chosen
        if steady >= settle and exemplars > 0:
            _join(s, exemplar, cluster)
            _recentre(s, exemplar, cluster)
            _join(s, exemplar, cluster)
            return True
    return False


@helper
def _join(s: Floats, exemplar: Floats, cluster: Ints) -> None:
    """Each point that is no exemplar joins the most similar one."""
    for i in range(len(s)):
        cluster[i], best = i, -np.inf
        for k in range(len(s)):
            if exemplar[k] and not exemplar[i] and s[i, k] > best:
                cluster[i], best = k, s[i, k]


@helper
def _recentre(s: Floats, exemplar: Floats, cluster: Ints) -> None:
    """The member most similar to the rest of its cluster becomes its exemplar."""
    for k in range(len(s)):
        if cluster[k] != k:
            continue
        centre, best = k, -np.inf
        for j in range(len(s)):
            if cluster[j] == k:
                total = 0.0
                for i in range(len(s)):
                    total += s[i, j] * (cluster[i] == k)
                if total > best:
                    centre, best = j, total
        exemplar[k] = 0
        exemplar[centre] = 1
