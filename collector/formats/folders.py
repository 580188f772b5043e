"""Which files of a folder are worth opening, and in what order."""

import re
from pathlib import Path

from surveydb.identify import is_database

_HIDDEN = re.compile(r"\.|~\$|__")
"""How the names of hidden files, of Office's lock files and of tools' own folders begin."""
_SIDE_FILE = re.compile(r"(-wal|-shm|-journal|_metadata)$|^_(SUCCESS|started_|committed_)")
"""What SQLite and Spark keep beside their data."""
_PROSE = re.compile(r"^(readme|licen[cs]e)(\.txt)?$|\.(md|rst|html|py|m|ipynb)$", re.IGNORECASE)
"""Downloads come with these, and a sentence that lists the columns looks like a header."""

_GLANCE = 2**16
"""The bytes at each end of a file in which its columns' names are looked for."""

WHEREAMI_QUERY = "current.loc.txt"


def visible_files(folder: Path) -> list[Path]:
    """The files in a folder and below it, with part.2 before part.10."""
    files = (
        file
        for file in folder.rglob("*")
        if file.is_file()
        and not _SIDE_FILE.search(file.name)
        and not any(map(_HIDDEN.match, file.relative_to(folder).parts))
    )
    return sorted(files, key=lambda file: re.sub(r"\b\d{1,9}\b", _padded, str(file)))


def _padded(number: re.Match[str]) -> str:
    return number[0].zfill(9)


def reason_to_pass_over(file: Path) -> str | None:
    """Why a file is not read with its folder, though it might look like scans."""
    if file.name == WHEREAMI_QUERY:
        return "it is whereami's last query, not a place."
    if _PROSE.search(file.name):
        return "it is documentation or code. Name it to read it."
    if file.stat().st_size and not is_database(file) and holds_fixes(file):
        return "it holds fixes, not scans."
    return None


def holds_fixes(path: Path) -> bool:
    """Whether a file is one that `locate` wrote, in any format."""
    if path.stat().st_size == 0:
        return True
    with path.open("rb") as file:
        ends = file.read(_GLANCE)
        file.seek(max(path.stat().st_size - _GLANCE, 0))
        ends += file.read()
    return all(column in ends for column in (b"probability", b"radius", b"status"))
