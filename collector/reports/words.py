"""Numbers and places as the summaries spell them."""

import re
from collections.abc import Sequence

from collector.fingerprints.table import Storey
from surveydb.records import Point

Row = dict[str, object]
"""A row of a table, by the titles of its columns."""


def metres(value: float) -> str:
    return f"{value:,.{int(value < 99.95)}f} m"


def percent(share: float) -> str:
    """A share just under 1 is not rounded to 100%, nor one just over 0 to 0%."""
    if 0.995 <= share < 1 or 0 < share <= 0.005:
        return f"{min(max(share, 0.001), 0.999):.1%}"
    return f"{share:.0%}"


def listed(items: Sequence[object], most: int = 3) -> str:
    more = f"; and {len(items) - most:,} more" * (len(items) > most)
    return "; ".join(map(str, items[:most])) + more


def filled(rows: Sequence[Row]) -> tuple[list[str], list[list[object]]]:
    """The header and the cells of a table, without the columns that hold nothing."""
    titles = dict.fromkeys(title for row in rows for title in row)
    header = [title for title in titles if any(row.get(title) is not None for row in rows)]
    return header, [[row.get(title) for title in header] for row in rows]


def storey_of(point: Point) -> Storey:
    """A point's storey, the same whether or not it has coordinates."""
    return Storey(point.building, point.floor, True)


def storey_name(storey: Storey) -> str:
    """Such as "building A, floor 2". Empty on a site that has neither."""
    parts = ("building", storey.building), ("floor", storey.floor)
    return ", ".join(f"{word} {value}" for word, value in parts if value is not None)


def storey_order(storey: Storey) -> tuple[str, int]:
    """B2 comes before B10."""
    padded = re.sub("[0-9]+", lambda digits: digits[0].zfill(9), storey.building or "")
    return padded, storey.floor or 0


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]
