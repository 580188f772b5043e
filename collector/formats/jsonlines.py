"""Scans in our JSON form, one a line, from a file or as they arrive on standard input."""

import codecs
import io
import sys
from collections.abc import Iterator
from typing import cast

from collector.formats.base import Reader, chunked
from collector.formats.files import BLOCK, InputFile
from collector.scans.table import Scans
from surveydb.errors import UserError
from surveydb.jsonform import MAX_LINE_BYTES, parse_scan


class JsonLines(Reader):
    name = "JSON lines"

    @classmethod
    def recognises(cls, file: InputFile) -> bool:
        return file.head.startswith("{") and '"readings"' in file.head

    def scans(self) -> Iterator[Scans]:
        with self.file.binary() as file:
            yield from as_they_arrive(file)


class StandardInput(JsonLines):
    def scans(self) -> Iterator[Scans]:
        return as_they_arrive(cast(io.BufferedReader, sys.stdin.buffer))


def as_they_arrive(stream: io.BufferedReader) -> Iterator[Scans]:
    """Each chunk is the whole lines that are there, so that a live pipe waits for nothing."""
    number, rest, more = 0, b"", True
    while more:
        data = stream.read1(BLOCK)
        more = bool(data)
        *lines, rest = (rest + (data or b"\n")).split(b"\n")
        if len(rest) > MAX_LINE_BYTES:
            lines.append(rest)  # To be refused.
        scans = []
        for line in lines:
            number += 1
            try:
                if line.strip() or len(line) > MAX_LINE_BYTES:
                    scans.append(parse_scan(line.removeprefix(codecs.BOM_UTF8)))
            except UserError as error:
                yield from chunked(scans)
                raise UserError(f"line {number}: {error}") from None
        yield from chunked(scans)
