"""A wide table: a row for each scan, and a column for each AP."""

import re
from collections.abc import Iterator

import numpy as np

from collector.arrays import starts_of
from collector.formats.base import Reader
from collector.formats.tables.blocks import Block, Sparse, read_each
from collector.formats.tables.guessing import could_be_ap
from collector.formats.tables.layout import Layout
from collector.scans.table import Scans
from surveydb.errors import UserError
from surveydb.tables import cells
from surveydb.tables.columns import AP_PREFIX, evident_ap
from surveydb.tables.header import Header

EXPORTED = ("x", "y", "floor", "building", "device", "time", "point", "zone")
"""The first columns of a wide table that we wrote."""

_LIKE_AN_AP = re.compile(r"(?i)(?<![a-z])ap|ap\b|access|router|wi-?fi|wlan|net|beacon|guest|\d")


def column_names(aps: list[str]) -> list[str]:
    """The headers under which these APs are read back as themselves."""
    alone = all(ap[0].isalpha() and not evident_ap(ap) and could_be_ap(ap) for ap in aps)
    return [ap if alone or evident_ap(ap) == ap else AP_PREFIX + ap for ap in aps]


class Wide(Layout):
    def __init__(
        self, reader: Reader, header: Header, roles: dict[str, int], quality: str | None
    ) -> None:
        super().__init__(reader, header, roles, quality)
        self._aps: dict[str, int] = {}  # The column of each lower-case id.
        self._ids: list[str] = []
        self._ap_of = np.full(len(header.names), -1, np.int32)
        self._undecided = np.zeros(len(header.names), bool)
        taken = set(roles.values())
        gaps = (not cell and at not in taken for r in header.sample for at, cell in enumerate(r))
        if tuple(header.names[: len(EXPORTED)]) == EXPORTED and any(gaps):
            self.trust_levels()
        for column, name in enumerate(header.names):
            if column in header.ignored or column in taken:
                continue
            if evident := evident_ap(name):
                self._add_ap(column, evident)
            elif could_be_ap(name) and not header.numbered:
                self._undecided[column] = True
        self._has_evident_aps = self.has_aps

    def _add_ap(self, column: int, name: str) -> None:
        try:
            ap = cells.ap(name) or "?"
        except ValueError as error:
            raise UserError(f"line {self.header.line}: {error}") from None
        if (other := self._aps.setdefault(ap.lower(), column)) != column:
            raise UserError(
                f"line {self.header.line}: columns {other + 1} and {column + 1} are both the AP "
                f"{ap}. Remove one."
            )
        self._ap_of[column] = len(self._ids)
        self._ids.append(ap)

    @property
    def has_aps(self) -> bool:
        return bool(self._ids)

    @property
    def might_have_aps(self) -> bool:
        return self.has_aps or bool(self._undecided.any())

    def scans(self, blocks: Iterator[Block]) -> Iterator[Scans]:
        used = np.zeros(len(self.header.names), bool)

        def sparse() -> Iterator[Sparse]:
            for block in (block.sparse() for block in blocks):
                used[block.column] = True
                yield self._without_blank_rows(block)

        yield from self.convert(sparse(), self._scans_of)
        used[self.head_columns] = False
        self.note_unused(np.flatnonzero(used & (self._ap_of < 0)).tolist())

    def _without_blank_rows(self, block: Sparse) -> Sparse:
        """Where other rows hold nothing but levels, a blank one is a scan that heard nothing."""
        if (filled := block.filled()).all() or not self.head_columns:
            return block
        with_heads = block.without(~np.isin(block.column, self.head_columns)).filled()
        return block if (filled & ~with_heads).any() else block.take(filled)

    def decide(self, block: Sparse) -> None:
        """A column with an unknown name is an AP's if its first values are levels.

        Beside columns that are evidently APs', its name must suggest one too.
        """
        at = np.flatnonzero(self._undecided[block.column])
        at = at[np.argsort(block.column[at], kind="stable")]
        columns, starts = np.unique(block.column[at], return_index=True)
        for column, part in zip(columns.tolist(), np.split(at, starts[1:]), strict=False):
            verdict = self.level.are_levels(block.text[part].tolist())
            self._undecided[column] = verdict is None
            name = self.header.names[column]
            if verdict and (not self._has_evident_aps or _LIKE_AN_AP.search(name)):
                self._add_ap(column, name)
            elif verdict:
                self.reader.note(
                    f"column {name} is not named like an AP; if it is, call it {AP_PREFIX}{name}"
                )

    def _scans_of(self, block: Block) -> Scans:
        self.decide(block := block.sparse())
        at = np.flatnonzero(self._ap_of[block.column] >= 0)
        ap = self._ap_of[block.column[at]]

        def where(index: int) -> tuple[int, int]:
            return block.lines[block.row[at[index]]], block.column[at[index]]

        texts = block.text[at].tolist()
        numbers = read_each(texts, self.level.number, lambda i, error: self.fault(*where(i), error))
        rssi = np.array(numbers, np.float64)
        gaps = len(block) * len(self._ids) - int((~np.isnan(rssi)).sum())
        heard = self.heard(rssi, ap, where, gaps)
        starts = starts_of(np.bincount(block.row[at[heard]], minlength=len(block)))
        ids = self._ids.copy()
        return Scans(self.heads(block), starts, ids, [None] * len(ids), ap[heard], rssi[heard])
