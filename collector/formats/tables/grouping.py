"""Tell which rows of a long table make one scan, and bring them together in any order of rows."""

import pickle
import tempfile
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from collector.arrays import Array, Ints
from surveydb.records import Scan

SCAN_S = 10.0
"""No scan takes longer than this."""
PAUSE_S = 0.5
"""Where each reading has its own time, a longer pause comes between scans."""


class Run(NamedTuple):
    """Consecutive rows that differ only in their readings."""

    name: str
    """The cell in the scan column."""
    head: Scan
    aps: list[int]


class Grouper:
    """Gives the rows of one scan the same number. The first rows show how the table is kept."""

    def __init__(self, first: list[Run]) -> None:
        aps = [ap for run in first for ap in run.aps]
        self._by_ap = 2 * sum(a == b for a, b in pairwise(aps)) > len(aps)
        """The rows are sorted by AP, so that the nth reading of each makes the nth scan."""
        self._own_times = _have_own_times(first, len(aps))
        self._repeats: Counter[Hashable] = Counter()
        self._key: Hashable = None
        self._time: float | None = None
        self._heard: set[int] = set()
        self._count = 0

    def numbers(self, run: Run) -> list[int]:
        name, head, aps = run
        time = None if self._own_times else head.time
        # Python gives -1 and -2 one hash, which would join two places.
        key = name, head.device, repr(head.point), repr(time), head.visit
        if name:
            return [hash(key)] * len(aps)
        if self._by_ap:
            return [hash((key, self._nth((hash(key), ap)))) for ap in aps]
        paused = abs((head.time or 0) - (self._time or 0)) > PAUSE_S
        if key != self._key or paused:
            self._start(key, time is None)
        self._time = head.time
        if self._heard.isdisjoint(aps) and len(set(aps)) == len(aps):
            self._heard.update(aps)
            return [hash((key, self._count))] * len(aps)
        numbers = []
        for ap in aps:
            if ap in self._heard:  # An AP comes once in a scan.
                self._start(key, True)
            self._heard.add(ap)
            numbers.append(hash((key, self._count)))
        return numbers

    def _start(self, key: Hashable, apart: bool) -> None:
        self._key, self._heard = key, set()
        self._count = self._nth(None) if apart else 0

    def _nth(self, what: Hashable) -> int:
        self._repeats[what] += 1
        return self._repeats[what]


def _have_own_times(runs: list[Run], rows: int) -> bool:
    """Whether the times are those of readings, and not of scans."""
    latest: dict[Hashable, float] = {}
    steps = 0
    for name, head, _ in runs:
        if head.time is not None:
            gap = abs(head.time - latest.get(key := (name, head.device, head.point), head.time))
            if name and 0 < gap <= SCAN_S:
                return True
            steps += 0 < gap <= PAUSE_S
            latest[key] = head.time
    return 3 * steps > rows


def gathered(
    parts: Iterable[tuple[Array, Array, list[Scan]]],
) -> Iterator[tuple[Ints, Array, list[Scan]]]:
    """Regroup rows so that each scan is whole, with the scans in order of first appearance.

    A part has each row's scan number, the rows, and each row's head. What comes out has each row's
    index into the heads instead. The parts wait on disk, since the last row may be any scan's.
    """
    with tempfile.SpooledTemporaryFile(2**23) as spool:
        distinct = []
        for numbers, rows, heads in parts:
            _, first, local = np.unique(numbers, return_index=True, return_inverse=True)
            order = np.argsort(first)
            distinct.append(numbers[first[order]])
            firsts = [heads[at] for at in first[order].tolist()]
            pickle.dump((np.argsort(order)[local], rows, firsts), spool, pickle.HIGHEST_PROTOCOL)
        if not distinct:
            return
        sizes = [len(numbers) for numbers in distinct]
        _, first, group = np.unique(
            np.concatenate(distinct), return_index=True, return_inverse=True
        )
        scan = first[group]  # A scan is now known by where it first appears.
        last = np.zeros(len(scan), np.int32)
        np.maximum.at(last, scan, np.repeat(np.arange(len(sizes), dtype=np.int32), sizes))
        due = np.maximum.accumulate(last)  # The part after which it and all before it are whole.
        spool.seek(0)
        waiting: dict[int, list[Any]] = defaultdict(list)
        known: dict[int, Scan] = {}
        for part, scans in enumerate(np.split(scan, np.cumsum(sizes[:-1], dtype=int))):
            local, rows, heads = pickle.load(spool)
            for at, head in zip(scans.tolist(), heads, strict=True):
                known.setdefault(at, head)
            of_row = scans[local]
            for when in np.unique(due[scans]).tolist():
                chosen = due[of_row] == when
                waiting[when].append((of_row[chosen], rows[chosen]))
            if ready := waiting.pop(part, None):
                of_row, rows = map(np.concatenate, zip(*ready, strict=True))
                whole, index = np.unique(of_row, return_inverse=True)
                yield index, rows, [known.pop(at) for at in whole.tolist()]
