"""Group the scans of a file into visits."""

import uuid
from collections.abc import Hashable

from surveydb.records import Point, Scan

_UNIQUE_LENGTH = 16
"""A shorter id of a visit, such as 1, means something only within its file."""


class Visits:
    """Makes a visit of each device's consecutive scans at one point, unless they name theirs."""

    def __init__(self) -> None:
        self._prefix, self._count = uuid.uuid4().hex[:24], 0
        self._current: dict[str | None, tuple[Hashable, str]] = {}
        self._named: dict[str, Point] = {}

    def assign(self, heads: list[Scan]) -> None:
        for head in heads:
            if head.point is None or head.waypoints:
                self._current.pop(head.device, None)
                continue
            stay, visit = self._current.get(head.device, (None, ""))
            if stay != (head.point, head.visit):
                visit = self._start(head, head.point)
                self._current[head.device] = (head.point, head.visit), visit
            head.visit = visit

    def _start(self, head: Scan, point: Point) -> str:
        if head.id is None:
            self._count += 1
            return f"{self._prefix}{self._count:08x}"
        # A visit has one point, so a scan that puts it elsewhere begins another.
        named = head.visit or ""
        if len(named) >= _UNIQUE_LENGTH and self._named.setdefault(named, point) == point:
            return named
        return head.id
