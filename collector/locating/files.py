"""Locate the scans of a file, or of each file in a folder."""

from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from collector import jit
from collector.files import StrPath, replacing
from collector.formats import Options, open_source, remarks
from collector.formats.folders import holds_fixes
from collector.locating.stream import SINGLY, Method, locate_stream
from collector.locating.writers import write_fixes
from collector.maps.locator import Locator
from collector.outputs import check_output
from collector.scans.table import Scans
from collector.workers import ALONE, Workers
from surveydb.errors import UserError

SMALL_SEARCH, LEAST_POINTS = 200_000, 40
"""The interpreter compares this many readings with points in the time that Numba takes to load.
A reading costs at least as much as a comparison with LEAST_POINTS does."""


@dataclass(frozen=True)
class Job:
    locator: Locator
    format: str = "csv"
    method: Method = SINGLY
    reading: Options = field(default_factory=Options)

    def write(self, chunks: Iterable[Scans], file: BinaryIO, workers: Workers = ALONE) -> None:
        tie = self.reading.georeference or self.locator.algorithm.training.site.georeference
        with closing(self._interpreted_while_few(chunks)) as counted:
            located = locate_stream([self.locator], counted, self.method, workers)
            answers = ((scans, fixes) for scans, (fixes,) in located)
            write_fixes(file, self.format, answers, self.locator.algorithm.points.points, tie)

    def _interpreted_while_few(self, chunks: Iterable[Scans]) -> Generator[Scans, None, None]:
        """Pass chunks on, and spare a few scans the wait for the compiler."""
        room = SMALL_SEARCH // max(len(self.locator.algorithm.points), LEAST_POINTS)
        try:
            for chunk in chunks:
                room -= len(chunk) + len(chunk.ap)
                jit.interpret(room >= 0)
                yield chunk
        finally:
            jit.interpret(False)

    def write_parts(
        self,
        folder: StrPath,
        output: StrPath,
        workers: Workers = ALONE,
    ) -> int:
        """Mirror a folder of inputs, such as partitioned Parquet, and return how many there were.

        Each worker reads and writes its parts itself, so all must see both folders. Parts are
        independent: keep a device's scans in one, if they are to be completed or tracked.
        """
        source, target = Path(folder).resolve(), Path(output).resolve()
        if not source.is_dir():
            raise UserError(f"{folder} is not a folder, so -o must name a file.")
        if target.is_relative_to(source) or source.is_relative_to(target):
            raise UserError(f"{output} and {folder} overlap. Choose another folder for the output.")
        suffix = ".txt" if self.format == "table" else f".{self.format}"
        opened = open_source(source, self.reading)
        names = [path.relative_to(source) for path in opened.parts()]
        outputs = [target / (str(name).removesuffix(suffix) + suffix) for name in names]
        if len(set(outputs)) < len(outputs):
            raise UserError(f"two names in {folder} differ only by {suffix}. Rename one of them.")
        # Nobody named these files, so only earlier results are replaced.
        for path in filter(Path.exists, outputs):
            check_output(path)
            if not holds_fixes(path):
                raise UserError(f"{path} would be lost. Choose another folder for the output.")
        parts = zip((source / name for name in names), outputs, strict=True)
        listener = remarks.current.get() or remarks.Remarks()
        listener.passed_over |= opened.passed_over
        for said in workers.map(_write_part, self, parts):
            listener.files |= said.files
        return len(outputs)


def _write_part(job: Job, part: tuple[Path, Path]) -> remarks.Remarks:
    path, output = part
    output.parent.mkdir(parents=True, exist_ok=True)
    with remarks.gathering_remarks() as said, replacing(output) as file:
        job.write(open_source(path, job.reading).scans(), file)
    return said
