"""The points and visits of a survey file. Editing them never touches a scan."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import msgspec
from msgspec.structs import astuple

from surveydb.connection import Connection
from surveydb.delivery import VisitEdit
from surveydb.errors import UserError
from surveydb.records import Point, Waypoint

_FIELDS = Point.__struct_fields__
_COLUMNS = ", ".join(_FIELDS)
_SAME_POINT = " AND ".join(f"{field} IS ?" for field in _FIELDS)


class StoredPoint(NamedTuple):
    key: int
    point: Point
    visits: int
    scans: int


class StoredVisit(NamedTuple):
    id: str
    device: str | None
    point_key: int | None
    """None for a walk."""
    scans: int


class Places:
    def __init__(self, connection: Connection) -> None:
        self._file = connection

    def points(self) -> list[StoredPoint]:
        """Every point that is not dropped, oldest first."""
        rows = self._file.rows(
            f"""SELECT points.id, count(DISTINCT scans.visit), count(scans.id), {_COLUMNS}
            FROM points
            LEFT JOIN visits ON visits.point = points.id AND NOT visits.dropped
            LEFT JOIN scans ON scans.visit = visits.id
            WHERE NOT points.dropped GROUP BY points.id"""
        )
        return [
            StoredPoint(key, Point(*point), visits, scans) for key, visits, scans, *point in rows
        ]

    def visits(self) -> list[StoredVisit]:
        """Every visit that is not dropped, oldest first."""
        rows = self._file.rows(
            """SELECT uid, device, point, (SELECT count(*) FROM scans WHERE visit = visits.id)
            FROM visits WHERE NOT dropped ORDER BY id"""
        )
        return [StoredVisit(*row) for row in rows]

    def has_point(self, key: int) -> bool:
        return bool(self._file.value("SELECT 1 FROM points WHERE id = ?", key))

    def has_metres(self) -> bool:
        return bool(self._file.value("SELECT 1 FROM points WHERE x NOT NULL"))

    def has_labels(self) -> bool:
        return bool(self._file.value("SELECT 1 FROM scans WHERE visit NOT NULL LIMIT 1"))

    def named(self, name: str) -> Point:
        """The point, or else the room, that has this name in lower case; or else a new point."""
        for (known,) in self._file.rows("SELECT name FROM points WHERE name > '' AND NOT dropped"):
            if known.lower() == name:
                return self.resolve(Point(known))
        for room, floor, building in self._file.rows("SELECT name, floor, building FROM rooms"):
            if room.lower() == name:
                return Point(room, floor=floor, building=building)
        return Point(name)

    def buildings(self) -> list[str | None]:
        sql = "SELECT building FROM points WHERE NOT dropped UNION SELECT building FROM waypoints"
        return [building for (building,) in self._file.rows(sql)]

    def matching(self, wanted: Point) -> dict[int, Point]:
        """The points, by key, that agree with all that `wanted` states."""
        stated = {f: v for f, v in zip(_FIELDS, astuple(wanted), strict=True) if v is not None}
        tests = "".join(
            f" AND abs({field} - ?) < 0.00501" if field in ("x", "y") else f" AND {field} = ?"
            for field in stated  # Coordinates are shown to the centimetre.
        )
        sql = f"SELECT id, {_COLUMNS} FROM points WHERE NOT dropped{tests}"
        return {key: Point(*point) for key, *point in self._file.rows(sql, *stated.values())}

    def find(self, wanted: Point) -> int:
        """The key of the one point that a user means."""
        found = self.matching(wanted)
        if not found:
            raise UserError(f"the survey has no point {wanted}. `agent points` lists them.")
        if len(found) > 1:
            choices = "; ".join(map(str, list(found.values())[:4]))
            raise UserError(f"{wanted} could be {choices}. Add its floor, building or coordinates.")
        return next(iter(found))

    def resolve(self, wanted: Point) -> Point:
        """The point to record at when a user names one: a stored one, or a valid new one.

        A name may leave out its floor, but the same coordinates exist on every floor.
        """
        if wanted.name is None or not (found := self.matching(wanted)):
            self._check_storey(wanted.floor, wanted.building, wanted.label)
            found = self.matching(wanted)
        if found:
            return found[self.find(wanted)]
        if wanted.name is not None:
            for other in self.matching(
                Point(wanted.name, None, None, *astuple(wanted)[3:5])
            ).values():
                if wanted.x is not None and (other.x, other.y) != (wanted.x, wanted.y):
                    raise UserError(
                        f"the survey has {other} with other coordinates. "
                        "Use another name, or `agent points move` it."
                    )
        return wanted

    def add_point(self, point: Point) -> int:
        """The key of exactly this point, which is stored if it is new."""
        with self._file.transaction():
            values = astuple(point)
            key = self._file.value(
                f"SELECT id FROM points WHERE {_SAME_POINT} AND NOT dropped", *values
            )
            if key is None:
                self._check_storey(point.floor, point.building, point.label)
                sql = f"INSERT INTO points ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?)"
                key = self._file.db.execute(sql, values).lastrowid
        return int(key)

    def update_point(self, key: int, point: Point) -> None:
        """Move or rename a point; its scans follow."""
        with self._file.transaction():
            self._check_storey(point.floor, point.building, point.label, ignoring=key)
            sql = f"UPDATE points SET ({_COLUMNS}) = (?, ?, ?, ?, ?, ?) WHERE id = ? RETURNING id"
            if not self._file.rows(sql, *astuple(point), key):
                raise UserError(f"the survey has no point number {key}.")

    def drop_point(self, key: int, dropped: bool = True) -> None:
        """Leave a point out of the survey, or bring it back. Its scans stay, unlabelled."""
        with self._file.transaction():
            self._file.rows("UPDATE points SET dropped = ? WHERE id = ?", dropped, key)
            # Bit 1 marks a visit dropped for itself, bit 2 one dropped with its point.
            sql = "UPDATE visits SET dropped = dropped & 1 | ? WHERE point = ?"
            self._file.rows(sql, 2 * dropped, key)

    def add_visit(self, visit: str, device: str | None, point: Point | None) -> int:
        """The key of a visit to `point`, or of a walk. A known visit keeps its point."""
        return self.add_visits({visit: (device, point)})[visit]

    def add_visits(self, visits: dict[str, tuple[str | None, Point | None]]) -> dict[str, int]:
        """Like :meth:`add_visit` for many, each given as its device and its point."""
        sql = "SELECT uid, visits.id FROM json_each(?) JOIN visits ON uid = value"
        with self._file.transaction():
            keys = dict(self._file.rows(sql, msgspec.json.encode(list(visits)).decode()))
            if new := [visit for visit in visits if visit not in keys]:
                devices, points = zip(*map(visits.__getitem__, new), strict=True)
                point_keys = {p: p and self.add_point(p) for p in dict.fromkeys(points)}
                first = (self._file.value("SELECT max(id) FROM visits") or 0) + 1
                ids = range(first, first + len(new))
                at = [point_keys[point] for point in points]
                columns = {"id": ids, "uid": new, "device": devices, "point": at}
                self._file.insert_columns("visits", columns)
                keys.update(zip(new, ids, strict=True))
        return keys

    def drop_visit(self, visit: str, dropped: bool = True) -> None:
        """Undo one visit, or bring it back. Its scans stay, unlabelled."""
        self._file.rows("UPDATE visits SET dropped = dropped & 2 | ? WHERE uid = ?", dropped, visit)

    def edit_visit(self, edit: VisitEdit, owns: Callable[[str], bool]) -> bool:
        """Follow a sender's edit. Return whether it names a visit of a device that it `owns`."""
        found = self._file.rows("SELECT device, point FROM visits WHERE uid = ?", edit.id)
        if not found or not owns(found[0][0] or ""):
            return False
        device, point = found[0]
        self.drop_visit(edit.id, edit.dropped)
        if point is None and not edit.dropped:
            self.add_waypoints(edit.id, device, edit.waypoints)
        elif edit.point and not edit.dropped:
            sql = "UPDATE visits SET point = ?, dropped = 0 WHERE uid = ?"
            self._file.rows(sql, self.add_point(edit.point), edit.id)
        return True

    def add_waypoints(self, visit: str, device: str | None, waypoints: Iterable[Waypoint]) -> None:
        """Add to a walk, which is stored if it is new."""
        with self._file.transaction():
            key = self.add_visit(visit, device, None)
            for waypoint in waypoints:
                self._check_storey(waypoint.floor, waypoint.building, "a waypoint")
                sql = "INSERT OR IGNORE INTO waypoints VALUES (?, ?, ?, ?, ?, ?)"
                self._file.rows(sql, key, *astuple(waypoint))

    def waypoints(self, visit: str) -> list[Waypoint]:
        sql = """SELECT monotonic, x, y, floor, building FROM waypoints
            WHERE visit = (SELECT id FROM visits WHERE uid = ?) ORDER BY monotonic"""
        return [Waypoint(*row) for row in self._file.rows(sql, visit)]

    def _check_storey(
        self, floor: int | None, building: str | None, what: str, ignoring: int | None = None
    ) -> None:
        """Once a survey uses floors or buildings, a place without one would be a guess."""
        for field, value in (("floor", floor), ("building", building)):
            if value is None and self._file.value(
                f"""SELECT 1 FROM points WHERE {field} IS NOT NULL AND NOT dropped AND id IS NOT ?
                UNION ALL SELECT 1 FROM waypoints JOIN visits ON visits.id = visit
                WHERE {field} IS NOT NULL AND NOT dropped LIMIT 1""",
                ignoring,
            ):
                raise UserError(
                    f"this survey uses {field}s, but {what} has none. Give it one (--{field})."
                )
