"""Boil a stream of labelled scans down to a :class:`Training`, in memory set by the points."""

import heapq
from collections import Counter
from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from collector.arrays import Array, Floats, Ints, numbered, rows_of, starts_of, sum_by_key
from collector.maps.accesspoints import AccessPoints
from collector.maps.fingerprints import Fingerprints
from collector.maps.queries import Queries
from collector.maps.training import Training
from collector.scans.joining import completed
from collector.scans.table import Scans, mixed
from surveydb.errors import UserError
from surveydb.records import Point, Scan
from surveydb.site import Site

MAX_SAMPLES = 4000
MAX_VISITS, MAX_ROOM_VISITS = 12, 200
"""Visits kept apart for one device at one point, and in one room with only a name. Further ones
are pooled with earlier ones, in turn."""
BLOCK_SCANS, MAX_BLOCKS = 5, 60
"""A visit to such a room is cut into blocks of this many scans. Past this many, the last grows."""
_AP_BITS = 32


def digests(scans: Scans) -> Array:
    """64 bits for each scan's readings, time and place, by which a map knows its own scans."""
    facts = [(h.time, h.point and h.point.x, h.point and h.point.y) for h in scans.heads]
    numbers = np.rint(np.nan_to_num(np.array(facts, np.float64).reshape(-1, 3)) * 10)
    bits = scans.reading_hashes()
    for column in numbers.astype(np.int64).view(np.uint64).T:
        bits = mixed(bits + column)
    return bits


def gather(chunks: Iterable[Scans], site: Site | None = None) -> tuple[Training, Array]:
    """Return the training data and the digests of its scans. Unlabelled scans are passed over."""
    gatherer = _Gatherer()
    seen = 0
    for chunk in completed(chunks):
        seen += len(chunk)
        placed = np.array([head.point is not None for head in chunk.heads], bool)
        gatherer.add(chunk if placed.all() else chunk.take(placed))
    if not gatherer.aps:
        placed_scans = sum(gatherer.listening.values())
        raise UserError(
            f"there is nothing to build a map from: of {seen:,} scans, {placed_scans:,} have a "
            "position and none of those heard an AP. Survey with `agent scan --point`."
        )
    return gatherer.finish(site or Site()), np.sort(np.concatenate(gatherer.digests))


class _Sample(NamedTuple):
    priority: int
    order: int
    stay: int
    ap: Ints
    rssi: Floats
    frequencies: tuple[int, ...] | None


class _Stay(NamedTuple):
    point: Point
    device: str | None
    visit: Hashable


