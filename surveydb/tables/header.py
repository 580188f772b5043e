"""Find a table's separator and header, below any title, and the role of each column."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice

from surveydb.errors import UserError
from surveydb.tables.cells import decimal_mark, shown
from surveydb.tables.columns import evident_ap, role_of, split_unit, unit_of

SAMPLE_ROWS = 100
"""The header must be among this many first rows, which also show the decimal mark."""
MAX_COLUMNS = 100_000

Row = tuple[int, list[str]]
"""The number of a row's last line, and its cells."""

_LEVEL = re.compile(r"\0[-−]\d\d")


def split_rows(lines: Iterable[str], separator: str, before: int = 0) -> Iterator[Row]:
    """Split lines of text, the first of which is line `before` + 1."""
    if separator == " ":
        lines = map(str.strip, lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            yield before + reader.line_num, list(map(str.strip, cells))
    except csv.Error as error:
        raise UserError(f"line {before + reader.line_num}: {error}. Is a quote open?") from None


class Header:
    """`named` gives the names that the user chose for some roles; `ignored` columns have none."""

    def __init__(
        self,
        rows: Sequence[Row],
        separator: str = ",",
        named: Mapping[str, str] | None = None,
        ignored: Iterable[str] = (),
    ) -> None:
        self.separator = separator
        self._named = {name.strip().casefold(): role for role, name in (named or {}).items()}
        self._ignored = {name.strip().casefold() for name in ignored}
        ratings = [self._rate(cells) for _, cells in rows]
        self.rating = max(ratings, default=(0, 0))
        """How many of its names are known, and how many it has. (0, 0) is no header at all."""
        at = ratings.index(self.rating) if any(self.rating) else len(rows)
        self.line, self.names = rows[at] if at < len(rows) else (0, [])
        """`line` is the last one before the data."""
        self.units = [split_unit(name)[1] for name in self.names]
        for line, cells in rows[at + 1 : at + 2]:
            if self._are_units(cells):
                units = map(unit_of, cells)
                self.line, at = line, at + 1
                self.units = [unit or old for unit, old in zip(units, self.units, strict=False)]
                self.units += [None] * (len(self.names) - len(self.units))
        self.sample = [cells for _, cells in rows[at + 1 :]]
        self.decimal = decimal_mark(set().union(*self.sample), separator)

    @classmethod
    def of(
        cls, names: list[str], named: Mapping[str, str] | None = None, ignored: Iterable[str] = ()
    ) -> "Header":
        """The header of a table that keeps its names apart from its rows."""
        return cls([(0, [name.strip() for name in names])], ",", named, ignored)

    @classmethod
    def find(
        cls, start: str, named: Mapping[str, str] | None = None, ignored: Iterable[str] = ()
    ) -> "Header":
        """The header in the start of a text, split at whichever separator makes most sense."""
        lines = list(islice(io.StringIO(start, newline=None), SAMPLE_ROWS))

        def split_at(separator: str) -> Header:
            rows: list[Row] = []
            with suppress(UserError):  # It is met again, and told, if this is the separator.
                rows.extend(split_rows(lines, separator))
            return cls(rows, separator, named, ignored)

        separators = [separator for separator in ",;\t|" if separator in start] or [","]
        best = max(map(split_at, separators), key=lambda header: header.rating)
        if best.rating < (1, 2):
            known, names = (spaced := split_at(" ")).rating
            if known > max(names / 2, 1):  # In prose, only a word here and there is known.
                return spaced
        return best

    def _rate(self, cells: list[str]) -> tuple[int, int]:
        if _LEVEL.search("\0".join(["", *cells])):
            return 0, 0
        names = list(filter(None, cells))
        return sum(bool(evident_ap(name) or self._role(name)) for name in names), len(names)

    def _are_units(self, cells: list[str]) -> bool:
        marks = any(cells) and all(cell[0] in "([-:" for cell in cells if cell)
        likely = any(map(unit_of, cells)) or (marks and any(map(self._role, self.names)))
        return likely and not re.search(r"\d", "".join(cells))

    def _role(self, name: str) -> tuple[str, int] | None:
        chosen = self._named.get(name.casefold())
        return (chosen, -1) if chosen else role_of(name)

    def ignores(self, column: int) -> bool:
        return self.names[column].casefold() in self._ignored

    def roles(self) -> dict[str, int]:
        """The column of each role. Of two candidates, the one with the plainer name has it."""
        if not self.names:
            raise UserError("there is no header. Add a row of column names, such as x,y,AP1,AP2.")
        if len(self.names) > MAX_COLUMNS:
            raise UserError(f"there are more than {MAX_COLUMNS:,} columns. Use a long table.")
        if absent := self._named.keys() - {name.casefold() for name in self.names}:
            names = ", ".join(map(shown, self.names[:12]))
            raise UserError(f"there is no column {shown(min(absent))}. The header has {names}.")
        claims: dict[tuple[str, int], int] = {}
        for column, name in enumerate(self.names):
            claim = None if self.ignores(column) else self._role(name)
            if claim and claims.setdefault(claim, column) != column:
                raise UserError(
                    f"line {self.line}: columns {claims[claim] + 1} and {column + 1} are both "
                    f"{claim[0]}. Rename or remove one."
                )
        return {role: column for (role, _), column in sorted(claims.items(), reverse=True)}

    def data(self, rows: Iterable[Row]) -> Iterator[Row]:
        """The rows below the header that are data, each as wide as the header."""
        width = len(self.names)
        needed = max(column + 1 for column, name in enumerate(self.names) if name)
        for line, cells in rows:
            if line <= self.line or cells == self.names or not cells or cells == [""]:
                continue
            if len(cells) < needed and (not any(cells) or cells[0].startswith(("#", "```"))):
                continue
            if len(cells) < needed or any(cells[width:]):
                raise UserError(
                    f"line {line} has {len(cells)} cells, but the header has {width}. Look for a "
                    "missing or extra separator, an unquoted decimal comma, or a cut-off file."
                )
            yield line, cells if len(cells) == width else (cells + [""] * width)[:width]
