"""What is wrong in a table, gathered so that one message names every option that is needed."""

from collections import Counter

import numpy as np

from collector.formats.base import SKIP_ADVICE, SKIPPED_LINES
from collector.formats.tables.blocks import Block
from surveydb.errors import UserError
from surveydb.tables import cells
from surveydb.tables.header import Header
from surveydb.tables.rows import Row


class Faults:
    """The faults of one pass over a table. They wait until `settle`, which comes after a block."""

    def __init__(self, header: Header, skipping: bool) -> None:
        self._header, self._skipping = header, skipping
        self.skipped: Counter[str] = Counter()
        self._unclear: dict[str, str] = {}  # By the option that settles it.
        self._bad: dict[int, str] = {}  # By line.
        self._cells: dict[int, list[str]] = {}

    def add(self, line: int, where: str, error: ValueError) -> None:
        if isinstance(error, cells.UnclearError):
            self._unclear.setdefault(error.option, f"{where}: {error}" if where else str(error))
        elif line not in self._bad:
            self._bad[line] = f"{where}: {error}"

    def reject(self, row: Row, reason: str) -> None:
        """A line that could not be split into the table's columns."""
        self._bad[row[0]], self._cells[row[0]] = reason, row[1]

    def __bool__(self) -> bool:
        return bool(self._bad or self._unclear)

    def settle(self, block: Block | None = None) -> list[int]:
        """Raise UserError for the faults so far, or return the lines that are to be left out."""
        lines, broken = sorted(self._bad), []
        if block is not None and lines:
            self._cells |= block.take(np.isin(block.lines, lines)).sparse().filled_cells()
        for line in lines:
            row = self._cells.get(line, [])
            if _is_marker(row):
                self.skipped["marker rows"] += 1
            elif len(row) == len(self._header.names) and self._header.rate(row)[0] > 1:
                message = f"line {line} begins another table. Save each as a file of its own."
                self._unclear.setdefault("", message)
            else:
                broken.append(self._bad[line])
        if broken and not self._skipping:
            others = f" Bad lines so far: {len(broken):,}." * (len(broken) > 1)
            mostly = block is not None and len(broken) > max(0.9 * len(block), 2)
            self._unclear[SKIP_ADVICE] = broken[0] + others + f" {SKIP_ADVICE}" * (not mostly)
        if self._unclear:
            raise UserError(" Also, ".join(self._unclear.values()))
        self.skipped[SKIPPED_LINES] += len(broken)
        self._bad, self._cells = {}, {}
        return lines


def _is_marker(row: list[str]) -> bool:
    """A row such as NEXT,NEXT,NEXT or -----. A word on its own may be a heading that matters."""
    filled = list(filter(None, row))
    if len(filled) > 1 and len(set(filled)) == 1:
        return not any(map(str.isdigit, filled[0][:2]))
    return bool(filled) and all(cell.isascii() and not cell.strip("-=*_#~.+ ") for cell in filled)
