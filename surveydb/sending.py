"""What a survey file remembers of the servers that it is uploaded to."""

import msgspec
from msgspec import Struct

from surveydb.batch import Batch
from surveydb.delivery import MAX_WAYPOINTS, Mark, VisitEdit
from surveydb.places import HIDDEN
from surveydb.records import Point
from surveydb.survey import Survey


class Cursor(Struct):
    """The keys of the last scan and the last edit that a server has confirmed."""

    scan: int = 0
    edit: int = 0
    held: int | None = None
    """The server refused the labels of some scans after this one."""
    imports: int = 0
    """The number of the commit that finished the last import that `scan` allows for."""
    mark: Mark | None = None


def load_cursor(survey: Survey, server: str) -> Cursor:
    sql = 'SELECT scan, edit, held, imports, run, "commit" FROM uploads WHERE destination = ?'
    for scan, edit, held, imports, run, commit in survey.file.rows(sql, server):
        return Cursor(scan, edit, held, imports, run and Mark(run, commit))
    return Cursor()


def save_cursor(survey: Survey, server: str, cursor: Cursor) -> None:
    """While labels are held back, so are the edits: those go again in the next run."""
    edit = cursor.edit if cursor.held is None else load_cursor(survey, server).edit
    mark = (cursor.mark.run, cursor.mark.commit) if cursor.mark else (None, None)
    row = server, cursor.scan, edit, cursor.held, cursor.imports, *mark
    with survey.file.hurried(), survey.file.transaction():  # A lost cursor only repeats a batch.
        survey.file.rows("REPLACE INTO uploads VALUES (?, ?, ?, ?, ?, ?, ?)", *row)


def read_on(survey: Survey, cursor: Cursor, limit: int) -> tuple[Batch, int]:
    """The next scans, and the key to go on from. The cursor may have passed an import's scans
    while they were hidden, so it goes back to the start of each import that has finished since."""
    sql = "SELECT min(after), max(finished) FROM imports WHERE finished > ?"
    with survey.file.transaction("DEFERRED"):
        after, finished = survey.file.rows(sql, cursor.imports)[0]
        if finished:
            cursor.scan, cursor.imports = min(cursor.scan, after), finished
        return survey.read(cursor.scan, limit)


def key_before(survey: Survey, visit: str) -> int | None:
    """The key from which to send a visit's scans again, unless it is dropped."""
    sql = """SELECT min(scans.id) - 1 FROM scans JOIN visits ON visits.id = visit
        WHERE visits.uid = ? AND NOT dropped"""
    key: int | None = survey.file.value(sql, visit)
    return key


def edits_after(survey: Survey, after: int, limit: int) -> tuple[list[VisitEdit], int]:
    """The visits that changed after an edit, and the key to go on from."""
    rows = survey.file.rows(
        f"""SELECT edits.id, visit, uid, device, visits.dropped, stated,
            name, x, y, floor, building, zone
        FROM edits JOIN visits ON visits.id = visit LEFT JOIN points ON points.id = point
        WHERE edits.id > ? AND NOT visits.dropped & {HIDDEN} ORDER BY edits.id LIMIT ?""",
        after,
        limit,
    )
    edits = []
    for _, key, uid, device, dropped, stated, *point in rows:
        edits.append(edit := VisitEdit(uid, bool(dropped), device=device))
        if stated:
            edit.point, edit.stated = Point(*point), Point(*msgspec.json.decode(stated))
        else:
            edit.waypoints = survey.places.waypoints(key)[-MAX_WAYPOINTS:]
    return edits, rows[-1][0] if rows else after
