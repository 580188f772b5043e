"""Add files to a survey: all of them, or nothing."""

import math
import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from collector.files import StrPath
from collector.formats.base import Reader
from collector.formats.identity import identified
from collector.formats.options import Options
from collector.formats.source import Source, open_source
from collector.progress import Progress, quietly
from surveydb.errors import UserError
from surveydb.site import Georeference, Site
from surveydb.survey import Survey
from surveydb.text import counted

SAME_FRAME_M = 10.0
"""Two georeferences of one site, each made by hand, agree to within this."""


@dataclass
class Taken:
    """What came from one file."""

    file: str
    format: str = ""
    scans: int = 0
    new: int = 0
    placed: int = 0
    readings: int = 0
    ap_positions: int = 0
    plans: int = 0
    skipped: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


@dataclass
class Imported:
    files: list[Taken]
    passed_over: dict[Path, str]
    """The files in folders that hold no survey, each with the reason."""

    @property
    def new(self) -> int:
        return sum(taken.new for taken in self.files)


class _DryRunError(Exception):
    """Undoes the transaction."""


def import_files(
    paths: StrPath | Iterable[StrPath],
    db: StrPath,
    options: Options | None = None,
    *,
    dry_run: bool = False,
    progress: Progress = quietly,
) -> Imported:
    """Add files and folders to the survey `db`, which is made if need be."""
    source, target = open_source(paths, options), Path(db)
    result = Imported([], source.passed_over)
    readers = [r for r in source.readers if not _is_same(r.file.path, target)]
    readers.sort(key=lambda reader: reader.in_degrees)  # The others may settle the frame.
    if not readers:
        raise UserError(f"{db} cannot be imported into itself. Give another --db.")
    with suppress(_DryRunError), _opened(target) as survey, survey.file.transaction():
        if source.options.georeference:
            survey.add_site(Site(georeference=source.options.georeference))
        source.options.georeference = survey.site().georeference
        site = Site()
        for done, reader in enumerate(readers):
            taken = Taken(source.name_of(reader))
            site = _add_site(survey, source, reader, taken, site)
            for chunk in identified(source.scans_of(reader)):
                progress(f"{taken.file}: {taken.scans:,} scans", done / len(readers))
                taken.new += sum(survey.add(chunk.batch()))
                taken.scans += len(chunk)
                taken.placed += sum(head.point is not None for head in chunk.heads)
                taken.readings += len(chunk.ap)
            taken.format, taken.notes = reader.name, list(reader.notes)
            taken.skipped = +reader.skipped
            result.files.append(taken)
        _check_something_came(result.files)
        if dry_run:
            raise _DryRunError
    return result


def _is_same(path: Path, target: Path) -> bool:
    return path.exists() and target.exists() and path.samefile(target)


@contextmanager
def _opened(path: Path) -> Iterator[Survey]:
    """A new survey gets its name only once it is whole."""
    if path.exists():
        with Survey(path, "create") as survey:
            yield survey
        return
    if not os.access(path.parent, os.W_OK):
        raise UserError(f"{path} cannot be made. Check that its folder exists and is writable.")
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.part")
    try:
        with Survey(scratch, "create") as survey:
            survey.file.path = path  # For its messages.
            survey.file.disable_log()
            yield survey
            survey.file.enable_log()
        if path.exists():  # Another program made it meanwhile.
            import_files(scratch, path)
        else:
            for ending in ("-wal", "-shm"):  # The log of a deleted survey would damage this one.
                Path(f"{path}{ending}").unlink(missing_ok=True)
            scratch.rename(path)
    finally:
        scratch.unlink(missing_ok=True)


def _add_site(survey: Survey, source: Source, reader: Reader, taken: Taken, stored: Site) -> Site:
    ours = source.options.georeference
    site = source.site_of(reader)
    if ours and site.georeference and _disagreement(ours, site.georeference) > SAME_FRAME_M:
        raise UserError(
            f"{taken.file} ties its x and y to another place on Earth than the survey does, "
            "so their positions do not fit together. Import it into a survey of its own."
        )
    if reader.in_degrees and not ours and survey.places.has_metres():
        raise UserError(
            f"{taken.file} has latitudes and longitudes, but the survey has metres and no place "
            "on Earth. Give --origin LAT,LON, which is where its point 0,0 lies."
        )
    if site != stored:  # Each trace of a floor has the same plan.
        survey.add_site(replace(site, georeference=None) if ours else site)
    taken.ap_positions, taken.plans = len(site.ap_positions), len(site.plans)
    return site


def _disagreement(a: Georeference, b: Georeference) -> float:
    """Metres between where the two put the same spots."""
    spots = [(b.x, b.y), (b.x + 50, b.y)]
    return max(math.dist(spot, a.to_site(*b.to_geographic(*spot))) for spot in spots)


def _check_something_came(files: list[Taken]) -> None:
    if not any(taken.readings or taken.ap_positions or taken.plans for taken in files):
        skipped = [f"{n:,} {what}" for taken in files for what, n in taken.skipped.items()]
        notes = [note for taken in files for note in taken.notes]
        raise UserError(
            f"{files[0].file if len(files) == 1 else 'the files'}: 0 readings in "
            f"{counted(sum(taken.scans for taken in files), 'scan')}"
            + "".join(f"; skipped {what}" for what in skipped[:3])
            + "".join(f"; {note}" for note in notes[:2])
            + ". Nothing was imported; check the file."
        )
