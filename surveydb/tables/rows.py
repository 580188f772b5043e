"""Split lines of text into cells."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import count, takewhile

Row = tuple[int, list[str]]
"""The number of a row's last line, and its cells."""


def split_rows(
    lines: list[str], separator: str, before: int = 0, width: int = 0, more: Iterable[str] = ()
) -> Iterator[Row]:
    """Split lines without their ends, the first of which is line `before` + 1.

    A quoted cell may run on into the next lines, and past the last into `more`. But many programs
    quote nothing, and an SSID may begin with a quote. The table's `width`, or else that of the
    row above, tells the two apart.
    """
    more = iter(more)

    def line_at(index: int) -> str | None:
        if index == len(lines) and (line := next(more, None)) is not None:
            lines.append(line)
        return lines[index] if index < len(lines) else None

    at, above = 0, 0
    while at < len(lines):
        cells, taken = _split(lines[at], separator), 1
        if '"' in lines[at]:
            quoted = _quoted([lines[at]], separator)
            if not quoted and not _is_whole(cells, line_at(at + 1), separator, width or above):
                onwards = takewhile(lambda line: line is not None, map(line_at, count(at)))
                quoted = _quoted(map(str, onwards), separator)
            cells, taken = quoted or (cells, 1)
        at, above = at + taken, len(cells)
        yield before + at, list(map(str.strip, cells))


def _split(line: str, separator: str) -> list[str]:
    if separator == ":":  # As `nmcli --terse` writes.
        return [
            re.sub(r"\\(.)", r"\1", cell) for cell in re.findall(r"((?:\\.|[^:])*):", f"{line}:")
        ]
    return line.split(None if separator == " " else separator)


def _quoted(lines: Iterable[str], separator: str) -> tuple[list[str], int] | None:
    """The first row and how many lines it takes; None if a quote in it is never closed."""
    ended = (f"{line.strip() if separator == ' ' else line}\n" for line in lines)
    reader = csv.reader(ended, delimiter=separator, skipinitialspace=True)
    with suppress(csv.Error):
        cells = next(reader)
        if sum(cell.count("\n") for cell in cells) < reader.line_num:
            return cells, reader.line_num
    return None


def _is_whole(cells: list[str], following: str | None, separator: str, width: int) -> bool:
    """Whether a line that leaves a quote open is a row by itself."""
    if len(cells) == width and not cells[-1].lstrip().startswith('"'):
        return True
    if following is None or len(_split(following, separator)) != width:
        return False
    return len(cells) == width or '"' not in following
