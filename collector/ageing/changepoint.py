"""Find where, in a long log, the site changed. Only the scans after that say how it is now.

Cut the log in two. At point i, let n and m be the scans before and after the cut, and Δᵢₐ the
difference between their mean levels of AP a, in dB above the edge of hearing (0 if unheard). The
between-group sum of squares of an analysis of variance, less what chance would give, is

    Gₐ = Σᵢ (hᵢ (Δᵢₐ² − CHANGE_DB²) − NOISE_DB²),   hᵢ = n m / (n + m)

over the points at which a is heard. The change point is the cut with the greatest sum of the Gₐ
that are clearly positive. Only places that were passed both before and after count, so one walk
through a site has none.
"""

import numpy as np

from collector.arrays import Floats, Ints, rows_of
from collector.fingerprints.queries import Queries

CHANGE_DB, NOISE_DB = 7.0, 11.0
"""How far two visits to a point may differ, and single scans from their mean, misses included."""
MOST_WEIGHT = 3.0
"""The greatest h. The scans of a long stay are near copies."""
CLEAR_DB, LEAST_POINTS, LEAST_GAIN = 6.0, 5, 3000.0
"""An AP counts at a point where it is this far above the edge. It must do so at this many points,
or at all of a smaller map's, and its G must be this many dB²."""
GROWTH, LEAST_SCANS = 1.08, 30
"""Each cut that is tried leaves this many times the scans of the one before, from this many."""


def change_point(scans: Queries, above: Floats, point: Ints, channel: Ints) -> tuple[int, int]:
    """The first scan after the change, and how many APs changed then; or 0 and 0.

    `above` has each reading's dB above the edge, `point` each scan's, and `channel` each AP's.
    """
    cells, cell = np.unique(point[rows_of(scans.starts)] * len(channel) + scans.ap, False, True)
    at, ap = np.divmod(cells, len(channel))
    total = np.bincount(cell, above)
    listening = np.zeros((point.max() + 1, scans.listened.shape[1]))
    np.add.at(listening, point, scans.listened)
    count, least = listening[at, channel[ap]], min(LEAST_POINTS, len(np.unique(point)))

    after, listening[:] = np.zeros(len(cells)), 0
    best, best_gain, end, size = (0, 0), 0.0, len(scans), LEAST_SCANS
    while (cut := len(scans) - size) > 0:
        readings = slice(scans.starts[cut], scans.starts[end])
        np.add.at(after, cell[readings], above[readings])
        np.add.at(listening, point[cut:end], scans.listened[cut:end])
        n_after = listening[at, channel[ap]]
        means = after / n_after.clip(1), (total - after) / (count - n_after).clip(1)
        h = np.minimum(n_after * (count - n_after) / count, MOST_WEIGHT)
        counts = (h > 0) & (np.maximum(*means) > CLEAR_DB)
        squares = h * ((means[0] - means[1]) ** 2 - CHANGE_DB**2) - NOISE_DB**2
        G = np.bincount(ap, counts * squares)
        G = G[(G > LEAST_GAIN) & (np.bincount(ap, counts) >= least)]
        if G.sum() > best_gain:  # The change is within a step of this cut, so take the later one.
            best, best_gain = (min(end, len(scans) - LEAST_SCANS), len(G)), G.sum()
        end, size = cut, int(size * GROWTH) + 1
    return best
