"""A wide table: a row for each scan, and a column for each AP."""

import math
import re
from collections.abc import Iterator
from statistics import median

import numpy as np

from collector.arrays import Array, Floats, starts_of
from collector.formats.base import Reader
from collector.formats.tables.blocks import Block, Sparse, read_each
from collector.formats.tables.layout import Layout
from collector.scans.table import Scans
from surveydb.errors import UserError
from surveydb.records import WEAKEST_DBM
from surveydb.tables import cells
from surveydb.tables.columns import AP_PREFIX, evident_ap, role_of
from surveydb.tables.header import Header
from surveydb.text import ap_id

_OTHER_QUANTITY = re.compile(
    r"(?<![a-z])(?:head|bearing|azimuth|orient|compass|direction|angle|yaw|pitch|roll|tilt|rotat"
    r"|mag|acc(?!ess)|gyr|grav|noise|snr|temp|alt|elev|height|depth|offset|error|delta|diff|gain"
    r"|mean|average|avg|median|min|max|total|sum|std|index|unnamed|note|comment|rtt|rsrp|rsrq|tx)"
    r"(?:ing|ation|uth|net[a-z]*|el[a-z]*|uracy|o[a-z]*pe|o|ity|erature|itude|ion|imum|s|[xyz])?"
    r"(?![a-z])|(?<![a-z])(?:[xyz]|lat|lon|latitude|longitude)(?![a-z0-9])"
)
"""Words in the names of columns whose numbers can look like levels."""
_LIKE_AN_AP = re.compile(r"(?i)(?<![a-z])ap|ap\b|access|router|wi-?fi|wlan|net|beacon|guest|\d")
USUAL_DBM = -20
"""Half of an AP's levels are weaker than this."""
_FILLER_DBM = -100
"""A table with no gaps writes unheard as its weakest level, if that is this weak."""


def _could_be_ap(name: str) -> bool:
    return bool(name) and not role_of(name) and not _OTHER_QUANTITY.search(name.lower())


def column_names(aps: list[str]) -> list[str]:
    """The headers under which these APs are read back as themselves."""
    alone = all(ap[0].isalpha() and not evident_ap(ap) and _could_be_ap(ap) for ap in aps)
    return [ap if alone or evident_ap(ap) == ap else AP_PREFIX + ap for ap in aps]


class Wide(Layout):
    def __init__(self, reader: Reader, header: Header, roles: dict[str, int]) -> None:
        super().__init__(reader, header, roles)
        self._aps: dict[str, int] = {}  # The column of each lower-case id.
        self._ids: list[str] = []
        self._ap_of = np.full(len(header.names), -1, np.int32)
        self._undecided = np.zeros(len(header.names), bool)
        self._filler: float | None = None
        taken = set(roles.values())
        for column, name in enumerate(header.names):
            if header.ignores(column) or column in taken:
                continue
            if evident := evident_ap(name):
                self._add_ap(column, evident)
            elif _could_be_ap(name):
                self._undecided[column] = True
        self._has_evident_aps = self.has_aps

    def _add_ap(self, column: int, name: str) -> None:
        try:
            ap = ap_id(cells.text(name) or "?")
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
        for block in (block.sparse() for block in blocks):
            used[block.column] = True
            block = self._without_blank_rows(block)
            self.decide(block)
            yield self._scans_of(block)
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
            verdict = self._are_levels(set(block.text[part].tolist()))
            self._undecided[column] = verdict is None
            name = self.header.names[column]
            if verdict and (not self._has_evident_aps or _LIKE_AN_AP.search(name)):
                self._add_ap(column, name)
            elif verdict:
                self.reader.note(
                    f"column {name} is not named like an AP; if it is, call it {AP_PREFIX}{name}"
                )

    def _are_levels(self, texts: set[str]) -> bool | None:
        """None if there is nothing to judge by. A stray cell among levels is an error later."""
        numbers, words = [], 0
        for text in texts:
            try:
                if not math.isnan(value := self.level.number(text)):
                    numbers.append(value)
            except ValueError:
                words += 1
        if not numbers and not words:
            return None
        levels = [value for value in numbers if WEAKEST_DBM <= value < 0]
        mostly = len(levels) >= max(2 * (len(numbers) - len(levels)), words, 1)
        return mostly and median(levels) <= USUAL_DBM

    def _scans_of(self, block: Sparse) -> Scans:
        at = np.flatnonzero(self._ap_of[block.column] >= 0)

        def where(index: int) -> str:
            name = self.header.names[block.column[at[index]]]
            return f"line {block.lines[block.row[at[index]]]}, column {name}"

        rssi = np.array(read_each(block.text[at].tolist(), self.level, where), np.float64)
        if self._filler is None and len(rssi):
            self._filler = self._find_filler(rssi, len(block) * len(self._ids))
        heard: Array = (rssi < 0) & (rssi != self._filler)
        at = at[heard]
        counts = np.bincount(block.row[at], minlength=len(block))
        ap, ids = self._ap_of[block.column[at]], self._ids.copy()
        return Scans(self.heads(block), starts_of(counts), ids, [None] * len(ids), ap, rssi[heard])

    def _find_filler(self, rssi: Floats, places: int) -> float:
        if len(rssi) < places or not (weakest := rssi.min()) <= _FILLER_DBM:
            return 0.0
        values, counts = np.unique(rssi, return_counts=True)
        near = counts[(values > weakest) & (values <= weakest + 3)].sum()
        if counts[0] <= near:  # The tail of real levels thins out; a filler stands alone.
            return 0.0
        self.reader.note(f"the table has no gaps, so {weakest:g} is taken for unheard")
        return float(weakest)
