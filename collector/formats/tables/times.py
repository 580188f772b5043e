"""Times as people write them. One that names no zone is taken for UTC."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime

from surveydb.records import unix_seconds
from surveydb.tables import cells

_SPREADSHEET_EPOCH = 25569
"""1 January 1970, in a spreadsheet's days."""
_SPREADSHEET_YEARS = range(40179, 54789)
"""2010 to 2049."""
_COMPACT = re.compile(r"(20\d\d)(0[1-9]|1[0-2])([0-3]\d)(?:(\d\d)(\d\d)(\d\d)(\d{3})?)?")
_DAY_AND_MONTH = re.compile(r"(\d\d?)([-/.])(\d\d?)\2\d\d(?:\d\d)?\b")
_CLOCK = re.compile(r"(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))?")
_NUMBER = re.compile(r"[-+]?[\d ]*(?:[.,]\d*)?(?:[eE][-+]?\d+)?")


class TimeReader:
    """Reads a column's cells as Unix seconds. `sample` settles what one cell cannot."""

    def __init__(self, form: str | None, decimal: str | None, sample: Iterable[str]) -> None:
        self._form, self._decimal = form, decimal
        sample = set(filter(None, sample))
        dates = [match for cell in sample if (match := _DAY_AND_MONTH.match(cell))]
        day_first = any(int(date[1]) > 12 or date[2] == "." for date in dates)
        month_first = any(int(date[3]) > 12 for date in dates)
        self._day_first = day_first if day_first != month_first else None
        wholes = (re.split("[.,]", cell)[0] for cell in sample)
        self._like_days = all(
            len(whole) == 5 and whole.isdecimal() and int(whole) in _SPREADSHEET_YEARS
            for whole in wholes
        ) and bool(sample)

    def __call__(self, cell: str) -> float | None:
        cell = cell.strip()
        if cell.lower() in cells.MISSING:
            return None
        if self._form and "%" in self._form:
            return _seconds(datetime.strptime(cell, self._form))
        if not self._form and (compact := _COMPACT.fullmatch(cell)):
            year, month, day, hour, minute, second, ms = map(int, compact.groups("0"))
            with suppress(ValueError):
                return _seconds(datetime(year, month, day, hour, minute, second, ms * 1000))
        if _NUMBER.fullmatch(cell):
            return self._counted(cell)
        if clock := _CLOCK.fullmatch(cell):
            hours, minutes, seconds = (float(n.replace(",", ".")) for n in clock.groups("0"))
            return hours * 3600 + minutes * 60 + seconds
        with suppress(ValueError):
            return _seconds(datetime.fromisoformat(cell))
        return self._spelled(cell)

    def _counted(self, cell: str) -> float:
        value = cells.number(cell, self._decimal) or 0.0
        if not abs(value) < 1e20:
            raise ValueError(f"{cells.shown(cell)} is too large for a time. Correct it.")
        if self._form == "days":
            value = round((value - _SPREADSHEET_EPOCH) * 86400, 3)
        elif self._form == "ms":
            value /= 1000
        elif self._like_days and not self._form:
            raise ValueError(
                f"the time {cells.shown(cell)} could be a spreadsheet's date or seconds. "
                "Give --time-format days or --time-format s."
            )
        return unix_seconds(value)

    def _spelled(self, cell: str) -> float:
        from dateutil import parser

        date = _DAY_AND_MONTH.match(cell)
        if date and self._day_first is None and int(date[1]) != int(date[3]):
            pattern = date[2].join(["%d", "%m", "%Y"]) + " %H:%M:%S" * (":" in cell)
            raise ValueError(
                f"the date {cells.shown(cell)} could have the day or the month first. "
                f"Give --time-format, such as '{pattern}'."
            )
        first = bool(date and self._day_first)
        with suppress(ValueError, ArithmeticError):
            if re.search(r"\d", cell) and len(cell) < 64:
                return _seconds(parser.parse(cell, default=_EPOCH, dayfirst=first, tzinfos=_zone))
        raise ValueError(
            f"{cells.shown(cell)} is not a time. Correct it, give --time-format, "
            "or --ignore the column."
        )


_EPOCH = datetime(1970, 1, 1)


def _zone(name: str | None, offset: int | None) -> int | None:
    if name and offset is None:
        raise ValueError  # CST is three different zones.
    return offset


def _seconds(moment: datetime) -> float:
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
