"""The points that a guided survey visits: from a file, or a grid."""

import re
from pathlib import Path

from msgspec.structs import replace

from surveydb.errors import UserError
from surveydb.pointlist import read_points
from surveydb.records import Point
from surveydb.tables.points import Frame

MAX_GRID_POINTS = 10_000  # Over eighty hours of standing.


def read_point_list(path: Path, floor: int | None, building: str | None) -> list[Point]:
    """Read a table of points. Those that state no floor or building get the given one."""
    frame = Frame(floor=floor, building=building)
    points = read_points(path, frame)
    for field, given in (("floor", floor), ("building", building)):
        other = given is not None and any(getattr(point, field) != given for point in points)
        if other and points == _read_without(field, path, frame):
            raise UserError(
                f"{path} gives each point its own {field}, and --{field} is only for points with "
                "none. Leave it out, or list only the points that you mean."
            )
    return points


def _read_without(field: str, path: Path, frame: Frame) -> list[Point]:
    try:
        return read_points(path, replace(frame, **{field: None}))
    except UserError:  # Some of the rows need it.
        return []


def grid(size: str, step: float, floor: int | None, building: str | None) -> list[Point]:
    """Cover ``10x6`` metres from 0,0, each row running back along the one before."""
    match = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) *[x×] *(\d{1,6}(?:\.\d+)?)", size.strip().lower())
    if not match:
        raise UserError(f"{size!r} is no grid size. Give width and depth in metres: 10x6.")
    if not 0.01 <= step <= 1000:
        raise UserError("the grid's step must be from 0.01 to 1,000. Give it in metres.")
    columns, rows = (int(float(side) / step + 1e-9) + 1 for side in match.groups())
    if columns * rows > MAX_GRID_POINTS:
        raise UserError(
            f"that grid has {columns * rows:,} points, over the limit of {MAX_GRID_POINTS:,}."
            " Take a larger --step."
        )
    return [
        Point(None, round(column * step, 6), round(row * step, 6), floor, building)
        for row in range(rows)
        for column in (reversed(range(columns)) if row % 2 else range(columns))
    ]
