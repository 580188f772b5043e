"""A table as text: CSV, TSV and the like."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager
from importlib.util import find_spec
from typing import TextIO

from collector.formats.base import NotASurveyError
from collector.formats.files import BLOCK, MAX_LINE, InputFile, read_lines
from collector.formats.tables.blocks import Block, Coded, Reject, Sparse, blocks_of
from collector.formats.tables.shape import LONG
from collector.formats.tables.table import Table
from surveydb.tables.header import Header
from surveydb.tables.rows import split_rows

_JSON = re.compile(r'^[{[]\s*["{[\]}]', re.MULTILINE)
_SAMPLE = 2**15
"""Characters that are searched for the header, and again as many for rows below a long one."""


class Delimited(Table):
    @classmethod
    def recognises(cls, file: InputFile) -> bool:
        return True

    def find_header(self) -> Header:
        if reason := self.file.why_not_text():
            raise NotASurveyError(reason)
        with self.file.text("surrogateescape") as file:
            start = read_lines(file, _SAMPLE) + read_lines(file, _SAMPLE // 8)
        header = Header.find(start, self.options.columns, self.options.ignore)
        if _JSON.search(self.file.head):
            raise NotASurveyError("it is JSON with other text above it. Remove that text.")
        if header.separator == ":":
            self.bare_quality = "nmcli"
        if (latitude := header.column_like("currentlatitude")) is not None:
            self.name, header.units[latitude] = "WiGLE CSV", "deg"  # A drive may cover a country.
        return header

    def text(self) -> AbstractContextManager[TextIO]:
        """A stray byte matters only in a cell that is used."""
        return self.file.text("surrogateescape")

    def blocks(self, reject: Reject) -> Iterator[Block]:
        header = self.text_header
        separator, width = header.separator, len(header.names)
        with self.text() as file:
            for _ in range(before := header.line):
                file.readline()
            more = (line.removesuffix("\n") for line in iter(lambda: file.readline(MAX_LINE), ""))
            while text := read_lines(file, BLOCK * (4 if self.layout == LONG else 1)):
                text = text if text.endswith("\n") else text + "\n"
                # Arrow is quicker where few cells are empty, once it pays for being loaded.
                arrow = self.layout == LONG and len(text) >= BLOCK and find_spec("pyarrow")
                form = Coded if arrow else Sparse
                plain = separator not in " :" and width > 1
                plain = plain and separator.join(header.names) not in text
                if plain and (block := form.of_text(text, separator, width, before)):
                    yield block
                    before += len(block)
                else:
                    rows = list(split_rows(text.split("\n")[:-1], separator, before, width, more))
                    yield from blocks_of(header.data(rows, reject), width)
                    before = rows[-1][0]
