"""Refuse an option for reading files that would do nothing to the files of a command."""

from contextlib import suppress
from pathlib import Path

from collector.formats.options import Options
from collector.formats.source import Source
from collector.formats.tables.table import Table
from surveydb.errors import UserError

_NEEDS = {
    "units": "x and y that are still to be turned into metres",
    "scale": "x and y that are still to be turned into metres",
    "image_height": "x and y in pixels",
    "floor_height": "a column z and no column of floors",
    "unheard": "a table of levels",
    "quality": "levels that may be qualities",
    "time_format": "a column of times",
    "sheet": "sheets",
}
"""What a file must have for each option to apply."""
_LABELS = ("floor", "building", "point")


def check_options(paths: list[str], options: Options) -> None:
    """`paths` are those of scans, not of maps. Pipes can be read only once, and pass."""
    labels = [field for field in _LABELS if getattr(options, field) is not None]
    if labels and not options.positions:
        raise UserError(
            f"--{labels[0]} says where scans were taken, which is to be found. Leave it out."
        )
    given = [field for field in _NEEDS if getattr(options, field)]
    if not (given or labels or options.columns or options.ignore):
        return
    sources = []
    for path in map(Path, paths):
        if not (path.is_file() or path.is_dir() or str(path) == "-"):
            return
        try:
            sources.append(Source([path], options))
        except UserError:
            return  # The command will say what is wrong with it.
    readers = [reader for source in sources for reader in source.readers]
    taken = {field for reader in readers for field in reader.takes()}
    for field in given:
        if field not in taken:
            flag = f"--{field.replace('_', '-')}"
            raise UserError(
                f"{flag} is for a file with {_NEEDS[field]}. None here has; leave it out."
            )
    tables = [reader for reader in readers if isinstance(reader, Table)]
    for name in (*options.columns.values(), *options.ignore):
        if not tables:
            raise UserError("--column and --ignore are for tables. There is none; leave them out.")
        if not any(table.header.columns_called(name) for table in tables):
            raise UserError(f"{tables[0].file.path}: {tables[0].header.lacks(name)}")
    for field in labels:
        if field not in taken and not any(_needs(source, field) for source in sources):
            lack = "scans without a place" if field == "point" else f"places without a {field}"
            raise UserError(
                f"--{field} is for {lack}, and there are none. It neither selects scans nor moves "
                "them; leave it out."
            )


def _needs(source: Source, field: str) -> bool:
    """Whether some scan lacks what the option gives, or all agree with it."""
    wanted, found = getattr(source.options, field), set()
    if len(source.parts()) < len({reader.file.path for reader in source.readers}):
        return True  # It is standard input.
    setattr(source.options, field, None)
    with suppress(UserError):  # Such as for a missing floor.
        for head in (head for chunk in source.scans() for head in chunk.heads):
            places = [place for place in (head.point, *head.waypoints) if place]
            if field == "point":
                found.add(head.point or (head.waypoints and "a walk") or None)
            else:
                found.update(getattr(place, field) for place in places)
            if None in found:
                return True
        return found == {wanted}
    return True
