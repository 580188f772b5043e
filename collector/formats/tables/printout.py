"""Tables that scanning tools print in aligned columns, such as that of `nmcli device wifi`."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise

from collector.formats.files import InputFile
from collector.formats.tables.blocks import Block, Reject
from collector.formats.tables.nested import Flat, Flattener, Record
from collector.formats.tables.table import Table
from surveydb.records import MAX_READINGS
from surveydb.tables.header import Header

_MAC = re.compile(r"(?i)(?<!\S)(?:[0-9a-f]{1,2}:){5}[0-9a-f]{1,2}(?!\S)")
_OF_TOOLS = re.compile(r"\b(?:SIGNAL|BARS|SECURITY)\b")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


class Printout(Table):
    """Each header begins a scan, with columns of its own widths."""

    name = "list of networks"
    bare_quality = "nmcli"

    @classmethod
    def recognises(cls, file: InputFile) -> bool:
        lines = list(filter(str.strip, file.head.split("\n")[:30]))
        at = next((at for at, line in enumerate(lines) if _is_header(line)), len(lines))
        header, *rows = lines[at : at + 6] or [""]
        # Where single words stand under single words, spaces are a separator like any other.
        ragged = any(len(row.split()) != len(header.split()) for row in rows)
        return bool(rows) and "  " in rows[0] and (ragged or bool(_OF_TOOLS.search(header)))

    def find_header(self) -> Header:
        self._flat = Flat(self._records, self.options)
        return self._flat.header

    def blocks(self, reject: Reject) -> Iterator[Block]:
        return self._flat.blocks(reject)

    def _records(self, reject: Reject) -> Iterator[tuple[int, list[Record]]]:
        flattener, others = Flattener(), 0
        for header, lines in self._lists():
            if any(map(_MAC.search, lines.values())):
                rows = {number: line for number, line in lines.items() if _MAC.search(line)}
                others, lines = others + len(lines) - len(rows), rows
            cells = flattener.rows(_cut(header, list(lines.values())))
            yield from ((number, [row]) for number, row in zip(lines, cells, strict=True))
        self.skipped["lines that list no AP"] = others

    def _lists(self) -> Iterator[tuple[str, dict[int, str]]]:
        header, lines = "", dict[int, str]()
        for number, line in self.file.lines("surrogateescape"):
            line = _by_width(_COLOUR.sub("", line))
            if (starts := _is_header(line)) or len(lines) > MAX_READINGS:
                yield header, lines
                lines = {}
            if starts:
                header = line
            elif header and line.strip():
                lines[number] = line
        yield header, lines


def _is_header(line: str) -> bool:
    if len(line) > 500 or re.search(r"[\d,;|\t:]", line) or not re.search(r"\bB?SSID\b", line):
        return False
    return len(line.split()) > 1 and "  " in line


def _by_width(line: str) -> str:
    """With a character for each column of the terminal."""
    if line.isascii():
        return line
    wide = (unicodedata.east_asian_width(letter) in "WF" for letter in line)
    return "".join(letter + "\0" * double for letter, double in zip(line, wide, strict=True))


def _cut(header: str, lines: list[str]) -> list[Record]:
    """Cut between two words of the header wherever every line has a space."""
    cuts: list[int | None] = [0]
    for gap in re.finditer(r"(?<=\S) +(?=\S)", header):
        places = reversed(range(*gap.span()))
        free = (at for at in places if not any(line[at : at + 1].strip() for line in lines))
        if (cut := next(free, None)) is not None:
            cuts.append(cut)
    names, *rows = (
        [line[start:end].replace("\0", "").strip() for start, end in pairwise([*cuts, None])]
        for line in [header, *lines]
    )
    return [{n: cell for n, cell in zip(names, row, strict=True) if cell != "--"} for row in rows]
