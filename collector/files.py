"""Write results without risk to what is already on disk."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import BinaryIO

from surveydb.errors import UserError
from surveydb.identify import is_database

StrPath = str | PathLike[str]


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
