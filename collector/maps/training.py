"""All that algorithms learn from. The map file keeps it, so nothing needs the survey again."""

from functools import cached_property
from typing import Self

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from collector.arrays import Bools, Floats, Ints, numbered
from collector.maps.fingerprints import Fingerprints
from collector.maps.queries import Queries
from surveydb.site import Site


class Training(Struct, dict=True):
    stays: Fingerprints
    """One row for each visit to a point; for each scan of a walk; and, at a point with only a
    name, for each block of time in a visit."""
    visit: Ints
    """For each of `stays`, a number that the rows of one visit share."""
    device: Ints
    """For each of `stays`, an index into `devices`."""
    devices: list[str | None]
    samples: Queries
    """A capped, even sample of the single scans, for tuning and calibration."""
    sample_stay: Ints
    """The row of `stays` that each sample went into."""
    site: Site

    @cached_property
    def _merged(self) -> tuple[Fingerprints, Ints]:
        number, points = numbered(self.stays.points)
        first = np.unique(number, return_index=True)[1]
        levels = self.stays.levels
        by_name = sorted(levels, key=lambda at: (at.building or "", at.floor or 0, at.metric))
        rank = numbered([*by_name, *levels])[0][len(levels) :]
        order = np.lexsort((_z_order(self.stays.xy[first]), rank[self.stays.level[first]]))
        point = np.argsort(order)[number]
        return self.stays.merged(point, [points[at] for at in order.tolist()]), point

    @property
    def fingerprints(self) -> Fingerprints:
        """The reference points, by building and floor, with neighbours mostly in adjacent rows."""
        return self._merged[0]

    @property
    def stay_point(self) -> Ints:
        """For each of `stays`, its row of `fingerprints`."""
        return self._merged[1]

    def take(self, stays: Bools) -> Self:
        """What would be known had only these stays been surveyed."""
        sampled = stays[self.sample_stay]
        return replace(
            self,
            stays=self.stays.take(stays),
            visit=self.visit[stays],
            device=self.device[stays],
            samples=self.samples.take(sampled),
            sample_stay=(np.cumsum(stays) - 1)[self.sample_stay[sampled]],
        )


def _z_order(xy: Floats) -> Ints:
    """Interleave the bits of x and y, so that close numbers are close places."""
    cells = (np.nan_to_num(xy - np.fmin.reduce(xy, initial=np.inf)) * 4).astype(np.int64)
    order = np.zeros(len(xy), np.int64)
    for bit in range(int(cells.max(initial=0)).bit_length()):
        order |= (cells[:, 0] >> bit & 1) << 2 * bit | (cells[:, 1] >> bit & 1) << 2 * bit + 1
    return order
