"""A long table: a row for each reading."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from collector.arrays import Array, Ints, starts_of
from collector.formats.base import Reader
from collector.formats.records import ssid_of
from collector.formats.tables.blocks import Block
from collector.formats.tables.grouping import Grouper, Part, Run, gathered
from collector.formats.tables.layout import Layout, bounded
from collector.scans.table import Scans
from surveydb.channels import frequency_of
from surveydb.errors import UserError
from surveydb.records import MAX_TEXT, Scan
from surveydb.tables import cells
from surveydb.tables.header import Header
from surveydb.text import ap_id

_ROW = np.dtype([("ap", "i4"), ("frequency", "i4"), ("rssi", "f8"), ("age", "f8")])
_NO_AP = -1


class Long(Layout):
    def __init__(self, reader: Reader, header: Header, roles: dict[str, int]) -> None:
        super().__init__(reader, header, roles)
        self._numbers: dict[str, int] = {}  # By lower-case id.
        self._aps: list[str] = []
        self._ssids: dict[int, str | None] = {}
        self._grouper: Grouper | None = None

    def scans(self, blocks: Iterator[Block]) -> Iterator[Scans]:
        filled = (block.take(block.filled()) for block in blocks)
        for scan, rows, heads in gathered(self._part(block) for block in filled if len(block)):
            yield self._scans_of(scan, rows, heads)
        readings = [
            self.roles.get(r) for r in ("ap", "rssi", "ssid", "frequency", "channel", "age")
        ]
        used = {*self.head_columns, *readings}
        self.note_unused(
            [at for at, name in enumerate(self.header.names) if name and at not in used]
        )

    def _part(self, block: Block) -> Part:
        rows = np.zeros(len(block), _ROW)
        rows["ap"] = self.numbers(block, "ap", self._ap_number)
        rows["rssi"] = self.numbers(block, "rssi", self.level)
        if (nameless := (rows["ap"] == _NO_AP) & (rows["rssi"] < 0)).any():
            line = block.lines[nameless.argmax()]
            raise UserError(f"line {line} has a level but no AP. Fill it in, or remove the line.")
        if "frequency" in self.roles:
            rows["frequency"] = self.numbers(block, "frequency", self._frequency)
        elif "channel" in self.roles:
            rows["frequency"] = self.numbers(block, "channel", self._channel)
        rows["age"] = self.numbers(block, "age", self._age) if "age" in self.roles else np.nan
        if "ssid" in self.roles:
            self._note_ssids(block, rows["ap"])
        runs = self._runs(block, rows["ap"].tolist())
        self._grouper = self._grouper or Grouper(runs)
        return Part(rows, [piece for run in runs for piece in self._grouper.pieces(run)])

    def _note_ssids(self, block: Block, aps: Ints) -> None:
        codes, words = block.coded(self.roles["ssid"])
        latest = np.full(len(self._aps) + 1, -1)
        named = np.array(list(map(bool, words)))[codes]
        latest[aps[named]] = codes[named]
        for ap in np.flatnonzero(latest[:-1] >= 0).tolist():
            self._ssids[ap] = _ssid(words[latest[ap]])

    def _runs(self, block: Block, aps: list[int]) -> list[Run]:
        starts = np.zeros(len(block), bool)
        starts[0] = True
        for codes, _ in map(block.coded, self.head_columns):
            starts[1:] |= codes[1:] != codes[:-1]
        firsts = block.take(starts)
        spans = pairwise([*np.flatnonzero(starts).tolist(), len(block)])
        names = self.read(firsts, "scan", cells.text)
        return list(map(Run, names, self.heads(firsts), (aps[a:b] for a, b in spans)))

    def _ap_number(self, cell: str) -> int:
        if not (ap := ap_id(cells.text(cell) or "")):
            return _NO_AP
        number = self._numbers.setdefault(ap.lower(), len(self._aps))
        if number == len(self._aps):
            self._aps.append(ap)
        return number

    def _frequency(self, cell: str) -> int:
        # 2,412 is the same whether it is gigahertz or has a thousands separator.
        value = cells.number(cell.lower().rstrip("gmhz "), "," if "," in cell else ".") or 0
        if value in (2.4, 5, 6):  # Only a band.
            return 0
        while value >= 100_000:  # Hertz or kilohertz.
            value = min(value, 1e12) / 1000
        return round(bounded(value * 1000 if value < 100 else value, 0, 1e5, "a frequency") or 0)

    def _channel(self, cell: str) -> int:
        channel = int(cell) if cell.isdecimal() and len(cell) < 5 else 0
        return channel if channel > 2400 else frequency_of(channel) or 0

    def _age(self, cell: str) -> float:
        age = bounded(cells.number(cell, self.header.decimal), 0, 1e9, "an age in seconds")
        in_ms = self.header.units[self.roles["age"]] == "ms"
        return np.nan if age is None else age / 1000 if in_ms else age

    def _scans_of(self, scan: Ints, rows: Array, heads: list[Scan]) -> Scans:
        heard = rows["rssi"] < 0
        scan, rows = scan[heard], rows[heard]
        _, first = np.unique(scan << 32 | rows["ap"], return_index=True)
        self.reader.skipped["further readings of an AP in one scan"] += len(rows) - len(first)
        rows, counts = rows[first], np.bincount(scan[first], minlength=len(heads))
        used, ap = np.unique(rows["ap"], return_inverse=True)
        return Scans(
            heads,
            starts_of(counts),
            [self._aps[number] for number in used.tolist()],
            [self._ssids.get(number) for number in used.tolist()],
            ap.astype(np.int32),
            rows["rssi"].copy(),
            rows["frequency"].copy() if rows["frequency"].any() else None,
            None if np.isnan(rows["age"]).all() else rows["age"].copy(),
        )


def _ssid(cell: str) -> str | None:
    return cells.text(cell[:MAX_TEXT]) if cell.isprintable() else ssid_of(cell)
