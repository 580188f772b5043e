"""The site as a survey file holds it: plans, rooms, AP positions and the georeference."""

import hashlib
from collections.abc import Iterable

import msgspec
from msgspec import Struct
from msgspec.structs import astuple

from surveydb.connection import Connection, as_json
from surveydb.records import Point
from surveydb.site import Georeference, Plan, Room, Site

STOREY = "floor IS ? AND building IS ?"

_WHICH = {
    "plans": STOREY,
    "rooms": f"name = ? AND {STOREY}",
    "ap_positions": "bssid = ?",
    "georeference": "1",
}
_Part = tuple[str, tuple[str | int | None, ...]]
"""A table, and the values that pick one part of the site from it."""


class SiteChange(Struct, array_like=True):
    part: _Part
    before: Site | None
    after: bytes
    """A digest, which tells whether the part has been changed since."""


class Layout:
    def __init__(self, file: Connection) -> None:
        self._file = file

    def site(self) -> Site:
        with self._file.transaction("DEFERRED"):
            plans = self._file.rows("SELECT * FROM plans")
            rooms = self._file.rows("SELECT * FROM rooms")
            aps = self._file.rows(
                """SELECT coalesce((SELECT bssid FROM aps WHERE bssid = placed.bssid), bssid),
                x, y, floor, building FROM ap_positions AS placed"""
            )
            return Site(
                [Plan(*row) for row in plans],
                [
                    Room(name, floor, building, tuple(map(tuple, msgspec.json.decode(outline))))
                    for name, floor, building, outline in rooms
                ],
                {bssid: Point(None, *place) for bssid, *place in aps},
                self.georeference(),
            )

    def plan(self, floor: int | None, building: str | None) -> Plan | None:
        rows = self._file.rows(f"SELECT * FROM plans WHERE {STOREY}", floor, building)
        return Plan(*rows[0]) if rows else None

    def georeference(self) -> Georeference | None:
        rows = self._file.rows("SELECT * FROM georeference")
        return Georeference(*rows[0]) if rows else None

    def add(self, site: Site) -> None:
        """Store what `site` holds, each part in place of its namesake. The rest stays."""
        with self._file.transaction():
            for (table, which), (_, row) in _parts(site).items():
                self.remove(table, *which)
                self._file.rows(f"INSERT INTO {table} VALUES ({','.join('?' * len(row))})", *row)

    def remove(self, table: str, *which: object) -> bool:
        """Remove one of the "plans" (floor, building), "rooms" (name, floor, building),
        "ap_positions" (BSSID), or the "georeference". Return whether it was there."""
        sql = f"DELETE FROM {table} WHERE {_WHICH[table]} RETURNING 1"
        return bool(self._file.rows(sql, *which))

    def add_reversibly(self, sites: Iterable[Site]) -> list[SiteChange]:
        before = _parts(self.site())
        for site in sites:
            self.add(site)
        return [
            SiteChange(part, before[part][0] if part in before else None, _digest(row))
            for part, (_, row) in _parts(self.site()).items()
            if part not in before or _digest(before[part][1]) != _digest(row)
        ]

    def revert(self, changes: list[SiteChange], keep_georeference: bool) -> None:
        """Take changes back, except in the parts that were changed again."""
        now = _parts(self.site())
        for change in changes:
            table, which = change.part
            kept = keep_georeference and table == "georeference"
            if not kept and change.part in now and _digest(now[change.part][1]) == change.after:
                self.remove(table, *which)
                self.add(change.before or Site())


def _parts(site: Site) -> dict[_Part, tuple[Site, tuple[object, ...]]]:
    """Each part, as a site of its own and as a row of its table."""
    parts: dict[_Part, tuple[Site, tuple[object, ...]]] = {}
    for plan in site.plans:
        parts["plans", (plan.floor, plan.building)] = Site([plan]), astuple(plan)
    for room in site.rooms:
        name = room.name, room.floor, room.building
        parts["rooms", name] = Site(rooms=[room]), (*name, as_json(room.outline))
    for ap, at in site.ap_positions.items():
        row = ap, at.x, at.y, at.floor, at.building
        if at.x is not None:
            parts["ap_positions", (ap,)] = Site(ap_positions={ap: at}), row
    if tie := site.georeference:
        parts["georeference", ()] = Site(georeference=tie), astuple(tie)
    return parts


def _digest(row: tuple[object, ...]) -> bytes:
    return hashlib.sha256(msgspec.msgpack.encode(row)).digest()
