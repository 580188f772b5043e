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
_DATE = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d\d(?:\d\d)?)(?!\d)")
"""One that does not begin with a whole year, so that the order of its parts is in doubt."""
_YEAR_FIRST = re.compile(r"(\d{4})\D(\d\d?)\D(\d\d?)\D(\d\d?)\D(\d\d)\D(\d\d)(?:[.,](\d{1,6}))?")
_CLOCK = re.compile(r"(?:(\d\d?):)?(\d\d?):(\d\d(?:[.,]\d+)?)")
_UNIX = re.compile(r"1\d{9}(?:\.\d+)?", re.ASCII)
ORDERS = ("dmy", "mdy", "ymd")
_NUMBER = re.compile(r"[-+]?[\d ]*(?:[.,]\d*)?(?:[eE][-+]?\d+)?")


class TimeReader:
    """Reads a column's cells as Unix seconds. `sample` settles what one cell cannot."""

    def __init__(self, form: str | None, decimal: str | None, sample: Iterable[str]) -> None:
        self._form, self._decimal = form, decimal
        sample = set(filter(None, sample))
        spelled = [cell for cell in sample if not cell.replace(".", "", 1).isdecimal()]
        dates = [match for cell in spelled if (match := _DATE.match(cell))]
        # The orders that suit the most dates, since one date may be mistyped.
        suiting = {order: sum(bool(_day(date, order)) for date in dates) for order in ORDERS}
        self._orders = [order for order in ORDERS if suiting[order] == max(suiting.values())]
        if form in ORDERS or ("dmy" in self._orders and any(date[2] == "." for date in dates)):
            self._orders = [form if form in ORDERS else "dmy"]
        self.orders_in_doubt = self._orders if dates and len(self._orders) > 1 else []
        clocks = [match for cell in spelled if (match := _CLOCK.fullmatch(cell)) and not match[1]]
        self._in_minutes = any(int(clock[2]) > 24 or len(clock[3]) > 2 for clock in clocks)
        """Whether 12:34 is minutes and seconds, as 12:34.5 and 45:10 can only be."""
        wholes = (re.split("[.,]", cell)[0] for cell in sample)
        self._like_days = bool(sample) and all(
            len(whole) == 5 and whole.isdecimal() and int(whole) in _SPREADSHEET_YEARS
            for whole in wholes
        )

    def __call__(self, cell: str) -> float | None:
        if not self._form and self._decimal == "." and _UNIX.fullmatch(cell):  # As most are.
            return float(cell)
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
            scale = 1 if clock[1] or self._in_minutes else 60
            return (hours * 3600 + minutes * 60 + seconds) * scale
        if date := _DATE.match(cell):
            cell = f"{self._day(date)} {cell[date.end() :].lstrip('T,_- ')}".strip()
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
            raise cells.UnclearError(
                "--time-format",
                f"the time {cells.shown(cell)} could be a spreadsheet's date or seconds. "
                "Give --time-format days or --time-format s.",
            )
        return unix_seconds(value)

    def _day(self, date: re.Match[str]) -> str:
        days = {order: day for order in self._orders if (day := _day(date, order))}
        if len(set(days.values())) > 1:
            first = "the year, the day or the month" if "ymd" in days else "the day or the month"
            choices = " or ".join(f"--time-format {order} ({day})" for order, day in days.items())
            message = f"the date {cells.shown(date[0])} could have {first} first. Give {choices}."
            raise cells.UnclearError("--time-format", message)
        if not days:
            raise ValueError(f"{cells.shown(date[0])} is not a date like the others. Correct it.")
        return days.popitem()[1]

    def _spelled(self, cell: str) -> float:
        with suppress(ValueError, ArithmeticError):
            if parts := _YEAR_FIRST.fullmatch(cell):
                year, month, day, hour, minute, second = map(int, parts.groups()[:6])
                fraction = float(f"0.{parts[7] or 0}")
                return _seconds(datetime(year, month, day, hour, minute, second)) + fraction
            # Java and JavaScript write GMT+1 for an hour ahead, which dateutil takes for behind.
            plain = re.sub(r"(?:GMT|UTC)(?=[-+]\d)| \([^()]*\)$", " ", cell)
            if re.search(r"\d", plain) and len(plain) < 64:
                from dateutil import parser  # It is slow to load, and seldom needed.

                return _seconds(parser.parse(plain, default=_EPOCH, tzinfos=_zone))
        raise ValueError(
            f"{cells.shown(cell)} is not a time. Correct it, give --time-format, "
            "or --ignore the column."
        )


_EPOCH = datetime(1970, 1, 1)


def _day(date: re.Match[str], order: str) -> str | None:
    """The date in ISO 8601, if its parts can be in that order."""
    parts = dict(zip(order, date.group(1, 3, 4), strict=True))
    with suppress(ValueError):
        if len(parts["y"]) > 1 and len(parts["d"]) < 3:
            year = int(parts["y"]) + 2000 * (len(parts["y"]) == 2)
            return f"{datetime(year, int(parts['m']), int(parts['d'])):%Y-%m-%d}"
    return None


def _zone(name: str | None, offset: int | None) -> int | None:
    if name and offset is None:
        raise ValueError  # CST is three different zones.
    return offset


def _seconds(moment: datetime) -> float:
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
