"""Research sets saved by MATLAB or Octave: a matrix of levels, and one of positions beside it."""

import re
from collections.abc import Iterator

import numpy as np

from collector.arrays import Array
from collector.formats.aligned import coordinate_names, numbered_aps, whole_floors
from collector.formats.base import NotASurveyError
from collector.formats.files import InputFile
from collector.formats.matfile import read_matrices
from collector.formats.tables.blocks import BLOCK_CELLS, Block, Reject, Sparse
from collector.formats.tables.levels import USUAL_DBM
from collector.formats.tables.table import Table
from surveydb.errors import UserError
from surveydb.records import WEAKEST_DBM
from surveydb.tables.header import Header

_POSITIONS = re.compile(r"(?i)label|crd|coord|pos|loc|xy")
_TEST = re.compile(r"(?i)te?st|valid")


class Matlab(Table):
    name = "MATLAB file"

    @classmethod
    def recognises(cls, file: InputFile) -> bool:
        return file.magic.startswith(b"MATLAB ") and file.magic[126:128] in (b"IM", b"MI")

    def takes(self) -> set[str]:
        return super().takes() | {"sheet"}

    def find_header(self) -> Header:
        matrices = read_matrices(self.file)
        sets = [
            name for name, m in matrices.items() if _are_levels(m) and not _POSITIONS.search(name)
        ]
        if not sets:
            raise NotASurveyError("it is a MATLAB file, but no matrix in it holds levels in dBm.")
        name = self._choose(sets)
        self._levels = matrices[name]
        beside = [
            matrix
            for other, matrix in matrices.items()
            if _POSITIONS.search(other)
            and bool(_TEST.search(other)) == bool(_TEST.search(name))
            and len(matrix) == len(self._levels)
            and 2 <= matrix.shape[1] <= 8
        ]
        if len(beside) > 1:
            raise UserError(f"several matrices could hold the positions of {name}. Save only one.")
        self._places = beside[0].astype(float) if beside else np.zeros((len(self._levels), 0))
        places = coordinate_names(self._places.shape[1])
        if "floor" in places:
            floors = self._places[:, places.index("floor")]
            floors[:] = whole_floors(floors, self)
        names = numbered_aps(self._levels.shape[1]) + places
        header = Header.of(names, self.options.columns, self.options.ignore)
        header.row_word = "row"
        return header

    def _choose(self, sets: list[str]) -> str:
        """The one that --sheet names, or else the one that is no test set."""
        wanted = (self.options.sheet or "").lower()
        chosen = [n for n in sets if wanted in n.lower() or (wanted == "test" and _TEST.search(n))]
        chosen = [name for name in chosen if not _TEST.search(name)] or chosen
        if len(chosen) != 1:
            raise UserError(f"choose its matrix of levels: --sheet {' or --sheet '.join(sets)}.")
        if not wanted and (others := [name for name in sets if name not in chosen]):
            self.note(f"{chosen[0]} is read; for the test set, give --sheet {others[0]}")
        return chosen[0]

    def blocks(self, reject: Reject) -> Iterator[Block]:
        step = BLOCK_CELLS // self._levels.shape[1] + 1
        for start in range(0, len(self._levels), step):
            levels, places = self._levels[start : start + step], self._places[start : start + step]
            numbers = np.hstack([np.where(levels == 100, np.nan, levels), places])
            row, column = np.nonzero(~np.isnan(numbers))
            values, codes = np.unique(numbers[row, column], return_inverse=True)
            texts = np.array([repr(value).removesuffix(".0") for value in values.tolist()], object)
            yield Sparse(np.arange(len(levels)) + start + 1, row, column, texts[codes])


def _are_levels(matrix: Array) -> bool:
    numbers = matrix[:100][~np.isin(matrix[:100], (0, 100)) & ~np.isnan(matrix[:100])]
    usual = (numbers >= WEAKEST_DBM) & (numbers <= USUAL_DBM)
    return matrix.shape[1] > 1 and bool(usual.sum() > (numbers > 0).sum())
