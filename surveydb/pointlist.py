"""A list of points to survey, from a table."""

from pathlib import Path

from surveydb.errors import UserError
from surveydb.records import Point
from surveydb.tables.header import Header
from surveydb.tables.points import Frame, PointReader
from surveydb.tables.rows import Row, split_rows

MAX_BYTES = 2**24
_IN_DEGREES = "the points are in degrees. Give x and y in metres."


def read_points(path: Path, frame: Frame | None = None) -> list[Point]:
    """The points in the file's order, repeats too. Its columns are those of a wide table."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES)
        if len(text) == MAX_BYTES:
            raise UserError(f"a list of points may have {MAX_BYTES >> 20} MB at most. Split it.")
        return _points(text, frame or Frame())
    except UnicodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from None
    except UserError as error:
        raise UserError(f"{path}: {error}") from None


def _refuse(row: Row, reason: str) -> None:
    raise UserError(reason)


def _points(text: str, frame: Frame) -> list[Point]:
    header = Header.find(text)
    if header.numbered or not header.names:
        raise UserError("there is no header. Add a row of column names, such as point,x,y.")
    place = PointReader(header, header.roles, frame)
    if place.in_degrees and frame.georeference is None:
        raise UserError(_IN_DEGREES)
    points = []
    if {"x", "latitude", "point", "zone"} & set(place.roles):
        for line, row in header.data(split_rows(text.split("\n"), header.separator), _refuse):
            try:
                if point := place([row[column] for column in place.columns]):
                    points.append(point)
                elif any(row):
                    raise ValueError("there is neither a name nor x and y. Give one of them.")
            except ValueError as error:
                raise UserError(f"line {line}: {error}") from None
    try:
        place.check_extent()
    except ValueError:
        raise UserError(_IN_DEGREES) from None
    if not points:
        raise UserError("there are no points. Write a header such as point,x,y,floor, then rows.")
    return points
