"""Tell which rows of a long table make one scan, and bring them together in any order of rows."""

import pickle
import tempfile
from array import array
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from itertools import count, pairwise
from typing import Any, NamedTuple

import msgspec
import numpy as np

from collector.arrays import Array, Ints, numbered
from surveydb.records import Scan

SCAN_S = 10.0
"""No scan takes longer than this."""
PAUSE_S = 0.5
"""Where each reading has its own time, a longer pause comes between scans."""


_REMEMBERED = 2**16
"""Recent scans whose APs are kept in mind, to tell more rows of one from a new scan."""


_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(list[Scan]).decode


class Run(NamedTuple):
    """Consecutive rows that differ only in their readings."""

    name: str | None
    """The cell in the scan column."""
    head: Scan
    aps: list[int]


Piece = tuple[int, int, Scan]
"""Consecutive rows of one scan: a number that all its pieces share, the count, and its head."""


class Part(NamedTuple):
    rows: Array
    pieces: list[Piece]


class Grouper:
    """Tells the scans apart. The first rows show how the table is kept."""

    def __init__(self, first: list[Run]) -> None:
        aps = [ap for run in first for ap in run.aps]
        self._by_ap = 2 * sum(a == b for a, b in pairwise(aps)) > len(aps)
        """The rows are sorted by AP, so that the nth reading of each makes the nth scan."""
        self._own_times = _have_own_times(first, len(aps))
        self._fresh = count()
        self._repeats: Counter[tuple[int, int]] = Counter()
        self._latest: dict[str | None, tuple[int, float]] = {}  # Each device's key and time.
        self._open: OrderedDict[int, tuple[int, bytes]] = OrderedDict()
        """By key: the number of its latest scan, and the APs that this has, packed."""

    def pieces(self, run: Run) -> list[Piece]:
        name, head, aps = run
        if head.id:
            return [(hash(head.id), len(aps), head)]
        time = None if self._own_times else head.time
        # As bytes, since Python gives -1 and -2 one hash, which would join two places.
        key = hash(_encode((name, head.device, head.point, time, head.visit)))
        if self._by_ap:
            return [(hash((key, 0 if name else self._nth(key, ap))), 1, head) for ap in aps]
        before, then = self._latest.get(head.device, (None, 0.0))
        self._latest[head.device] = key, head.time or 0
        number, packed = self._open.pop(key, (key, b""))
        heard = set(array("i", packed))
        goes_on = key == before and (name or abs((head.time or 0) - then) <= PAUSE_S)
        if not goes_on and not ((name or time is not None) and heard.isdisjoint(aps)):
            number, heard = next(self._fresh), set()
        pieces, start = [], 0
        if name or (heard.isdisjoint(aps) and len(set(aps)) == len(aps)):
            heard.update(aps)
        else:
            for at, ap in enumerate(aps):
                if ap in heard:  # An AP comes once in a scan.
                    pieces.append((number, at - start, head))
                    number, heard, start = next(self._fresh), set(), at
                heard.add(ap)
        self._open[key] = number, array("i", heard).tobytes()
        if len(self._open) > _REMEMBERED:
            self._open.popitem(last=False)
        return [*pieces, (number, len(aps) - start, head)]

    def _nth(self, key: int, ap: int) -> int:
        self._repeats[key, ap] += 1
        return self._repeats[key, ap]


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


def gathered(parts: Iterable[Part]) -> Iterator[tuple[Ints, Array, list[Scan]]]:
    """Yield whole scans in order of first appearance: each row's scan, the rows, and the heads.

    The parts wait on disk, since the very last row may be any scan's.
    """
    with tempfile.SpooledTemporaryFile(2**23) as spool:
        distinct = []
        for rows, pieces in parts:
            firsts: dict[int, Scan] = {}
            for number, _, head in pieces:
                firsts.setdefault(number, head)
            local, numbers = numbered(number for number, _, _ in pieces)
            distinct.append(np.array(numbers))
            local = np.repeat(local, [size for _, size, _ in pieces])
            pickle.dump((local, rows, _encode(list(firsts.values()))), spool)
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
            for at, head in zip(scans.tolist(), _decode(heads), strict=True):
                known.setdefault(at, head)
            of_row = scans[local]
            for when in np.unique(due[scans]).tolist():
                chosen = due[of_row] == when
                waiting[when].append((of_row[chosen], rows[chosen]))
            if ready := waiting.pop(part, None):
                of_row, rows = map(np.concatenate, zip(*ready, strict=True))
                whole, index = np.unique(of_row, return_inverse=True)
                yield index, rows, [known.pop(at) for at in whole.tolist()]
