"""A table's rows in bulk. Most cells of a wide table are empty, so only the others are kept."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, Self, TypeVar

import numpy as np

from collector.arrays import Array, Bools, Ints
from surveydb.errors import UserError
from surveydb.tables.header import Row

T = TypeVar("T")

BLOCK_CELLS = 2**19


class _Memo(dict[Any, Any]):
    def __init__(self, read: Callable[[Any], Any]) -> None:
        self._read = read

    def __missing__(self, key: Any) -> Any:
        self[key] = value = self._read(key)
        return value


@dataclass
class Block:
    """Entry `i` is the cell `text[i]` in `row[i]` and `column[i]`. They are in order of row."""

    lines: Ints
    """The line of each row."""
    row: Ints
    column: Ints
    text: Array

    @classmethod
    def of_rows(cls, rows: Sequence[Row]) -> Self:
        """From rows of one width."""
        cells = np.fromiter(chain.from_iterable(cells for _, cells in rows), object)
        at = np.flatnonzero(cells.astype(bool))
        return cls(np.array([line for line, _ in rows]), *divmod(at, len(rows[0][1])), cells[at])

    @classmethod
    def of_plain(cls, text: str, separator: str, width: int, before: int) -> Self | None:
        """From whole lines that have no quotes; None unless each has `width` cells.

        This makes no object for an empty cell, which is ten times quicker than `csv`.
        """
        data = np.frombuffer(text.encode(errors="surrogateescape"), np.uint8)
        newline = data == ord("\n")
        is_end = newline | (data == ord(separator))
        keep = ~is_end
        keep[1:] |= keep[:-1].copy()  # The cells, each with its separator.
        kept = np.flatnonzero(keep)
        ends = np.flatnonzero(is_end[kept])
        # A cell's number is that of the separators before it: all bytes less those in cells.
        inside = ends - np.arange(len(ends))
        at = kept[ends] - inside
        line_ends = np.flatnonzero(newline)
        in_cells = np.append(0, inside)[np.searchsorted(kept[ends], line_ends, "right")]
        if (np.diff(line_ends - in_cells, prepend=-1) != width).any():
            return None
        cells = (
            data[kept]
            .tobytes()
            .decode(errors="surrogateescape")
            .replace("\n", separator)
            .split(separator)
        )
        lines = np.arange(len(line_ends)) + before + 1
        return cls(lines, *divmod(at, width), np.fromiter(cells, object, len(at)))

    def __len__(self) -> int:
        return len(self.lines)

    def take(self, rows: Bools) -> "Block":
        if rows.all():
            return self
        keep = rows[self.row]
        row = (np.cumsum(rows) - 1)[self.row[keep]]
        return Block(self.lines[rows], row, self.column[keep], self.text[keep])

    def without(self, entries: Bools) -> "Block":
        """With these cells emptied."""
        return Block(self.lines, self.row[~entries], self.column[~entries], self.text[~entries])

    def filled(self, columns: Sequence[int] | None = None) -> Bools:
        """Which rows have anything at all, or anything in these columns."""
        rows = self.row if columns is None else self.row[np.isin(self.column, columns)]
        return np.bincount(rows, minlength=len(self)) > 0

    def cells(self, column: int | None) -> Array:
        """One column, with "" in its empty cells. A column that is None is all empty."""
        cells = np.full(len(self), "", object)
        if column is not None:
            at = np.flatnonzero(self.column == column)
            cells[self.row[at]] = self.text[at]
        return cells

    def read(self, columns: Sequence[int], read: Callable[[Any], T]) -> list[T]:
        """Read the cells of some columns together, as a tuple for each row."""
        keys = list(zip(*(self.cells(column).tolist() for column in columns), strict=True))
        return read_each(keys or [()] * len(self), read, lambda at: f"line {self.lines[at]}")


def read_each(
    cells: Sequence[Hashable], read: Callable[[Any], T], where: Callable[[int], str]
) -> list[T]:
    """Call `read` once for each distinct cell, and say where the first bad one is."""
    memo = _Memo(read)
    try:
        return list(map(memo.__getitem__, cells))
    except ValueError as error:
        at = next(at for at, cell in enumerate(cells) if cell not in memo)
        raise UserError(f"{where(at)}: {error}") from None


def blocks_of(rows: Iterable[Row], width: int) -> Iterator[Block]:
    rows = iter(rows)
    while some := list(islice(rows, BLOCK_CELLS // max(width, 16) + 1)):
        yield Block.of_rows(some)
