"""Public sets shipped as files without headers that line up by row: levels, positions, times."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import zip_longest
from pathlib import Path
from typing import TextIO

from msgspec.structs import replace

from collector.formats.files import InputFile
from collector.formats.options import Options
from collector.formats.tables.delimited import Delimited
from surveydb.errors import UserError
from surveydb.tables.header import Header

TAMPERE_FLOOR_M = 3.7

_COLUMNS = {
    "crd": ["x", "y", "floor"],  # The UJI library.
    "tms": ["time"],
    "ids": ["scan"],
    "coordinates": ["x", "y", "z"],  # Tampere.
    "date": ["time"],
    "device": ["device"],
}
"""What a file holds, by the word that its name has in place of "rss"."""


def siblings(path: Path, word: str, others: list[str]) -> dict[str, Path]:
    """The files beside `path` whose names have one of `others` in place of `word`."""
    before, found, after = path.name.rpartition(word)
    paths = {other: path.with_name(before + other + after) for other in others if found}
    return {other: path for other, path in paths.items() if path.is_file()}


def rows_together(files: list[InputFile]) -> Iterator[tuple[str, ...]]:
    """The nth line of each file. Blank lines at the end do not count."""
    for number, row in enumerate(zip_longest(*(file.lines() for file in files)), 1):
        lines = tuple(line[1].strip() if line else "" for line in row)
        if any(lines) and None in row:
            raise UserError(
                f"{files[row.index(None)].path.name} ends at line {number - 1}, but the files "
                "beside it go on. They must line up; copy them again."
            )
        if any(lines):
            yield lines


class AlignedFiles(Delimited):
    """A file of levels and those beside it, read as one wide table."""

    name = "files that line up by row"

    def __init__(self, file: InputFile, options: Options) -> None:
        self._beside = siblings(file.path, "rss", list(_COLUMNS))
        if "coordinates" in self._beside and not options.floor_height:
            options = replace(options, floor_height=TAMPERE_FLOOR_M)
        super().__init__(file, options)
        if "coordinates" in self._beside:
            self.note(f"floors are z divided by {options.floor_height:g} m (--floor-height)")

    @classmethod
    def recognises(cls, file: InputFile) -> bool:
        levels = re.fullmatch(r"[-\d., ]+", file.head.partition("\n")[0])
        return bool(levels and siblings(file.path, "rss", ["crd", "coordinates"]))

    def companions(self) -> list[Path]:
        return list(self._beside.values())

    def find_header(self) -> Header:
        first = next(rows_together([self.file]))[0]
        names = [f"AP{number:03}" for number in range(1, first.count(",") + 2)]
        names += [name for word in self._beside for name in _COLUMNS[word]]
        return Header.of(names, ignored=self.options.ignore)

    @contextmanager
    def text(self) -> Iterator[TextIO]:
        others = [InputFile(path, self.file.encoding) for path in self._beside.values()]
        with tempfile.TemporaryFile("w+", encoding="utf-8") as joined:
            joined.writelines(",".join(row) + "\n" for row in rows_together([self.file, *others]))
            joined.seek(0)
            yield joined
