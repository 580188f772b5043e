"""A table in Parquet: one file, or the parts of a partitioned folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from collector.formats.base import Reader
from collector.formats.files import InputFile, check_expansion
from collector.formats.options import Options
from collector.formats.tables.blocks import Block, Coded, Reject
from collector.formats.tables.table import Table
from surveydb.errors import UserError
from surveydb.tables.cells import as_text
from surveydb.tables.header import SAMPLE_ROWS, Header

_BATCH_CELLS = 2**22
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
        if not (isinstance(other, Parquet) and other.text_header.names == self.text_header.names):
            return False
        self._parts.append(other.file.path)
        return True

    def parts(self) -> list[Path]:
        return self._parts

    def find_header(self) -> Header:
        with _opened(self.file.path) as parquet:
            names = list(dict.fromkeys([*parquet.schema_arrow.names, *_keys(self.file.path)]))
        self._names = names
        sample = next(self._batches(self.file.path, 0, SAMPLE_ROWS), None)
        header = Header.of(names, self.options.columns, self.options.ignore)
        if sample is not None:
            columns = (sample.cells(column).tolist() for column in range(len(names)))
            header.sample = [list(row) for row in zip(*columns, strict=True)]
        return header

    def blocks(self, reject: Reject) -> Iterator[Block]:
        before = 0
        for path in self._parts:
            for block in self._batches(path, before, _BATCH_CELLS // max(len(self._names), 64) + 1):
                before += len(block)
                yield block

    def _batches(self, path: Path, before: int, size: int) -> Iterator[Block]:
        import pyarrow as pa

        keys = _keys(path)
        with _opened(path) as parquet:
            for batch in parquet.iter_batches(size, use_threads=False):
                rows = len(batch)
                flat = [pa.nulls(rows, "string") if _is_opaque(c) else c for c in batch.columns]
                block = Coded.of_arrow(flat, rows, before)
                for words in block.words:  # Here, an apostrophe is no guard against spreadsheets.
                    words[:] = [as_text(word) if word[:1] == "'" else word for word in words]
                for name in self._names[len(flat) :]:
                    block.words.append(np.array([keys[name]], object))
                    block.codes.append(np.zeros(rows, np.int32))
                before += rows
                yield block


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


def _is_opaque(column: Any) -> bool:
    """Lists, records and bytes, such as a geometry, are no cells."""
    kind = str(getattr(column.type, "value_type", column.type))
    listed = column.type.num_fields > 0
    return listed or "binary" in kind or column.null_count == len(column)
