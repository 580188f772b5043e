"""Levels in tables, and the many ways to write that an AP was not heard."""

import math
import re
from collections.abc import Iterable, Iterator

import numpy as np

from collector.arrays import Floats, Ints
from surveydb.records import WEAKEST_DBM
from surveydb.tables import cells

UNHEARD = (100, 0, -110, -200, -999, -9999)
"""These are customary, and mean unheard even where they come only once."""
QUALITIES = {"percent": (0.5, -100), "nmcli": (0.6, -100), "iwlist": (1, -110), "unsigned": (-1, 0)}
"""For each scale of signal quality, the dB in one step and the dBm of quality 0."""
USUAL_DBM = -20
"""Half of an AP's levels are weaker than this."""
_FILLER_SHARE = 0.02
"""Where a table has gaps too, a filler that could be a level makes up at least this much of it."""

_UNIT = re.compile(r"(?i)\s?(?:dbm?|%)$|\s?(?:dbm)?,\s?-\d.*")
"""A capture lists the level at each antenna after that of the whole."""


def level_of(quality: float, scale: str) -> float:
    step, zero = QUALITIES[scale]
    return round(zero + step * quality, 1)


class LevelReader:
    """Reads a cell as dBm, or as NaN for an AP that was not heard."""

    def __init__(
        self, decimal: str | None, unheard: Iterable[float] = (), quality: str | None = None
    ) -> None:
        self._decimal, self._quality = decimal, quality
        self.unheard = {*UNHEARD, *unheard}
        if quality in ("percent", "nmcli"):
            self.unheard = self.unheard - {100} | set(unheard)

    def number(self, cell: str) -> float:
        """Any number, in range or not."""
        value = cells.number(_UNIT.sub("", cell), self._decimal)
        if value is None or value in self.unheard:
            return math.nan
        return level_of(value, self._quality) if self._quality and 0 < value <= 100 else value

    def __call__(self, cell: str) -> float:
        if (value := self.number(cell)) < WEAKEST_DBM or value > 0:
            raise no_level(value)
        return value

    def are_levels(self, texts: Iterable[str]) -> bool | None:
        """Whether a column holds levels; None if there is nothing to judge by.

        A stray cell among levels is an error later.
        """
        numbers, words = [], 0
        for text in set(texts):
            try:
                if not math.isnan(value := self.number(text)):
                    numbers.append(value)
            except ValueError:
                words += 1
        if not words and len(numbers) < 2 and not any(WEAKEST_DBM <= n < -1 for n in numbers):
            return None  # One other number throughout may be a filler.
        levels = sorted(value for value in numbers if WEAKEST_DBM <= value < 0)
        mostly = len(levels) >= max(2 * (len(numbers) - len(levels) - 1), words, 1)
        return mostly and levels[(len(levels) - 1) // 2] <= USUAL_DBM


def no_level(value: float) -> ValueError:
    return ValueError(
        f"'{value:g}' is not a level in dBm, which run from {WEAKEST_DBM} to -1. "
        f"If it means unheard, give --unheard {value:g}."
    )


def fillers(rssi: Floats, ap: Ints, gaps: float) -> Iterator[float]:
    """The values that mean unheard, as they stand apart from real levels.

    Real levels thin out towards both ends of their range, and a filler is a spike there. The less
    likely a radio is to report a value, the less evidence it takes. `gaps` is how often the table
    writes unheard in another way: without end in a long table, which leaves rows out.
    """
    values, counts = np.unique(rssi[(rssi <= -87) | (rssi > USUAL_DBM)], return_counts=True)
    if not ((rssi >= WEAKEST_DBM) & (rssi <= USUAL_DBM)).any():
        return
    running = np.append(0, counts.cumsum())
    reach = np.where(values > USUAL_DBM, 10, 3)
    first, last = values.searchsorted(values - reach), values.searchsorted(values + reach, "right")
    around = running[last] - running[first] - counts
    for at in np.flatnonzero(counts > around).tolist():
        value, count, spike = float(values[at]), counts[at], counts[at] > 3 * around[at]
        common = count > min(gaps, _FILLER_SHARE * len(rssi))
        if not WEAKEST_DBM <= value <= 0:
            apart = spike and count > 2
        elif value > USUAL_DBM:
            unmeasured = value == -1 and (common or gaps == math.inf)
            apart = spike and (unmeasured or (common and value > -10 and count > 2))
        elif value <= -110 or (value <= -100 and count > max(gaps, 1)):
            apart = True
        elif not (spike and common) or value > (-90 if count > gaps else -99):
            apart = False
        else:
            # One weak AP may well repeat its level, but several APs do not share one. Nor does it
            # leap from there, or stay there without ever being missed.
            aps = np.unique(ap[rssi == value])
            unreal = value <= -99 or count >= 20 or (rssi[ap == aps[0]] > value + 10).any()
            apart = (len(aps) > 1 and count > 2) or (count > max(gaps, 1) and unreal)
        if apart:
            yield value
