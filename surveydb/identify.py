"""Tell SQLite databases from other files, without disturbing them."""

import sqlite3
from contextlib import closing
from os import PathLike
from pathlib import Path

DAMAGED = -1


def application_id(path: str | PathLike[str]) -> int | None:
    """The mark of an SQLite database, or DAMAGED; None for any other file.

    Ask this before opening a file that may be a survey. Only SQLite can look into one safely:
    closing it any other way drops the locks that this process holds on it.
    """
    file = Path(path).absolute()
    if not (file.is_file() and file.stat().st_size > 1):
        return None
    try:
        with closing(sqlite3.connect(f"{file.as_uri()}?immutable=1", uri=True)) as db:
            return int(db.execute("PRAGMA application_id").fetchone()[0])
    except sqlite3.Error as error:
        return DAMAGED if error.sqlite_errorcode == sqlite3.SQLITE_CORRUPT else None


def is_database(path: str | PathLike[str]) -> bool:
    return application_id(path) is not None
