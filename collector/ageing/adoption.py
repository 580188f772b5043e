"""Write APs into a survey, as if it had heard them.

Where `learnt` has an AP with the share p, the mean m and the variance V, an observation of n scans
by a device with the offset b gets p n readings of mean m + b. A single scan gets, with the
probability p, a reading drawn from N(m + b, V).
"""

from typing import Any

import numpy as np
from msgspec.structs import replace

from collector.algorithms.base import Algorithm
from collector.algorithms.refitting import refits
from collector.arrays import Bools, rows_of, take_rows
from collector.fingerprints.catalogue import with_entries
from collector.fingerprints.devices import offsets
from collector.fingerprints.table import Fingerprints
from collector.fingerprints.training import Training

RARE = 0.05
"""An AP is left out of a point where under this share of the scans heard it."""


def adopted(
    training: Training, learnt: Fingerprints, aps: Bools, like: Algorithm[Any] | None = None
) -> Training:
    """The survey with these `aps`. Its single scans get them too, if an algorithm is given."""
    learnt = learnt.keep(aps[learnt.ap] & (learnt.share >= RARE))
    old, b = training.observations, offsets(training)[training.device]
    starts, entry = take_rows(learnt.starts, training.observation_point)
    row, ap = rows_of(starts), learnt.ap[entry]
    heard = learnt.share[entry] * old.listened[row, old.aps.channel[ap]]
    levels = {"mean": learnt.mean[entry] + b[row], "variance": learnt.variance[entry]}
    observations = with_entries(old, row, heard > 0, ap=ap, heard=heard, **levels)
    if like is None:
        return replace(training, observations=observations)

    # Single scans set the radius. Levels learnt at estimated places are no better than those
    # estimates, so a scan draws its readings where the other APs put it when it is held out.
    point = training.observation_point[training.sample_observation]
    for refit in refits(type(like), like.settings, training.tuning_folds):
        found = refit.tally(refit.votes()).point
        point[refit.fold.sampled] = np.where(found < 0, refit.fold.truth, found)
    starts, entry = take_rows(learnt.starts, point)
    row, ap, random = rows_of(starts), learnt.ap[entry], np.random.default_rng(0)
    mean = learnt.mean[entry] + b[training.sample_observation[row]]
    rssi = random.normal(mean, np.sqrt(learnt.variance[entry])).clip(-120, -1)
    drawn = random.random(len(ap)) < learnt.share[entry]
    drawn &= training.samples.listened[row, old.aps.channel[ap]]
    samples = with_entries(training.samples, row, drawn, ap=ap, rssi=rssi)
    return replace(training, observations=observations, samples=samples)
