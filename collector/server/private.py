"""Files of secrets: other users cannot read them, and one process at a time changes them."""

import stat
from contextlib import suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock

from collector.files import replacing
from surveydb.private import PRIVATE

LOCK_TIMEOUT_S = 30


def locked(path: Path) -> BaseFileLock:
    """Hold this from reading the file to writing it. It makes the folder if need be."""
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    return FileLock(f"{path.resolve()}.lock", LOCK_TIMEOUT_S, mode=PRIVATE)


def protect(path: Path) -> None:
    """If a copy has left the file open to everyone, make it private again."""
    with suppress(OSError):
        if path.stat().st_mode & stat.S_IRWXO:
            path.chmod(PRIVATE)


def write(path: Path, secret: bytes) -> None:
    with replacing(path) as file:
        file.write(secret)
