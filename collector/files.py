"""Write results without risk to what is already on disk."""

import os
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from os import PathLike
from pathlib import Path
from typing import BinaryIO

from surveydb.errors import UserError

StrPath = str | PathLike[str]

DAMAGED = -1


def application_id(path: StrPath) -> int | None:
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


def is_database(path: StrPath) -> bool:
    return application_id(path) is not None


def check_output(output: StrPath, *inputs: StrPath | None) -> None:
    """Refuse, before the work is done, an output that would destroy an input or a survey."""
    path = Path(output)
    if not path.parent.is_dir():
        raise UserError(f"there is no folder {path.parent} for {path.name}. Create it first.")
    if path.is_dir():
        raise UserError(f"{path} is a folder. Name a file for the output.")
    if not path.is_file():
        return
    if any(other and Path(other).exists() and path.samefile(other) for other in inputs):
        raise UserError(f"{path} is also an input, and would be lost. Choose another output name.")
    if is_database(path):
        raise UserError(f"{path} is a database, and would be lost. Choose another output name.")


@contextmanager
def replacing(output: StrPath) -> Iterator[BinaryIO]:
    """Write a file that takes the place of `output` only once it is whole and on disk."""
    if Path(output).exists() and not Path(output).is_file():  # A device or a pipe.
        with Path(output).open("wb") as file:
            yield file
        return
    path = Path(output).resolve()
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.part")
    try:
        with scratch.open("xb") as file:
            if path.exists():
                scratch.chmod(path.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(path)
    except OSError as error:
        if error.filename not in (None, str(scratch)):
            raise
        raise UserError(
            f"cannot write {output}: {error.strerror}. Nothing was changed; "
            "check the folder's permissions and free space."
        ) from error
    finally:
        if scratch.exists():
            scratch.unlink()
