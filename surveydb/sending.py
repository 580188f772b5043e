"""What a survey file remembers of the servers that it is uploaded to."""

from msgspec import Struct

from surveydb.delivery import MAX_WAYPOINTS, VisitEdit
from surveydb.records import Point
from surveydb.survey import Survey


class Cursor(Struct):
    """The keys of the last scan and the last edit that a server has confirmed."""

    scan: int = 0
    edit: int = 0
    held: int | None = None
    """The server refused the labels of some scans after this one."""


def load_cursor(survey: Survey, server: str) -> Cursor:
    rows = survey.file.rows("SELECT scan, edit, held FROM uploads WHERE destination = ?", server)
    return Cursor(*rows[0]) if rows else Cursor()


def save_cursor(survey: Survey, server: str, cursor: Cursor) -> None:
    """While labels are held back, so are the edits: those go again in the next run."""
    edit = cursor.edit if cursor.held is None else load_cursor(survey, server).edit
    sql = "REPLACE INTO uploads VALUES (?, ?, ?, ?)"
    survey.file.rows(sql, server, cursor.scan, edit, cursor.held)


def key_before(survey: Survey, visit: str) -> int | None:
    """The key from which to send a visit's scans again, unless it is dropped."""
    sql = """SELECT min(scans.id) - 1 FROM scans JOIN visits ON visits.id = visit
        WHERE visits.uid = ? AND NOT dropped"""
    key: int | None = survey.file.value(sql, visit)
    return key


def edits_after(survey: Survey, after: int, limit: int) -> tuple[list[VisitEdit], int]:
    """The visits that changed after an edit, and the key to go on from."""
    rows = survey.file.rows(
        """SELECT edits.id, uid, visits.dropped, point, name, x, y, floor, building, zone
        FROM edits JOIN visits ON visits.id = visit LEFT JOIN points ON points.id = point
        WHERE edits.id > ? ORDER BY edits.id LIMIT ?""",
        after,
        limit,
    )
    edits = [
        VisitEdit(uid, bool(dropped), Point(*point))
        if point_key
        else VisitEdit(uid, bool(dropped), None, survey.places.waypoints(uid)[-MAX_WAYPOINTS:])
        for _, uid, dropped, point_key, *point in rows
    ]
    return edits, rows[-1][0] if rows else after
