"""A table in Parquet: one file, or the parts of a partitioned folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from collector.arrays import Array, Ints
from collector.formats.base import Reader
from collector.formats.files import InputFile, check_expansion
from collector.formats.options import Options
from collector.formats.tables.blocks import BLOCK_CELLS, Block
from collector.formats.tables.table import Table
from surveydb.errors import UserError
from surveydb.tables.header import SAMPLE_ROWS, Header

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


class Parquet(Table):
    def __init__(self, file: InputFile, options: Options) -> None:
        self._parts = [file.path]
        super().__init__(file, options)

    @classmethod
    def recognises(cls, file: InputFile) -> bool:
        return file.magic.startswith(b"PAR1")

    def joins(self, other: Reader) -> bool:
        """The parts of a folder are one table, since a scan's rows may lie in several."""
        if not (isinstance(other, Parquet) and other.header.names == self.header.names):
            return False
        self._parts.append(other.file.path)
        return True

    def companions(self) -> list[Path]:
        return self._parts[1:]

    def find_header(self) -> Header:
        with _opened(self.file.path) as parquet:
            names = list(dict.fromkeys([*parquet.schema_arrow.names, *_keys(self.file.path)]))
        self._names = names
        sample = next(self._blocks(self.file.path, 0, SAMPLE_ROWS), None)
        header = Header.of(names, self.options.columns, self.options.ignore)
        if sample is not None:
            columns = (sample.cells(column).tolist() for column in range(len(names)))
            header.sample = [list(row) for row in zip(*columns, strict=True)]
        return header

    def blocks(self) -> Iterator[Block]:
        before = 0
        for path in self._parts:
            for block in self._blocks(path, before, BLOCK_CELLS // min(len(self._names), 128)):
                before += len(block)
                yield block

    def _blocks(self, path: Path, before: int, size: int) -> Iterator[Block]:
        keys = _keys(path)
        with _opened(path) as parquet:
            for batch in parquet.iter_batches(min(size, 2**15), use_threads=False):
                every = np.arange(len(batch))
                columns = [_cells(column) for column in batch.columns]
                for name in self._names[len(columns) :]:
                    rows = every if keys[name] else every[:0]
                    columns.append((rows, np.full(len(rows), keys[name], object)))
                row, text = map(np.concatenate, zip(*columns, strict=True))
                column = np.repeat(np.arange(len(columns)), [len(rows) for rows, _ in columns])
                order = np.argsort(row.astype(np.uint16), kind="stable")
                yield Block(every + before + 1, row[order], column[order], text[order])
                before += len(batch)


def _keys(path: Path) -> dict[str, str]:
    """The columns that folders such as building=A/floor=2 stand for."""
    folders = takewhile(lambda name: "=" in name, reversed(path.absolute().parent.parts))
    pairs = (map(unquote, name.split("=", 1)) for name in folders)
    return {key: value.replace(_NO_VALUE, "") for key, value in pairs}


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile, read_metadata

    with path.open("rb") as file:
        try:
            facts = read_metadata(file)
            groups = map(facts.row_group, range(facts.num_row_groups))
            expanded = sum(group.total_byte_size + 8 * group.num_rows for group in groups)
            check_expansion(expanded, path.stat().st_size)
            # As dictionaries, texts that repeat take no more memory than they do on disk.
            every = list(range(facts.num_columns))
            yield ParquetFile(file, metadata=facts, read_dictionary=every, pre_buffer=False)
        except (pa.ArrowException, OSError, UnicodeError) as error:
            cause = str(error).split("\n")[0][:120].rstrip(".")
            raise UserError(f"{path} cannot be read as Parquet: {cause}. Copy it again.") from None


def _cells(column: Any) -> tuple[Ints, Array]:
    """The rows that have a value, and the values as text."""
    import pyarrow as pa

    if pa.types.is_nested(column.type) or column.null_count == len(column):
        return np.zeros(0, int), np.zeros(0, object)
    coded = column.dictionary_encode()
    words = np.array([*coded.dictionary.cast("string").to_pylist(), ""], object)
    codes = np.from_dlpack(coded.indices.cast("int32").fill_null(-1))
    rows = np.flatnonzero(((words != "") & (words != "nan"))[codes])
    return rows, words[codes[rows]]
