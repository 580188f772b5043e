"""What the layouts of tables share: the columns that say where, when and by whom."""

import re
from collections.abc import Callable, Iterator
from itertools import repeat
from typing import Any

import numpy as np

from collector.arrays import Array
from collector.formats.base import Reader
from collector.formats.tables.blocks import Block, read_each
from collector.formats.tables.levels import LevelReader
from collector.formats.tables.times import TimeReader
from collector.scans.table import Scans
from surveydb.jsonform import convert_scan
from surveydb.records import Scan
from surveydb.tables import cells
from surveydb.tables.header import Header
from surveydb.tables.points import PointReader

_UNIQUE_ID = re.compile(r"(?=.*[a-f])[0-9a-f-]{32,64}")
"""Ids of this form are kept. Others, such as 1, 2, 3, mean something only within their file."""


class Layout:
    """One pass over a table."""

    def __init__(self, reader: Reader, header: Header, roles: dict[str, int]) -> None:
        self.reader, self.header, self.roles = reader, header, roles
        self.place = PointReader(header, roles, reader.options)
        self.level = LevelReader(header.decimal, reader.options.unheard)
        self._time: TimeReader | None = None
        facts = ("device", "time", "date", "scan", "visit", "boot", "monotonic", "frequencies")
        self._is_ours = {"visit", "boot", "monotonic"} <= roles.keys()
        """Whether it was exported from a survey, where every id is unique."""
        self.head_columns = self.place.columns + [roles[role] for role in facts if role in roles]

    def scans(self, blocks: Iterator[Block]) -> Iterator[Scans]:
        return iter(())

    def read(self, block: Block, role: str, read: Callable[[str], Any]) -> list[Any]:
        """One column's values; None for each if there is no such column."""
        if role not in self.roles:
            return [None] * len(block)
        return self._read_cells(block, role, block.cells(self.roles[role]).tolist(), read)

    def numbers(self, block: Block, role: str, read: Callable[[str], float]) -> Array:
        """Like :meth:`read`, with no step in Python for each row."""
        codes, words = block.coded(self.roles[role])
        values = np.zeros(len(words))
        used = np.flatnonzero(np.bincount(codes)).tolist()
        try:
            values[used] = [read(words[code]) for code in used]
        except ValueError:
            self.read(block, role, read)  # To say where.
            raise
        return values[codes]

    def _read_cells(
        self, block: Block, role: str, texts: list[str], read: Callable[[str], Any]
    ) -> list[Any]:
        name = self.header.names[self.roles[role]]
        return read_each(texts, read, lambda at: f"line {block.lines[at]}, column {name}")

    def heads(self, block: Block) -> list[Scan]:
        """A scan without readings for each row."""
        return list(
            map(
                Scan,
                repeat([]),
                self.read(block, "scan", cells.text if self._is_ours else _unique_id),
                self.read(block, "device", cells.label),
                self._times(block),
                self.read(block, "boot", cells.text),
                self.read(block, "monotonic", self._monotonic),
                self.read(block, "frequencies", _frequencies),
                block.read(self.place.columns, self.place),
                self.read(block, "visit", cells.text),
            )
        )

    def _times(self, block: Block) -> list[float | None]:
        role = "time" if "time" in self.roles else "date"
        if role not in self.roles:
            return [None] * len(block)
        texts = block.cells(self.roles[role]).tolist()
        if role == "time" and "date" in self.roles:
            dates = block.cells(self.roles["date"]).tolist()
            texts = [
                f"{date.removesuffix('T00:00:00')} {time}" if ":" in time[:3] else time or date
                for date, time in zip(dates, texts, strict=True)
            ]
        if self._time is None:
            unit = self.header.units[self.roles[role]]
            form = self.reader.options.time_format or (unit if unit in ("s", "ms") else None)
            self._time = TimeReader(form, self.header.decimal, texts)
        return self._read_cells(block, role, texts, self._time)

    def _monotonic(self, cell: str) -> float | None:
        return bounded(cells.number(cell, self.header.decimal), -1e15, 1e15, "a time in seconds")

    def note_unused(self, columns: list[int]) -> None:
        if names := [self.header.names[column] for column in columns]:
            listed = ", ".join(name or "one without a name" for name in names[:8])
            self.reader.note(f"columns left out: {listed}{', ...' * (len(names) > 8)}")


def bounded(value: float | None, low: float, high: float, what: str) -> float | None:
    if value is not None and not low <= value <= high:
        raise ValueError(f"{value:g} is not {what}. Correct it, or --ignore the column.")
    return value


def _unique_id(cell: str) -> str | None:
    return cell if _UNIQUE_ID.fullmatch(cell) else None


def _frequencies(cell: str) -> tuple[int, ...] | None:
    listed = {"readings": [], "frequencies": re.findall(r"\d+", cell)}
    return convert_scan(listed).frequencies if cell else None
