"""Numbers and places as the summaries spell them."""

import re
from collections.abc import Sequence

from collector.fingerprints.table import Storey
from surveydb.records import Point


def metres(value: float) -> str:
    return f"{value:,.{int(value < 99.95)}f} m"


def percent(share: float) -> str:
    """Only everything is 100%, and only nothing is 0%."""
    if 0.995 <= share < 1 or 0 < share <= 0.005:
        return f"{min(max(share, 0.001), 0.999):.1%}"
    return f"{share:.0%}"


def listed(items: Sequence[object], most: int = 3) -> str:
    more = f"; and {len(items) - most:,} more" * (len(items) > most)
    return "; ".join(map(str, items[:most])) + more


def floor_of(point: Point) -> Storey:
    """Whether or not the point has coordinates."""
    return Storey(point.building, point.floor, True)


def floor_name(storey: Storey) -> str:
    """Such as "building A, floor 2". Empty on a site that has neither."""
    parts = ("building", storey.building), ("floor", storey.floor)
    return ", ".join(f"{word} {value}" for word, value in parts if value is not None)


def floor_order(storey: Storey) -> tuple[str, int]:
    """B2 comes before B10."""
    return re.sub(
        "[0-9]+", lambda digits: digits[0].zfill(9), storey.building or ""
    ), storey.floor or 0


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]
