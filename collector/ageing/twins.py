"""A new BSSID is often one more name for a radio that the survey measured, as when a network gains
an SSID. That radio's surveyed levels are better than any that can be learnt at estimated places:

    level(new) = level(twin) + mean difference        heard(new) = heard(twin) · n(new) / n(twin)
"""

import numpy as np
from msgspec.structs import replace

from collector.arrays import Bools, Ints, rows_of, starts_of, take_rows
from collector.fingerprints.catalogue import with_entries
from collector.fingerprints.queries import Queries
from collector.fingerprints.radios import differences
from collector.fingerprints.table import Fingerprints
from collector.fingerprints.training import Training

TOGETHER = 0.5
"""Twins are both heard in this share of the scans that hear the commoner of the two."""
STEADY_DB = 2.6
"""The difference between their levels varies by less than this. Two radios fade further apart."""


def with_twins(training: Training, scans: Queries, wanted: Bools, known: Bools) -> Training:
    """Copy to each `wanted` AP the `known` one that it follows most steadily in `scans`, if any."""
    n = np.bincount(scans.ap, minlength=len(known))
    blocks = differences(scans, scans.rssi, 1.0, np.flatnonzero(wanted))
    new, twin, both, louder, variance = map(np.concatenate, zip(*blocks, strict=True))
    fit = known[twin] & (both >= TOGETHER * np.maximum(n[new], n[twin])) & (variance < STEADY_DB**2)
    best = np.flatnonzero(fit)[np.argsort(variance[fit], kind="stable")]
    best = best[np.unique(new[best], return_index=True)[1]]
    best = best[np.argsort(twin[best], kind="stable")]
    new, twin, louder, oftener = new[best], twin[best], louder[best], n[new[best]] / n[twin[best]]

    def copies(table: Fingerprints | Queries) -> tuple[Ints, Ints, Ints]:
        """For each entry to add: its row, the entry that it copies, and which pair that is."""
        starts, pair = take_rows(starts_of(np.bincount(twin, minlength=len(known))), table.ap)
        return rows_of(table.starts)[rows_of(starts)], rows_of(starts), pair

    row, entry, pair = copies(old := training.observations)
    observations = with_entries(
        old,
        row,
        ap=new[pair],
        mean=np.minimum(old.mean[entry] + louder[pair], -1),
        variance=old.variance[entry],
        heard=old.heard[entry] * np.minimum(oftener[pair], 1 / old.share[entry]),
    )
    row, entry, pair = copies(training.samples)
    rssi = np.minimum(training.samples.rssi[entry] + louder[pair], -1)
    heard = np.random.default_rng(0).random(len(row)) < oftener[pair]
    samples = with_entries(training.samples, row, heard, ap=new[pair], rssi=rssi)
    return replace(training, observations=observations, samples=samples)
