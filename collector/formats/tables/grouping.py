"""Tell which rows of a long table make one scan, and bring them together in any order of rows."""

import pickle
import tempfile
from array import array
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import count, groupby, pairwise
from statistics import median
from typing import Any, NamedTuple

import msgspec
import numpy as np

from collector.arrays import Array, Floats, Ints, numbered
from surveydb.records import MAX_READINGS, Scan
from surveydb.visits import UNIQUE_LENGTH

SCAN_S = 10.0
"""No scan takes longer than this."""
PAUSE_S = 0.5
"""Where each reading has its own time, a longer pause comes between scans, as a rule."""

_LOOK_AHEAD = 3
"""Rows after a repeated AP, of which one must be a repeat too if a new scan has begun."""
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
    readings: bytes
    """As `coded` gives them."""


def coded(ap: Ints, frequency: Ints, rssi: Floats) -> Ints:
    """A number for each reading: its AP above bit 32, then its frequency, then 16 bits of level."""
    level = (rssi.clip(-600, 0) * -100).astype(np.int64)
    return np.asarray(
        ap.astype(np.int64) << 32 | (frequency.astype(np.int64) & 0xFFFF) << 16 | level
    )


Piece = tuple[int, int, Scan]
"""Consecutive rows of one scan: a number that all its pieces share, the count, and its head."""


class Part(NamedTuple):
    rows: Array
    pieces: list[Piece]


class Grouper:
    """Tells the scans apart. The first rows show how the table is kept.

    With `by_name`, rows that have one name are one scan whatever their times.
    """

    def __init__(self, first: list[Run], by_name: bool = False) -> None:
        aps = [ap for run in first for ap in _without_copies(run)]
        self._by_ap = 2 * sum(a == b for a, b in pairwise(aps)) > len(aps)
        """The rows are sorted by AP, so that the nth reading of each makes the nth scan."""
        self._by_name = by_name
        self._pause = _longest_pause([run for run in first if not (by_name and run.name)], aps)
        """None if the times are those of scans, and not of readings."""
        if self._by_ap and self._pause != PAUSE_S:
            self._pause = None  # It is a log of the connected AP, and no slow list of all.
        self._coarse = not any((run.head.time or 0) % 60 for run in first)
        """Whether the times are whole minutes or days, each of which covers several scans."""
        self._fresh = count()
        self._repeats: Counter[tuple[int, int]] = Counter()
        self._latest: dict[str | None, tuple[int, float]] = {}  # Each device's key and time.
        self._open: OrderedDict[int, tuple[int, bytes]] = OrderedDict()
        """By key: the number of its latest scan, and the readings that this has."""

    def pieces(self, run: Run) -> list[Piece]:
        name, head, aps, readings = run
        if head.id:  # Scans from several devices or files may share a short one, such as 1.
            whose = head.id if len(head.id) >= UNIQUE_LENGTH else _encode(head)
            return [(hash(whose), len(aps), head)]
        time = None if self._pause or (name and self._by_name) else head.time
        # As bytes, since Python gives -1 and -2 one hash, which would join two places.
        key = hash(_encode((name, head.device, head.point, time, head.visit)))
        by_order = not name and (time is None or self._coarse)
        if self._by_ap:
            return [(hash((key, self._nth(key, ap) if by_order else 0)), 1, head) for ap in aps]
        before, then = self._latest.get(head.device, (None, 0.0))
        self._latest[head.device] = key, head.time or 0
        number, earlier = self._open.pop(key, (key, b""))
        goes_on = key == before and (name or abs((head.time or 0) - then) <= (self._pause or 0))
        if name:  # Its number may be used again on a second visit.
            begins = not goes_on and earlier and _lists_again(earlier + readings)
        else:
            begins = not goes_on and time is None
        if begins:
            number, earlier = next(self._fresh), b""
        cuts = []
        repeats = not name and _may_repeat(aps, earlier)
        if repeats and (by_order or _lists_again(earlier + readings)):
            cuts = _scan_starts(array("q", earlier), array("q", readings))
        pieces, start = [], 0
        for cut in cuts:
            pieces.append((number, cut - start, head))
            number, earlier, start = next(self._fresh), b"", cut
        self._open[key] = number, (earlier + readings[8 * start :])[-8 * MAX_READINGS :]
        if len(self._open) > _REMEMBERED:
            self._open.popitem(last=False)
        return [*pieces, (number, len(aps) - start, head)]

    def _nth(self, key: int, ap: int) -> int:
        self._repeats[key, ap] += 1
        return self._repeats[key, ap]


def _may_repeat(aps: list[int], earlier: bytes) -> bool:
    """A quick test that is never wrongly False. Each AP is one half of a reading's number."""
    distinct = set(aps)
    return len(distinct) < len(aps) or not distinct.isdisjoint(array("i", earlier))


def _without_copies(run: Run) -> list[int]:
    """The APs of a run. Under one time or name, rows that only copy the one above do not count."""
    if len(set(run.aps)) == len(run.aps) or (run.name is None and run.head.time is None):
        return run.aps
    return [reading >> 32 for reading, _ in groupby(array("q", run.readings))]


def _lists_again(readings: bytes) -> bool:
    """Whether most APs come with a second level, as where one second holds several scans."""
    levels = Counter(reading >> 16 for reading in set(array("q", readings)))
    return len(levels) > 1 and 2 * sum(count > 1 for count in levels.values()) > len(levels)


def _scan_starts(earlier: Sequence[int], readings: Sequence[int]) -> list[int]:
    """Where the list of APs starts again.

    It does not with a copy of a row, an AP on a second frequency, or a repeat that stays alone.
    """
    heard = {reading >> 16 for reading in earlier}
    aps = [reading >> 16 for reading in readings]
    above = earlier[-1] if earlier else -1
    several = len(heard) > 1 or len(heard.union(aps)) > 1
    starts = []
    for at, (ap, reading) in enumerate(zip(aps, readings, strict=True)):
        if ap in heard and not (reading == above and several):
            following = set(aps[at + 1 : at + 1 + _LOOK_AHEAD]) - {ap}
            alone = ap == above >> 16 or (at > 0 and heard.isdisjoint(following))
            if len(heard) < 3 or not alone:
                starts.append(at)
                heard = set()
        heard.add(ap)
        above = reading
    return starts


def _longest_pause(runs: list[Run], aps: list[int]) -> float | None:
    """The longest pause within a scan, if the times are those of readings and not of scans."""
    latest: dict[Hashable, float] = {}
    gaps = []
    for name, head, *_ in runs:
        if head.time is not None:
            gap = abs(head.time - latest.get(key := (name, head.device, head.point), head.time))
            if name and 0 < gap <= SCAN_S:
                return PAUSE_S
            gaps += [gap] if gap else []
            latest[key] = head.time
    # A logger that sends its readings one by one is slow, but no two of them share a time.
    one_by_one = len({run.head.time for run in runs}) > max(0.9 * len(aps), 5) and len({*aps}) > 2
    if one_by_one and gaps and PAUSE_S < (pause := 5 * median(gaps)) <= SCAN_S:
        return pause
    return PAUSE_S if 3 * sum(gap <= PAUSE_S for gap in gaps) > len(aps) else None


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
