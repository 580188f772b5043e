"""A table as text: CSV, TSV and the like."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager
from itertools import chain
from typing import TextIO

from collector.formats.base import NotASurveyError
from collector.formats.files import BLOCK, MAX_LINE, InputFile, read_lines
from collector.formats.tables.blocks import Block, Coded, Sparse, blocks_of
from collector.formats.tables.table import LONG, Table
from surveydb.tables.header import Header, Row, split_rows

_JSON = re.compile(r'^[{[]\s*["{[\]}]', re.MULTILINE)
_SAMPLE = 2**15
"""Characters that are searched for the header, and again as many for rows below a long one."""


class Delimited(Table):
    @classmethod
    def recognises(cls, file: InputFile) -> bool:
        return True

    def find_header(self) -> Header:
        if self.file.head.count("\0") > 3:
            raise NotASurveyError(
                "it is in no format that is known. If it is UTF-16 text, give --encoding utf-16."
            )
        if found := _JSON.search(self.file.head):
            raise NotASurveyError(
                "it is JSON with other text above it. Remove that text."
                if found.start()
                else 'it is JSON, but holds no scans in a known form. Ours is {"readings": '
                '[{"bssid": "02:00:00:00:00:01", "rssi": -61}]}, one a line.'
            )
        with self.file.text("replace") as file:
            start = read_lines(file, _SAMPLE) + read_lines(file, _SAMPLE // 8)
        return Header.find(start, self.options.columns, self.options.ignore)

    def text(self) -> AbstractContextManager[TextIO]:
        return self.file.text()

    def blocks(self) -> Iterator[Block]:
        header = self.header
        separator, width = header.separator, len(header.names)
        with self.text() as file:
            for _ in range(before := header.line):
                file.readline()
            while text := read_lines(file, BLOCK * (4 if self.layout == LONG else 1)):
                text = text if text.endswith("\n") else text + "\n"
                # Arrow is quicker where few cells are empty, once it pays for being loaded.
                form = Coded if self.layout == LONG and len(text) >= BLOCK else Sparse
                regular = (
                    separator != " " and width > 1 and separator.join(header.names) not in text
                )
                if regular and (block := form.of_text(text, separator, width, before)):
                    yield block
                    before += len(block)
                else:
                    rows = _whole_rows(text, file, separator, before)
                    yield from blocks_of(header.data(rows), width)
                    before = rows[-1][0]


def _whole_rows(text: str, rest: TextIO, separator: str, before: int) -> list[Row]:
    """The rows that begin in `text`. A quoted cell may carry the last one on into `rest`."""
    lines = [line + "\n" for line in text.split("\n")[:-1]]
    more = iter(lambda: rest.readline(MAX_LINE), "")
    rows = []
    for row in split_rows(chain(lines, more), separator, before):
        rows.append(row)
        if row[0] >= before + len(lines):
            break
    return rows
