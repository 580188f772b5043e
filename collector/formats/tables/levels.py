"""Signal levels in tables, and the many ways to write that there was none."""

import math
import re
from collections.abc import Iterable

from surveydb.records import WEAKEST_DBM
from surveydb.tables import cells

UNHEARD = (100, 0, -110, -200, -999, -9999)


class LevelReader:
    """Reads a cell as dBm, or as NaN for an AP that was not heard."""

    def __init__(self, decimal: str | None, unheard: Iterable[float]) -> None:
        self._decimal = decimal
        self.unheard = {*UNHEARD, *unheard}

    def number(self, cell: str) -> float:
        """Any number, in range or not."""
        value = cells.number(re.sub("(?i) ?dbm$", "", cell), self._decimal)
        return math.nan if value is None or value in self.unheard else value

    def __call__(self, cell: str) -> float:
        value = self.number(cell)
        if value < WEAKEST_DBM or value > 0:
            raise ValueError(
                f"{cells.shown(cell)} is not a level in dBm, which run from {WEAKEST_DBM} to -1. "
                f"If it means unheard, give --unheard {value:g}."
            )
        return value
