"""Write APs into a survey, as if it had heard them."""

from typing import Any

import numpy as np
from msgspec.structs import replace

from collector.ageing.catalogue import merged
from collector.algorithms.base import Algorithm
from collector.algorithms.tally import tally
from collector.arrays import Bools, Ints, rows_of, take_rows
from collector.maps.devices import offsets
from collector.maps.fingerprints import Fingerprints
from collector.maps.queries import Queries
from collector.maps.training import Training
from collector.trust.holdout import folds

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

    def stays(self, new: Fingerprints) -> Fingerprints:
        """Each stay, with these APs as `new` has them at its point."""
        stays = self._training.stays
        new, stay, entries = self._entries(new, self._training.stay_point)
        heard = new.share[entries] * stays.listened[stay, stays.aps.channel[new.ap[entries]]]
        added = {
            "ap": new.ap[entries],
            "heard": heard,
            "mean": new.mean[entries] + self._offset[stay],
            "variance": new.variance[entries],
        }
        return replace(stays, **merged(stays, stay, added, heard > 0))

    def samples(self, new: Fingerprints, like: Algorithm[Any]) -> Queries:
        """The single scans, which set the radius and the status, with readings drawn for these APs.

        The APs were learnt at estimated places, and know no better than those estimates did. So a
        scan draws its readings from where the other APs put it when it is held out.
        """
        training, random = self._training, np.random.default_rng(0)
        samples, stay = training.samples, training.sample_stay
        point = training.stay_point[stay]
        for fold in folds(training):
            rest = type(like)(fold.rest, like.settings)
            found = fold.rows[tally(rest.points, rest.locate(fold.scans)).point]
            point[fold.held[stay]] = np.where(found < 0, fold.truth, found)
        new, scan, entries = self._entries(new, point)
        ap, mean = new.ap[entries], new.mean[entries] + self._offset[stay[scan]]
        rssi = random.normal(mean, np.sqrt(new.variance[entries])).clip(-120, -1)
        heard = random.random(len(ap)) < new.share[entries]
        heard &= samples.listened[scan, new.aps.channel[ap]]
        return replace(samples, **merged(samples, scan, {"ap": ap, "rssi": rssi}, heard))
