"""A new BSSID is often one more name for a radio that the survey measured, as when a network gains
an SSID. Its surveyed levels are better than any that can be learnt at estimated places."""

from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from scipy.sparse import csr_array

from collector.ageing.catalogue import merged
from collector.arrays import Bools, Floats, Ints, rows_of, starts_of, take_rows
from collector.fingerprints.queries import Queries
from collector.fingerprints.table import Fingerprints
from collector.fingerprints.training import Training

TOGETHER = 0.5
"""Twins are both heard in this share of the scans that hear the commoner of the two."""
STEADY_DB = 2.6
"""And the difference between their levels varies by less than this. Fading alone parts two radios
by more."""


class Twins(NamedTuple):
    new: Ints
    known: Ints
    """In rising order."""
    louder_db: Floats
    oftener: Floats
    """How often the new one is heard, over how often the known one is."""

    @classmethod
    def among(cls, scans: Queries, new: Bools, known: Bools) -> "Twins":
        """Pair each of the `new` APs with the `known` one that it follows most steadily, if any."""
        shape, level = (len(scans), len(new)), scans.rssi.astype(np.float64)
        heard, sums, squares = (
            csr_array((level**power, scans.ap, scans.starts), shape) for power in range(3)
        )
        count = heard.sum(axis=0)
        both = (heard[:, new].T @ heard).tocoo()
        a, b = np.flatnonzero(new)[both.row], both.col
        often = known[b] & (both.data >= TOGETHER * np.maximum(count[a], count[b]))
        a, b, together = a[often], b[often], both.data[often]
        if not len(a):
            return cls(a, b, together, together)
        first, second = sums.T @ heard, squares.T @ heard - sums.T @ sums
        mean = (first[a, b] - first[b, a]) / together
        variance = (second[a, b] + second[b, a]) / together - mean**2
        order = np.lexsort((variance, a))
        best = order[np.unique(a[order], return_index=True)[1]]
        best = best[variance[best] < STEADY_DB**2]
        best = best[np.argsort(b[best], kind="stable")]
        return cls(a[best], b[best], mean[best], count[a[best]] / count[b[best]])

    def added(self, training: Training) -> Training:
        """The survey, with each new BSSID heard wherever its twin was."""
        observations, samples, count = (
            training.observations,
            training.samples,
            len(training.observations.aps),
        )
        row, entry, pair = self._copies(observations, count)
        most = observations.heard[entry] / observations.share[entry]
        columns = {
            "ap": self.new[pair],
            "mean": np.minimum(observations.mean[entry] + self.louder_db[pair], -1),
            "variance": observations.variance[entry],
            "heard": np.minimum(observations.heard[entry] * self.oftener[pair], most),
        }
        observations = replace(
            observations, **merged(observations, row, columns, np.ones(len(row), bool))
        )
        row, entry, pair = self._copies(samples, count)
        rssi = np.minimum(samples.rssi[entry] + self.louder_db[pair], -1)
        heard = np.random.default_rng(0).random(len(row)) < self.oftener[pair]
        samples = replace(
            samples, **merged(samples, row, {"ap": self.new[pair], "rssi": rssi}, heard)
        )
        return replace(training, observations=observations, samples=samples)

    def _copies(self, table: Fingerprints | Queries, aps: int) -> tuple[Ints, Ints, Ints]:
        """For each entry to add: its row, the entry that it copies, and which pair that is."""
        starts, pair = take_rows(starts_of(np.bincount(self.known, minlength=aps)), table.ap)
        entry = rows_of(starts)
        return rows_of(table.starts)[entry], entry, pair
