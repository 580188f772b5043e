"""A table's rows in bulk, in the two forms that suit wide and long tables.

Each form has its own way to split plain text. NumPy reads a wide table three times as fast as
Arrow, and Arrow a long one three times as fast as NumPy. Text that is not plain goes row by row
through `split_rows`, which takes over five times as long as either.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, Self, TypeVar

import numpy as np

from collector.arrays import Array, Bools, Ints, numbered
from surveydb.tables.rows import Row

T = TypeVar("T")

BLOCK_CELLS = 2**19

Reject = Callable[[Row, str], None]
"""Takes a line that is no row of its table, and the reason."""


@dataclass
class Block(ABC):
    """Rows of a table. An empty cell is ""."""

    lines: Ints
    """The line of each row."""

    def __len__(self) -> int:
        return len(self.lines)

    @abstractmethod
    def cells(self, column: int) -> Array: ...

    @abstractmethod
    def coded(self, column: int) -> tuple[Ints, list[str]]:
        """A number for each row's cell, and the cell for each number. Some may be unused."""

    @abstractmethod
    def filled(self) -> Bools:
        """Which rows have anything in them."""

    @abstractmethod
    def take(self, rows: Bools) -> Self: ...

    @abstractmethod
    def sparse(self) -> "Sparse": ...


@dataclass
class Sparse(Block):
    """Only the cells that are not empty: `text[i]` is in `row[i]` and `column[i]`, row by row."""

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
    def of_text(cls, text: str, separator: str, width: int, before: int) -> Self | None:
        """From whole lines; None unless each has `width` cells with no quotes and no padding."""
        if '"' in text or (" " in text and f"{separator} " in text):
            return None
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
        joined = data[kept].tobytes().decode(errors="surrogateescape")
        cells = np.fromiter(joined.replace("\n", separator).split(separator), object, len(at))
        return cls(np.arange(len(line_ends)) + before + 1, *divmod(at, width), cells)

    def cells(self, column: int) -> Array:
        cells = np.full(len(self), "", object)
        at = np.flatnonzero(self.column == column)
        cells[self.row[at]] = self.text[at]
        return cells

    def coded(self, column: int) -> tuple[Ints, list[str]]:
        return numbered(self.cells(column).tolist())

    def filled(self) -> Bools:
        return np.bincount(self.row, minlength=len(self)) > 0

    def take(self, rows: Bools) -> Self:
        keep = rows[self.row]
        row = (np.cumsum(rows) - 1)[self.row[keep]]
        return type(self)(self.lines[rows], row, self.column[keep], self.text[keep])

    def sparse(self) -> Self:
        return self

    def filled_cells(self) -> dict[int, list[str]]:
        """The cells that are not empty, by line."""
        cells: dict[int, list[str]] = {}
        for line, text in zip(self.lines[self.row].tolist(), self.text.tolist(), strict=True):
            cells.setdefault(line, []).append(text)
        return cells

    def without(self, entries: Bools) -> "Sparse":
        """With these cells emptied."""
        return Sparse(self.lines, self.row[~entries], self.column[~entries], self.text[~entries])


@dataclass
class Coded(Block):
    """Column `c` is `words[c][codes[c]]`, so that a cell that repeats costs next to nothing."""

    words: list[Array]
    codes: list[Ints]

    @classmethod
    def of_arrow(cls, columns: Iterable[Any], rows: int, before: int) -> Self:
        block = cls(np.arange(rows) + before + 1, [], [])
        for column in columns:
            coded = column.dictionary_encode()
            texts = coded.dictionary.cast("string").to_pylist()
            if coded.dictionary.type in ("float", "double"):
                texts = ["" if text == "nan" else text for text in texts]
            block.words.append(np.array([*map(str.strip, texts), ""], object))
            indices = (
                coded.indices.cast("int32") if coded.indices.type != "int32" else coded.indices
            )
            full = indices.fill_null(len(texts)) if indices.null_count else indices
            block.codes.append(np.asarray(np.from_dlpack(full), np.int32))
        return block

    @classmethod
    def of_text(cls, text: str, separator: str, width: int, before: int) -> Self | None:
        """From whole lines; None unless each is a row of `width` cells, plainly quoted."""
        import pyarrow as pa
        from pyarrow import csv

        if '"' in text and (' "' in text or text[text.rfind("\n", 0, -1) + 1 :].count('"') % 2):
            return None
        data = text.encode(errors="surrogateescape")
        names = list(map(str, range(width)))
        try:
            table = csv.read_csv(
                pa.py_buffer(data),
                csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
                csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
                csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.dictionary(pa.int32(), pa.string()))
                ),
            )
        except pa.ArrowInvalid:
            return None
        if len(table) != np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")):
            return None
        return cls.of_arrow(table.combine_chunks().to_batches()[0].columns, len(table), before)

    def cells(self, column: int) -> Array:
        return self.words[column][self.codes[column]]

    def coded(self, column: int) -> tuple[Ints, list[str]]:
        return self.codes[column], self.words[column].tolist()

    def _filled_by_column(self) -> list[Bools]:
        return [(words != "")[codes] for words, codes in zip(self.words, self.codes, strict=True)]

    def filled(self) -> Bools:
        return np.asarray(np.any(self._filled_by_column(), axis=0))

    def take(self, rows: Bools) -> Self:
        at = np.flatnonzero(rows)
        return type(self)(self.lines[at], self.words, [codes[at] for codes in self.codes])

    def sparse(self) -> Sparse:
        row, column = np.nonzero(np.array(self._filled_by_column()).T)
        offsets = np.cumsum([0, *map(len, self.words)])
        word = np.array(self.codes)[column, row] + offsets[column]
        return Sparse(self.lines, row, column, np.concatenate(self.words)[word])


class _Memo(dict[Any, Any]):
    def __init__(self, read: Callable[[Any], Any]) -> None:
        self._read = read
        self.errors: dict[Any, ValueError] = {}

    def __missing__(self, key: Any) -> Any:
        try:
            self[key] = self._read(key)
        except ValueError as error:
            self[key], self.errors[key] = None, error.with_traceback(None)
        return self[key]


def read_each(
    cells: Sequence[Hashable], read: Callable[[Any], T], fault: Callable[[int, ValueError], None]
) -> list[T | None]:
    """Call `read` once for each distinct cell. A bad cell is None, and `fault` gets its index."""
    memo = _Memo(read)
    values = list(map(memo.__getitem__, cells))
    for at, cell in enumerate(cells if memo.errors else ()):
        if cell in memo.errors:
            fault(at, memo.errors[cell])
    return values


def blocks_of(rows: Iterable[Row], width: int) -> Iterator[Block]:
    rows = iter(rows)
    while some := list(islice(rows, BLOCK_CELLS // max(width, 16) + 1)):
        yield Sparse.of_rows(some)
