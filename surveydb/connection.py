"""Open a survey file safely, and turn SQLite's failures into advice."""

import os
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

from surveydb.errors import FileError, UserError

APPLICATION_ID = int.from_bytes(b"WLOC")
FORMAT_VERSION = 1
LOCK_TIMEOUT_S = 30.0
CHECKED_BYTES = 32 * 2**20
"""Up to this size a file is checked whole before it is written to; above, as it is used."""

Mode = Literal["read", "write", "create"]

_NOT_OURS = "is not a wifiloc survey file. Choose another name, or use `collector import` on it."
_DAMAGED = "is damaged or cut off. Restore a copy, or try sqlite3's .recover on one."
_UNWRITABLE = "cannot be written. Check the permissions of the file and of its folder."
_ADVICE = {
    sqlite3.SQLITE_NOTADB: _NOT_OURS,
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_BUSY: "is locked by another program. Let that finish or close it, and retry.",
    sqlite3.SQLITE_FULL: "cannot grow: the disk is full. What was saved is safe; free some space.",
    sqlite3.SQLITE_IOERR: "met a disk error. What was saved is safe; check the disk and its space.",
    sqlite3.SQLITE_READONLY: _UNWRITABLE,
    sqlite3.SQLITE_CANTOPEN: "cannot be opened. Check that its folder exists and is writable.",
}


class Connection:
    """One thread's connection to a survey file. Any number may read while one writes."""

    def __init__(self, path: Path, mode: Mode) -> None:
        self.path, self.mode = path, mode
        if mode != "create" and not path.exists():
            raise UserError(
                f"there is no survey {path}. "
                "Make one with `agent scan --point` or `collector import`."
            )
        # Readers of a write-ahead log need to write beside it. With no log and no such right,
        # nobody is writing, and the file can be read as it is.
        frozen = not (os.access(path.parent, os.W_OK) or Path(f"{path}-wal").exists())
        options = "immutable=1" if frozen and mode == "read" else "mode=rwc"
        with self.explained():
            self.db = sqlite3.connect(
                f"{path.absolute().as_uri()}?{options}",
                timeout=LOCK_TIMEOUT_S,
                uri=True,
                isolation_level=None,
                check_same_thread=False,
            )
            try:
                self._prepare()
            except BaseException:
                self.db.close()
                raise

    def _prepare(self) -> None:
        if self.mode != "read" and self.value("PRAGMA page_count") == 0:
            self._create()
        with self.transaction("DEFERRED"):
            if self.value("PRAGMA application_id") != APPLICATION_ID:
                raise FileError(f"{self.path} {_NOT_OURS}")
            if (version := self.value("PRAGMA user_version")) > FORMAT_VERSION:
                raise FileError(
                    f"{self.path} has format {version}, newer than this wifiloc's "
                    f"({FORMAT_VERSION}). Upgrade wifiloc."
                )
        if self.mode == "read":
            self.db.execute("PRAGMA query_only = ON")
            return
        if (
            self.path.stat().st_size <= CHECKED_BYTES
            and self.value("PRAGMA quick_check(1)") != "ok"
        ):
            raise FileError(f"{self.path} {_DAMAGED}")
        self.enable_log()
        self.db.execute("PRAGMA synchronous = FULL")  # A Pi is switched off by pulling its plug.

    def _create(self) -> None:
        schema = Path(__file__).with_name("schema.sql").read_text()
        with self.transaction():
            if not self.value("SELECT 1 FROM sqlite_master"):  # Another process may be first.
                for statement in schema.split(";\n"):
                    self.db.execute(statement)
                self.db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                self.db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    def enable_log(self) -> None:
        """Switch to the write-ahead log. SQLite does not wait for the lock that this takes."""
        deadline = time.monotonic() + LOCK_TIMEOUT_S
        while True:
            try:
                self.db.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def close(self) -> None:
        """Fold the log into the file, so that a copy of that one file is complete."""
        if self.mode != "read":
            with suppress(sqlite3.Error):  # The log keeps whatever cannot be folded in now.
                self.db.execute("PRAGMA busy_timeout = 2000")
                self.db.execute("PRAGMA wal_checkpoint(FULL)")
        self.db.close()

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            if advice := _ADVICE.get(getattr(error, "sqlite_errorcode", 0) & 0xFF):
                raise FileError(f"{self.path} {advice}") from error
            raise

    @contextmanager
    def transaction(self, kind: Literal["IMMEDIATE", "DEFERRED"] = "IMMEDIATE") -> Iterator[None]:
        """Make a block's changes all or nothing. An inner block joins the outer one.

        DEFERRED is for reading: it gives one steady view and holds up no writer.
        """
        with self.explained():
            if self.db.in_transaction:
                yield
                return
            self.db.execute(f"BEGIN {kind}")
            try:
                yield
                self.db.commit()
            finally:
                self.db.rollback()

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """Take back a block's changes if it fails, while the transaction around it goes on."""
        self.rows("SAVEPOINT block")
        try:
            yield
        except BaseException:
            if self.db.in_transaction:  # A failure of the disk may have ended it.
                self.rows("ROLLBACK TO block")
            raise

    def hurry(self) -> None:
        """Stop waiting for the disk. A power cut may then lose the last commits, but no more."""
        self.rows("PRAGMA synchronous = NORMAL")

    def disable_log(self) -> None:
        """Write each page only once, in a new file that is thrown away after any failure."""
        self.rows("PRAGMA journal_mode = MEMORY")

    def note(self, name: str) -> Any:
        """One of the values in the table `notes`, or None."""
        return self.value("SELECT value FROM notes WHERE name = ?", name)

    def set_note(self, name: str, value: object) -> None:
        self.rows("REPLACE INTO notes VALUES (?, ?)", name, value)

    def rows(self, sql: str, *parameters: object) -> list[Any]:
        with self.explained():
            return self.db.execute(sql, parameters).fetchall()

    def value(self, sql: str, *parameters: object) -> Any:
        """The first column of the first row, or None."""
        rows = self.rows(sql, *parameters)
        return rows[0][0] if rows else None

    def insert_columns(self, table: str, columns: Mapping[str, Sequence[object] | None]) -> None:
        """Insert many rows a statement, which is several times quicker than ``executemany``."""
        given = {name: column for name, column in columns.items() if column is not None}
        width, length = len(given), len(next(iter(given.values())))
        flat: list[object] = [None] * (width * length)
        for offset, column in enumerate(given.values()):
            flat[offset::width] = column
        row = f"({','.join('?' * width)})"
        start = 0
        for size in (256, 16, 1):
            sql = f"INSERT INTO {table} ({','.join(given)}) VALUES {','.join([row] * size)}"
            step = size * width
            starts = range(start, len(flat) - step + 1, step)
            self.db.executemany(sql, (flat[at : at + step] for at in starts))
            start += step * len(starts)
