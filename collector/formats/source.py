"""Files and folders of any format as one stream of scans."""

import shutil
import tempfile
import uuid
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from os import PathLike
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from collector.files import StrPath
from collector.formats.base import CHUNK_SCANS, NotASurveyError, Reader
from collector.formats.files import InputFile
from collector.formats.find3 import Find3Dump
from collector.formats.jsonlines import JsonLines, StandardInput
from collector.formats.options import Options
from collector.formats.surveyfile import SurveyFile
from collector.formats.tables.delimited import Delimited
from collector.formats.traces import Trace
from collector.scans.table import Scans
from surveydb.errors import UserError
from surveydb.records import Point, Scan, Waypoint
from surveydb.site import Plan, Site

FORMATS: list[type[Reader]] = [SurveyFile, Find3Dump, JsonLines, Trace, Delimited]
"""The first that recognises a file reads it."""


def open_source(path: StrPath | Iterable[StrPath], options: Options | None = None) -> "Source":
    """Open a file, a folder or several of them, or "-" for JSON lines on standard input."""
    return Source([path] if isinstance(path, str | PathLike) else path, options or Options())


class Source:
    """`passed_over` gives the files in folders that hold no survey, each with the reason."""

    def __init__(self, paths: Iterable[StrPath], options: Options) -> None:
        self.options = copy(options)  # The readers settle the georeference in it.
        self.readers: list[Reader] = []
        self.passed_over: dict[Path, str] = {}
        self._names: dict[Path, str] = {Path("-"): "standard input"}
        self._copies: tempfile.TemporaryDirectory[str] | None = None
        named = [Path(path) for path in paths]
        for path in named:
            self._add(path)
        for reader in self.readers:
            for companion in reader.companions():
                self.passed_over.pop(companion, None)
        for path in named:
            if path in self.passed_over:
                raise UserError(f"{self.name_of(path)}: {self.passed_over[path]}")

    def _add(self, path: Path) -> None:
        if str(path) == "-":
            self.readers.append(StandardInput(InputFile(path), self.options))
        elif path.is_dir():
            before = len(self.readers)
            files = [file for file in sorted(path.rglob("*")) if _is_visible(file, path)]
            for file in files:
                self._add_file(file)
            if len(self.readers) == before:
                self.passed_over[path] = (
                    f"none of its {len(files):,} files holds scans. Name one to see why."
                )
        elif not path.exists():
            raise UserError(f"there is no file {path}. Check the name.")
        else:
            self._add_file(path if path.is_file() else self._copy_of(path))

    def _copy_of(self, pipe: Path) -> Path:
        """Formats are read more than once, which a pipe does not allow."""
        self._copies = self._copies or tempfile.TemporaryDirectory(prefix="wifiloc-")
        path = Path(self._copies.name, str(len(self._names)))
        self._names[path] = str(pipe)
        with pipe.open("rb") as source, path.open("wb") as target:
            shutil.copyfileobj(source, target)
        return path

    def _add_file(self, path: Path) -> None:
        file = InputFile(path, self.options.encoding)
        try:
            with self.naming(path):
                if not file.head:
                    raise NotASurveyError("it is empty. Export or copy it again.")
                kind = next(kind for kind in FORMATS if kind.recognises(file))
                self.readers.append(kind(file, self.options))
        except NotASurveyError as reason:
            if path in self._names:
                raise UserError(f"{self.name_of(path)}: {reason}") from None
            self.passed_over[path] = str(reason)

    def name_of(self, path: Path) -> str:
        return self._names.get(path, str(path))

    @contextmanager
    def naming(self, path: Path) -> Iterator[None]:
        """Say which file a failure is about."""
        try:
            yield
        except UserError as error:
            if str(error).startswith(f"{path} "):
                raise
            raise UserError(f"{self.name_of(path)}: {error}") from None

    def scans(self) -> Iterator[Scans]:
        """The scans as recorded. Each one with a place has a visit."""
        for reader in self.readers:
            yield from self.scans_of(reader)

    def scans_of(self, reader: Reader) -> Iterator[Scans]:
        visits = _Visits()
        with self.naming(reader.file.path):
            for chunk in reader.scans():
                self._fill_in(chunk.heads)
                if not reader.has_ids:
                    visits.assign(chunk.heads)
                if len(chunk) > CHUNK_SCANS:
                    parts = np.array_split(np.arange(len(chunk)), len(chunk) // CHUNK_SCANS + 1)
                    yield from map(chunk.take, parts)
                elif len(chunk):
                    yield chunk

    def _fill_in(self, heads: list[Scan]) -> None:
        options = self.options
        if (options.floor, options.building, options.device) == (None, None, None):
            return
        for head in heads:
            head.device = head.device or options.device
            head.point = head.point and replace(head.point, **self._level(head.point))
            head.waypoints = tuple(replace(w, **self._level(w)) for w in head.waypoints)

    def _level(self, place: Point | Waypoint | Plan) -> dict[str, object]:
        floor = self.options.floor if place.floor is None else place.floor
        return {"floor": floor, "building": place.building or self.options.building}

    def site(self) -> Site:
        """The plans, rooms, AP positions and georeference of all the files."""
        sites = [self.site_of(reader) for reader in self.readers]
        plans = {(plan.floor, plan.building): plan for site in sites for plan in site.plans}
        return Site(
            list(plans.values()),
            list(dict.fromkeys(room for site in sites for room in site.rooms)),
            {ap: point for site in sites for ap, point in site.ap_positions.items()},
            next(filter(None, (site.georeference for site in sites)), self.options.georeference),
        )

    def site_of(self, reader: Reader) -> Site:
        with self.naming(reader.file.path):
            site = reader.site()
        self.options.georeference = self.options.georeference or site.georeference
        return replace(site, plans=[replace(plan, **self._level(plan)) for plan in site.plans])


def _is_visible(file: Path, folder: Path) -> bool:
    """Hidden files, lock files and the side files of SQLite and Spark are nobody's survey."""
    hidden = any(part.startswith((".", "~$", "__")) for part in file.relative_to(folder).parts)
    return file.is_file() and not hidden and not file.name.endswith(("-wal", "-shm", "_metadata"))


class _Visits:
    """Makes a visit of each device's consecutive scans at one point, unless they name theirs."""

    def __init__(self) -> None:
        self._prefix, self._count = uuid.uuid4().hex[:24], 0
        self._current: dict[str | None, tuple[Hashable, str]] = {}

    def assign(self, heads: list[Scan]) -> None:
        for head in heads:
            if head.point is None or head.waypoints or (head.id and head.visit):
                self._current.pop(head.device, None)
                continue
            stay, visit = self._current.get(head.device, (None, ""))
            if stay != (head.point, head.visit):
                self._count += 1
                visit = head.id or f"{self._prefix}{self._count:08x}"
                self._current[head.device] = (head.point, head.visit), visit
            head.visit = visit
