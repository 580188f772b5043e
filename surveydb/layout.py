"""Change the plans of a survey file, and what is drawn on them."""

from msgspec.structs import replace

from surveydb.errors import UserError
from surveydb.records import MAX_METRES
from surveydb.site import Georeference, Plan, Site
from surveydb.survey import Survey
from surveydb.taps.labelling import Taps

_STOREY = "floor IS ? AND building IS ?"


def read_plan(survey: Survey, floor: int | None, building: str | None) -> Plan | None:
    rows = survey.file.rows(f"SELECT * FROM plans WHERE {_STOREY}", floor, building)
    return Plan(*rows[0]) if rows else None


def read_georeference(survey: Survey) -> Georeference | None:
    rows = survey.file.rows("SELECT * FROM georeference")
    return Georeference(*rows[0]) if rows else None


def remove_plan(survey: Survey, floor: int | None, building: str | None) -> bool:
    """Return whether there was one, as the next two functions do."""
    return bool(survey.file.rows(f"DELETE FROM plans WHERE {_STOREY} RETURNING 1", floor, building))


def remove_room(survey: Survey, name: str, floor: int | None, building: str | None) -> bool:
    sql = f"DELETE FROM rooms WHERE name = ? AND {_STOREY} RETURNING 1"
    return bool(survey.file.rows(sql, name, floor, building))


def remove_georeference(survey: Survey) -> bool:
    return bool(survey.file.rows("DELETE FROM georeference RETURNING 1"))


def carry(survey: Survey, old: Plan, new: Plan) -> None:
    """Move all that lies on a plan's floor, so that it keeps its place in the picture."""
    storey = old.floor, old.building
    kx, ky = new.width / old.width, new.height / old.height
    dx, dy = new.left - kx * old.left, new.bottom - ky * old.bottom

    def moved(x: float, y: float) -> tuple[float, float]:
        x, y = round(kx * x + dx, 6), round(ky * y + dy, 6)
        if not max(abs(x), abs(y)) <= MAX_METRES:
            raise UserError("that scale would put points off the Earth. Check the distance.")
        return x, y

    file, taps = survey.file, Taps(survey)
    with file.transaction():
        site = survey.site()
        keys = {"points": "id", "aps": "id", "waypoints": "visit, monotonic"}
        for table, key in keys.items():
            sql = f"SELECT x, y, {key} FROM {table} WHERE x NOT NULL AND {_STOREY}"
            for x, y, *row in file.rows(sql, *storey):
                where = f"({key}) = ({','.join('?' * len(row))})"
                file.rows(f"UPDATE {table} SET x = ?, y = ? WHERE {where}", *moved(x, y), *row)
        for walk in taps.walks():
            for at, mark in enumerate(walk.marks):
                if (mark.floor, mark.building) == storey:
                    x, y = moved(mark.x, mark.y)
                    walk.marks[at] = replace(mark, x=x, y=y)
            taps.store(walk)
        rooms = [
            replace(room, outline=tuple(moved(*corner) for corner in room.outline))
            for room in site.rooms
            if (room.floor, room.building) == storey
        ]
        tie = site.georeference if len(site.plans) == 1 else None  # Else the others rely on it.
        if tie:
            tie = Georeference(
                tie.latitude, tie.longitude, *moved(tie.x, tie.y), tie.rotation, tie.scale / kx
            )
        survey.add_site(Site(rooms=rooms, georeference=tie))
