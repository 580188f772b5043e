"""Turn the cells that say where into points."""

import unicodedata
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from surveydb.errors import UserError
from surveydb.records import MAX_METRES, Point
from surveydb.site import Georeference
from surveydb.tables import cells
from surveydb.tables.columns import METRES
from surveydb.tables.header import Header


class Frame(Struct, kw_only=True):
    """How a file's positions become the site's."""

    units: str | None = None
    """A key of `METRES`, or "px". Without it, the unit in the header counts, or else metres."""
    scale: float | None = None
    """Metres for one unit."""
    image_height: float | None = None
    """In pixels, whose y points down."""
    floor: int | None = None
    building: str | None = None
    """For places that state none."""
    floor_height: float | None = None
    """Metres from floor to floor, for a table that has z."""
    georeference: Georeference | None = None
    """The site's. If there is none, the first latitude and longitude read become the origin."""

    def to_metres(self, x: float, y: float, unit: str | None = None) -> tuple[float, float]:
        unit = self.units or unit or "m"
        scale = self.scale or METRES.get(unit)
        if scale is None:
            raise UserError(f"positions are in {unit}. Give --scale, the metres in one of them.")
        if unit == "px" or self.image_height:
            y = (self.image_height or 0) - y
        if not (abs(x * scale) <= MAX_METRES and abs(y * scale) <= MAX_METRES):
            raise ValueError(f"{x:g}, {y:g} is too far away to be a position. Correct it.")
        return (x, y) if scale == 1 else (round(x * scale, 9), round(y * scale, 9))

    def from_degrees(self, latitude: float, longitude: float) -> tuple[float, float]:
        if not (abs(latitude) < 90 and abs(longitude) <= 360):
            raise ValueError(
                f"{latitude:g}, {longitude:g} is no latitude and longitude in degrees. "
                "If they are metres, give --column x=NAME --column y=NAME."
            )
        self.georeference = self.georeference or Georeference(latitude, longitude)
        x, y = self.georeference.to_site(latitude, longitude)
        return round(x, 4), round(y, 4)


class PointReader:
    """Called with the cells of `columns`; raises ValueError for those that make no sense."""

    def __init__(self, header: Header, roles: dict[str, int], frame: Frame) -> None:
        self._frame, self._decimal = frame, header.decimal
        planar = "x" in roles or "y" in roles
        axes = ("x", "y") if planar else ("latitude", "longitude")
        if (axes[0] in roles) != (axes[1] in roles):
            has, lacks = axes if axes[0] in roles else axes[::-1]
            raise UserError(f"there is a column {has} but no {lacks}. Give --column {lacks}=NAME.")
        self.in_degrees = not planar and "latitude" in roles
        self._unit = header.units[roles["x"]] if planar else None
        height = ["z"] if "floor" not in roles else []
        wanted = [*axes, "floor", "building", "point", "zone", *height]
        self.roles = [role for role in wanted if role in roles]
        self.columns = [roles[role] for role in self.roles]
        self._axes = axes
        self._storeys: set[str] = set()
        self._without: set[Point] = set()
        self._first_z: float | None = None
        self._spellings: dict[tuple[object, str], str] = {}
        self._read: dict[tuple[str, str], Any] = {}

    def __call__(self, row: Sequence[str]) -> Point | None:
        cell = dict(zip(self.roles, row, strict=True))
        x = cells.number(cell.pop(self._axes[0], ""), self._decimal)
        y = cells.number(cell.pop(self._axes[1], ""), self._decimal)
        get = {role: self._value(role, text) for role, text in cell.items() if text}.get
        name, zone = get("point"), get("zone")
        if x is not None and y is not None:
            frame = self._frame
            x, y = (
                frame.from_degrees(x, y) if self.in_degrees else frame.to_metres(x, y, self._unit)
            )
        elif x is not None or y is not None:
            raise ValueError(f"only one of {' and '.join(self._axes)} is given. Give both or none.")
        elif name or zone:
            name, zone = name or zone, name and zone
        else:
            return None
        if name in cells.SUMMARIES:
            raise ValueError(f"{name} is a summary of other rows, and not a point. Remove it.")
        name = name and self._one_spelling((x, y), name)
        floor = get("floor", get("z"))
        floor = self._frame.floor if floor is None else floor
        point = Point(name, x, y, floor, get("building") or self._frame.building, zone)
        self._check_storey(point)
        return point

    def _value(self, role: str, cell: str) -> Any:
        if role == "point":
            return cells.text(cell)
        if (role, cell) not in self._read:
            read = {"floor": cells.floor, "z": self._floor_at, "building": self._building}
            self._read[role, cell] = read.get(role, cells.text)(cell)
        return self._read[role, cell]

    def _building(self, cell: str) -> str | None:
        return (name := cells.label(cell)) and self._one_spelling("building", name)

    def _one_spelling(self, scope: object, name: str) -> str:
        """Kitchen and kitchen are one name."""
        key = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
        return self._spellings.setdefault((scope, key), name)

    def _floor_at(self, cell: str) -> int | None:
        if (z := cells.number(cell, self._decimal)) is None:
            return None
        z = self._frame.to_metres(z, 0, self._unit)[0]
        if self._frame.floor_height:
            return cells.floor(str(round(z / self._frame.floor_height)))
        self._first_z = z if self._first_z is None else self._first_z
        if abs(z - self._first_z) > 2 and self._frame.floor is None:  # More than an arm's reach.
            raise ValueError("z spans several floors. Give --floor-height, or --ignore the column.")
        return None

    def _check_storey(self, point: Point) -> None:
        for field, value in (("floor", point.floor), ("building", point.building)):
            if value is not None:
                self._storeys.add(field)
            elif field in self._storeys and point not in self._without:
                raise ValueError(f"the {field} is missing. Fill it in, or give --{field}.")
            elif field in self.roles:  # As in a survey, places from before there were any may stay.
                self._without.add(point)
