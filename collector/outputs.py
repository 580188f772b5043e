"""Refuse, before the work is done, an output that would destroy something."""

import gzip
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

from collector.files import StrPath, check_replaceable
from collector.formats import open_source
from collector.formats.folders import holds_fixes
from collector.maps.mapfile import is_map
from surveydb.errors import UserError

_LEVEL_OR_BSSID = re.compile(rb"(?<![\w-])-\d\d\b|(?:[0-9a-fA-F]{2}[:-]){5}")
_DRAWINGS = b"<", b"%PDF", b"\x89PNG", b"\xff\xd8"
"""How reports and figures begin."""
_EXPORTS = b"x,y,floor,building,device,time,", b"scan,visit,device,", b'{"readings":[', b"PAR1"
"""How exports of scans begin."""


def check_output(
    output: StrPath, *inputs: StrPath | None, kind: Literal["map", "scans", "other"] = "other"
) -> None:
    """An output never replaces an input, a survey or a read-only file. It replaces a map, or an
    export of scans, only if it is of that `kind` itself, and other scans never. An input may be a
    folder, or "-"."""
    path = Path(output)
    if path.is_file() and any(os.path.samestat(path.stat(), each) for each in _read_files(inputs)):
        raise UserError(f"{path} is also an input, and would be lost. Choose another output name.")
    check_replaceable(path)
    if not path.is_file():
        return
    if is_map(path):
        if kind != "map":
            raise UserError(f"{path} is a map, and would be lost. Choose another output name.")
    elif not ((kind == "scans" and _is_export(path)) or holds_fixes(path)) and _holds_scans(path):
        raise UserError(f"{path} holds scans, which would be lost. Choose another output name.")


def _is_export(path: Path) -> bool:
    with (
        suppress(OSError, EOFError),
        (gzip.open if path.suffix == ".gz" else open)(path, "rb") as f,
    ):
        return bool(f.read(64).startswith(_EXPORTS))
    return False


def _holds_scans(path: Path) -> bool:
    try:
        return any(len(chunk.ap) for chunk in open_source(path).scans())
    except UserError:  # It may only need an option to be read.
        with path.open("rb") as file:
            start = file.read(2**16)
        return not start.startswith(_DRAWINGS) and len(_LEVEL_OR_BSSID.findall(start)) >= 3


def _read_files(inputs: tuple[StrPath | None, ...]) -> Iterator[os.stat_result]:
    """Each file that reading these inputs opens: those in a folder, and companions too."""
    for path in map(Path, filter(None, inputs)):
        files = [path]
        if str(path) == "-":
            with suppress(OSError, ValueError):  # It may be no file at all.
                yield os.fstat(sys.stdin.fileno())
        elif path.is_dir() or (path.is_file() and not is_map(path)):  # Looking would drain a pipe.
            try:
                files += open_source(path).files()
            except UserError:  # It needs options to be read, so any file in it may count.
                files += path.rglob("*")
        yield from (file.stat() for file in files if file.is_file())
