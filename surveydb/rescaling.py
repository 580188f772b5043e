"""Give a plan another scale or origin, and take along what is drawn on it."""

from msgspec.structs import replace

from surveydb.errors import UserError
from surveydb.layout import STOREY
from surveydb.records import MAX_METRES
from surveydb.site import Georeference, Plan, Site
from surveydb.survey import Survey
from surveydb.taps.labelling import Taps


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
        keys = {"points": "id", "ap_positions": "bssid", "waypoints": "visit, monotonic"}
        for table, key in keys.items():
            sql = f"SELECT x, y, {key} FROM {table} WHERE x NOT NULL AND {STOREY}"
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
