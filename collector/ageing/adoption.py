"""Write APs into a survey, as if it had heard them."""

from typing import Any

import numpy as np
from msgspec.structs import replace

from collector.ageing.catalogue import merged
from collector.algorithms.base import Algorithm
from collector.algorithms.refitting import refits
from collector.arrays import Bools, Ints, rows_of, take_rows
from collector.fingerprints.devices import offsets
from collector.fingerprints.queries import Queries
from collector.fingerprints.table import Fingerprints
from collector.fingerprints.training import Training

RARE = 0.05
"""An AP is left out of a point where under this share of the scans heard it."""


class Adoption:
    """Adds to `training` the `aps` that it lacks."""

    def __init__(self, training: Training, aps: Bools) -> None:
        self._training, self._aps = training, aps
        self._offset = offsets(training)[training.device]

    def _entries(self, new: Fingerprints, points: Ints) -> tuple[Fingerprints, Ints, Ints]:
        new = new.keep(self._aps[new.ap] & (new.share >= RARE))
        starts, entries = take_rows(new.starts, points)
        return new, rows_of(starts), entries

    def observations(self, new: Fingerprints) -> Fingerprints:
        """Each observation, with these APs as `new` has them at its point."""
        observations = self._training.observations
        new, observation, entries = self._entries(new, self._training.observation_point)
        heard = (
            new.share[entries]
            * observations.listened[observation, observations.aps.channel[new.ap[entries]]]
        )
        added = {
            "ap": new.ap[entries],
            "heard": heard,
            "mean": new.mean[entries] + self._offset[observation],
            "variance": new.variance[entries],
        }
        return replace(observations, **merged(observations, observation, added, heard > 0))

    def samples(self, new: Fingerprints, like: Algorithm[Any]) -> Queries:
        """The single scans, which set the radius and the status, with readings drawn for these APs.

        The APs were learnt at estimated places, and know no better than those estimates did. So a
        scan draws its readings from where the other APs put it when it is held out.
        """
        training, random = self._training, np.random.default_rng(0)
        samples, observation = training.samples, training.sample_observation
        point = training.observation_point[observation]
        for refit in refits(type(like), like.settings, training.tuning_folds):
            found = refit.tally(refit.votes()).point
            point[refit.fold.sampled] = np.where(found < 0, refit.fold.truth, found)
        new, scan, entries = self._entries(new, point)
        ap, mean = new.ap[entries], new.mean[entries] + self._offset[observation[scan]]
        rssi = random.normal(mean, np.sqrt(new.variance[entries])).clip(-120, -1)
        heard = random.random(len(ap)) < new.share[entries]
        heard &= samples.listened[scan, new.aps.channel[ap]]
        return replace(samples, **merged(samples, scan, {"ap": ap, "rssi": rssi}, heard))
