"""Tell whether a server's survey still holds what it once confirmed, or was restored since."""

from surveydb.connection import Connection
from surveydb.delivery import Mark
from surveydb.records import new_id


def begin_run(file: Connection) -> str:
    """Record that a server starts, and return the id of its run."""
    sql = "INSERT INTO runs (uid, began) SELECT ?, number FROM commits RETURNING uid"
    return str(file.value(sql, new_id()))


def current_mark(file: Connection, run: str) -> Mark:
    return Mark(run, file.value("SELECT number FROM commits"))


def reaches(file: Connection, mark: Mark) -> bool:
    """Whether the file has that run, and no later one began before that commit."""
    sql = """SELECT NOT EXISTS (SELECT 1 FROM runs AS later WHERE id > runs.id AND began < ?)
        FROM runs WHERE uid = ?"""
    return bool(file.value(sql, mark.commit, mark.run))
