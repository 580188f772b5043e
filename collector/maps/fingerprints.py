"""What was heard where."""

from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from collector.arrays import (
    Array,
    Bools,
    Floats,
    Ints,
    keep_entries,
    numbered,
    rows_of,
    sum_by_key,
    take_rows,
)
from collector.maps.accesspoints import AccessPoints
from surveydb.records import Point

LONE_SPACING_M = 2.0
"""The spacing assumed where no level has two points."""
LEVEL_GAP_M = 1e9
"""Further than any two points of one level can be apart."""


def xy_of(points: list[Point]) -> Floats:
    return np.array([(point.x, point.y) for point in points], np.float64).reshape(-1, 2)


class Level(NamedTuple):
    """Points between which a position may lie. Points with only a name are a level apart."""

    building: str | None
    floor: int | None
    metric: bool

    @classmethod
    def of(cls, point: Point) -> Self:
        return cls(point.building, point.floor, point.x is not None)


class Fingerprints(Struct, dict=True):
    """One row for each of `points`. Row `i` heard the APs `ap[starts[i]:starts[i + 1]]`, which
    are in rising order; `mean`, `variance` and `heard` line up with `ap`."""

    aps: AccessPoints
    points: list[Point]
    starts: Ints
    ap: Ints
    mean: Floats
    """dBm, over the scans that heard the AP."""
    variance: Floats
    heard: Floats
    """How many scans heard it."""
    listened: Floats
    """(rows, channels): how many scans covered each channel. The first column counts all."""

    @classmethod
    def of_sums(
        cls,
        aps: AccessPoints,
        points: list[Point],
        listened: Floats,
        row: Ints,
        ap: Ints,
        *sums: Array,
    ) -> Self:
        """Add up entries in any order. `sums` are counts, sums of dBm and sums of squares."""
        width = max(len(aps), 1)
        keys, heard, total, squares = sum_by_key(row.astype(np.int64) * width + ap, *sums)
        mean = total / heard
        variance = np.maximum(squares / heard - mean**2, 0)
        starts = np.searchsorted(keys, np.arange(len(points) + 1) * width)
        columns = (column.astype(np.float32) for column in (mean, variance, heard, listened))
        return cls(aps, points, starts, (keys % width).astype(np.int32), *columns)

    def __len__(self) -> int:
        return len(self.points)

    def merged(self, group: Ints, points: list[Point]) -> Self:
        """Pool the rows: row `i` goes to `points[group[i]]`."""
        listened = np.zeros((len(points), self.listened.shape[1]))
        np.add.at(listened, group, self.listened)
        mean = self.mean.astype(np.float64)
        sums = self.heard, self.heard * mean, self.heard * (self.variance + mean**2)
        return self.of_sums(self.aps, points, listened, group[self.row], self.ap, *sums)

    def take(self, rows: Array) -> Self:
        """The rows chosen by indices or a mask."""
        points = [self.points[row] for row in np.arange(len(self))[rows].tolist()]
        chosen = self._with_entries(*take_rows(self.starts, rows))
        return replace(chosen, points=points, listened=self.listened[rows])

    def keep(self, entries: Bools) -> Self:
        """All rows, with only these entries."""
        return self._with_entries(keep_entries(self.starts, entries), entries)

    def _with_entries(self, starts: Ints, entries: Array) -> Self:
        columns = {
            name: getattr(self, name)[entries] for name in ("ap", "mean", "variance", "heard")
        }
        return replace(self, starts=starts, **columns)

    @property
    def scans(self) -> Floats:
        return self.listened[:, 0]

    @cached_property
    def row(self) -> Ints:
        """The row of each entry."""
        return rows_of(self.starts)

    @cached_property
    def share(self) -> Floats:
        """For each entry, the share of the scans listening for the AP that heard it."""
        listening = self.listened[self.row, self.aps.channel[self.ap]]
        return self.heard / np.maximum(listening, self.heard)

    @cached_property
    def xy(self) -> Floats:
        """(rows, 2) in metres; NaN for a point with only a name."""
        return xy_of(self.points)

    @cached_property
    def _levels(self) -> tuple[Ints, list[Level]]:
        level, levels = numbered((p.building, p.floor, p.x is not None) for p in self.points)
        return level, [Level(*each) for each in levels]

    @property
    def level(self) -> Ints:
        """Each row's index into `levels`."""
        return self._levels[0]

    @property
    def levels(self) -> list[Level]:
        return self._levels[1]

    @cached_property
    def name(self) -> Ints:
        """A number for each row, which the rows of one name on one level share."""
        return numbered((p.name, Level.of(p)) if p.name else p for p in self.points)[0]

    @cached_property
    def spacing(self) -> float:
        """The median distance from a point to its nearest neighbour on the same level."""
        from scipy.spatial import KDTree

        places = np.unique(self.apart[~np.isnan(self.xy[:, 0])], axis=0)
        gaps = KDTree(places).query(places, 2, distance_upper_bound=LEVEL_GAP_M / 2)[0][:, 1]
        gaps = gaps[np.isfinite(gaps)]
        return float(np.median(gaps)) if len(gaps) else LONE_SPACING_M

    @cached_property
    def apart(self) -> Floats:
        """(rows, 3): x, y, and a height that puts other levels out of any spatial search."""
        return np.column_stack([self.xy, self.level * LEVEL_GAP_M])