class _Gatherer:
    def __init__(self) -> None:
        self.aps: dict[str, int] = {}  # By lower-case id.
        self.ids: list[str] = []
        self.ssids: dict[int, str] = {}
        self.frequency: dict[int, int] = {}
        self.stays: list[_Stay] = []
        self.listening: Counter[tuple[int, tuple[int, ...] | None]] = Counter()
        self.sums: list[tuple[Array, ...]] = []
        self.samples: list[_Sample] = []  # A heap that keeps the highest priorities.
        self.digests: list[Array] = []
        self._blocks: dict[tuple[Point, str | None, int], list[int]] = {}
        self._current: dict[str | None, tuple[Hashable, list[int], int]] = {}
        self._turns: Counter[tuple[Point, str | None]] = Counter()
        self._scans = 0

    def add(self, chunk: Scans) -> None:
        stays = [self._stay(head) for head in chunk.heads]
        self.listening.update(zip(stays, (h.frequencies for h in chunk.heads), strict=True))
        ap = self._ap_numbers(chunk)
        keys = np.array(stays, np.int64)[rows_of(chunk.starts)] << _AP_BITS | ap
        self.sums.append(sum_by_key(keys, np.ones(len(keys)), chunk.rssi, chunk.rssi**2))
        if sum(len(part[0]) for part in self.sums) > 3 * len(self.sums[0][0]) + 2**20:
            self.sums = [sum_by_key(*map(np.concatenate, zip(*self.sums, strict=True)))]
        self.digests.append(digests(chunk))
        self._sample(chunk, stays, ap)

    def _stay(self, head: Scan) -> int:
        point, device = head.point, head.device
        assert point is not None
        before, blocks, scans = self._current.get(device, (None, [], 0))
        if before != (head.visit, point):
            turn = self._turns[point, device] % (MAX_ROOM_VISITS if point.x is None else MAX_VISITS)
            self._turns[point, device] += 1
            blocks, scans = self._blocks.setdefault((point, device, turn), []), 0
        block = min(scans // BLOCK_SCANS, MAX_BLOCKS - 1) if point.x is None else 0
        if block == len(blocks):
            visit = self.stays[blocks[0]].visit if blocks else head.visit or len(self.stays)
            blocks.append(len(self.stays))
            self.stays.append(_Stay(point, device, visit))
        self._current[device] = (head.visit, point), blocks, scans + 1
        return blocks[block]

    def _ap_numbers(self, chunk: Scans) -> Ints:
        numbers = np.zeros(len(chunk.aps), np.int64)
        for at in np.flatnonzero(np.bincount(chunk.ap)).tolist():
            numbers[at] = number = self.aps.setdefault(chunk.aps[at].lower(), len(self.ids))
            if number == len(self.ids):
                self.ids.append(chunk.aps[at])
            if ssid := chunk.ssids[at]:
                self.ssids[number] = ssid
        if chunk.frequency is not None:
            latest = np.zeros(len(chunk.aps), np.int32)
            latest[chunk.ap[chunk.frequency > 0]] = chunk.frequency[chunk.frequency > 0]
            self.frequency.update(
                zip(numbers[latest > 0].tolist(), latest[latest > 0].tolist(), strict=True)
            )
        return numbers[chunk.ap]

    def _sample(self, chunk: Scans, stays: list[int], ap: Ints) -> None:
        priority = mixed(np.arange(len(chunk), dtype=np.uint64) + self._scans + 1)
        lowest = self.samples[0].priority if len(self.samples) == MAX_SAMPLES else 0
        for at in np.flatnonzero((priority > lowest) & (np.diff(chunk.starts) > 0)).tolist():
            part = slice(chunk.starts[at], chunk.starts[at + 1])
            readings = ap[part].copy(), chunk.rssi[part].copy(), chunk.heads[at].frequencies
            sample = _Sample(int(priority[at]), self._scans + at, stays[at], *readings)
            push = heapq.heappush if len(self.samples) < MAX_SAMPLES else heapq.heappushpop
            push(self.samples, sample)
        self._scans += len(chunk)

    def finish(self, site: Site) -> Training:
        order = [number for _, number in sorted(self.aps.items())]
        renumber = np.argsort(order)
        aps = AccessPoints(
            [self.ids[at] for at in order],
            [self.ssids.get(at) for at in order],
            np.array([self.frequency.get(at, 0) for at in order], np.int32),
        )
        listened = np.zeros((len(self.stays), len(aps.channels)), np.float32)
        covered = aps.listened([frequencies for _, frequencies in self.listening])
        counts = np.array(list(self.listening.values()), np.float32)
        np.add.at(listened, [stay for stay, _ in self.listening], covered * counts[:, None])
        points = [stay.point for stay in self.stays]
        if site.rooms:
            points = [replace(point, zone=site.zone(point)) for point in points]
        keys, *sums = map(np.concatenate, zip(*self.sums, strict=True))
        row, ap = keys >> _AP_BITS, renumber[keys & (1 << _AP_BITS) - 1]
        samples = sorted(self.samples, key=lambda sample: sample.order)
        queries = Queries.of_columns(
            aps,
            starts_of([len(sample.ap) for sample in samples]),
            renumber[np.concatenate([sample.ap for sample in samples])],
            np.concatenate([sample.rssi for sample in samples]),
            aps.listened([sample.frequencies for sample in samples]),
        )
        return Training(
            Fingerprints.of_sums(aps, points, listened, row, ap, *sums),
            numbered(stay.visit for stay in self.stays)[0],
            *numbered(stay.device for stay in self.stays),
            queries,
            np.array([sample.stay for sample in samples]),
            site,
        )
