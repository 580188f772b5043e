"""Public sets shipped as files without headers that line up by row: levels, positions, times."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import zip_longest
from pathlib import Path
from typing import TextIO

import numpy as np
from msgspec.structs import replace

from collector.arrays import Floats
from collector.formats.base import Reader
from collector.formats.files import InputFile
from collector.formats.options import Options
from collector.formats.tables.delimited import Delimited
from surveydb.errors import UserError
from surveydb.tables.header import Header

TAMPERE_FLOOR_M = 3.7

_COLUMNS: dict[str, list[str]] = {
    "crd": [],  # The UJI library, and the collection of Torres-Sospedra: see `coordinate_names`.
    "tms": ["time"],
    "ids": ["scan"],
    "coordinates": ["x", "y", "z"],  # Tampere.
    "date": ["time"],
    "device": ["device"],
}
"""What a file holds, by the word that its name has in place of "rss"."""
_NUMBERS = re.compile(r"(?i)(?:[-+\d.,;\t e]|nan)+")


def numbered_aps(count: int) -> list[str]:
    return [f"AP{number:03}" for number in range(1, count + 1)]


def coordinate_names(count: int) -> list[str]:
    """The columns of a matrix of positions, which research sets tell only by their number."""
    names = ["x", "y", "floor"] if count == 3 else ["x", "y", "z", "floor", "building"]
    return (names + [""] * count)[:count]


def whole_floors(floors: Floats, reader: Reader) -> Floats:
    """Some sets put a landing on floor 0.5."""
    if (floors % 1 > 0).any():
        reader.note("a floor such as 0.5 counts as the one below it")
    return np.floor(floors)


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
        levels = _NUMBERS.fullmatch(file.head.partition("\n")[0])
        return bool(levels and siblings(file.path, "rss", ["crd", "coordinates"]))

    def companions(self) -> list[Path]:
        return list(self._beside.values())

    def find_header(self) -> Header:
        first, *others = next(self._rows())
        names = numbered_aps(first.count(",") + 1)
        for word, line in zip(self._beside, others, strict=True):
            names += _COLUMNS[word] or coordinate_names(line.count(",") + 1)
        return Header.of(names, self.options.columns, self.options.ignore)

    def _rows(self) -> Iterator[list[str]]:
        """Each file's line, with commas between its numbers."""
        others = [InputFile(path, self.file.encoding) for path in self._beside.values()]
        for lines in rows_together([self.file, *others]):
            row = dict(zip(["rss", *self._beside], lines, strict=True))
            for word in row.keys() & {"rss", "crd", "coordinates"}:
                if ";" in row[word] or "," not in row[word]:
                    row[word] = re.sub(r" *[;\t] *| +", ",", row[word].replace(",", "."))
            if len(place := row.get("crd", "").split(",")) > 3 and not place[3].isdecimal():
                with suppress(ValueError):
                    place[3] = f"{whole_floors(np.array([float(place[3])]), self)[0]:g}"
                row["crd"] = ",".join(place)
            yield list(row.values())

    @contextmanager
    def text(self) -> Iterator[TextIO]:
        with tempfile.TemporaryFile("w+", encoding="utf-8") as joined:
            joined.writelines(",".join(row) + "\n" for row in self._rows())
            joined.seek(0)
            yield joined
