"""What is known of a site besides its scans: plans, rooms, AP positions, its place on Earth."""

import cmath
import math
from typing import Self

from msgspec import Struct

from surveydb.errors import UserError
from surveydb.records import Floor, Metres, Point, Text

Pair = tuple[float, float]

# The WGS 84 ellipsoid.
_EQUATOR_RADIUS_M = 6_378_137.0
_ECCENTRICITY_SQUARED = 6.69437999014e-3


class Plan(Struct, frozen=True):
    """A floor's picture, or a blank grid, and the metres that it covers whatever its pixels."""

    floor: Floor | None
    building: Text | None
    left: Metres
    bottom: Metres
    width: Metres
    height: Metres
    media_type: str | None = None
    image: bytes | None = None


class Room(Struct, frozen=True):
    """An outline that gives its name as the zone of the points inside it."""

    name: Text
    floor: Floor | None
    building: Text | None
    outline: tuple[tuple[Metres, Metres], ...]

    def holds(self, point: Point) -> bool:
        x, y = point.x, point.y
        if x is None or y is None or (point.floor, point.building) != (self.floor, self.building):
            return False
        edges = zip(self.outline, self.outline[1:] + self.outline[:1], strict=True)
        crossings = sum(
            (y0 > y) != (y1 > y) and x < x0 + (y - y0) * (x1 - x0) / (y1 - y0)
            for (x0, y0), (x1, y1) in edges
        )
        return crossings % 2 == 1


class Georeference(Struct, frozen=True):
    """Ties the site's metres to latitude and longitude, on a plane that touches the Earth there."""

    latitude: float
    longitude: float
    x: float = 0.0
    y: float = 0.0
    """The site's coordinates of that latitude and longitude."""
    rotation: float = 0.0
    """Degrees anticlockwise from east to the site's x axis."""
    scale: float = 1.0
    """Metres on the ground for one metre of the site."""

    @classmethod
    def through(cls, a: Pair, a_geographic: Pair, b: Pair, b_geographic: Pair) -> Self:
        """Fit to two places, each as (x, y) and as (latitude, longitude)."""
        ground = complex(*cls(*a_geographic).to_site(*b_geographic))
        site = complex(*b) - complex(*a)
        if not (ground and site):
            raise UserError("the two places are the same. Choose two that lie far apart.")
        scale, angle = cmath.polar(ground / site)
        return cls(*a_geographic, *a, math.degrees(angle), scale)

    def to_geographic(self, x: float, y: float) -> Pair:
        """Return (latitude, longitude)."""
        north, east = self._metres_per_degree()
        ground = complex(x - self.x, y - self.y) * self._turn()
        longitude = math.remainder(self.longitude + ground.real / east, 360)
        return self.latitude + ground.imag / north, longitude

    def to_site(self, latitude: float, longitude: float) -> Pair:
        north, east = self._metres_per_degree()
        degrees_east = math.remainder(longitude - self.longitude, 360)
        site = complex(degrees_east * east, (latitude - self.latitude) * north) / self._turn()
        return self.x + site.real, self.y + site.imag

    def _turn(self) -> complex:
        return cmath.rect(self.scale, math.radians(self.rotation))

    def _metres_per_degree(self) -> Pair:
        latitude = math.radians(self.latitude)
        w = 1 - _ECCENTRICITY_SQUARED * math.sin(latitude) ** 2
        across = math.radians(_EQUATOR_RADIUS_M) / math.sqrt(w)
        return across * (1 - _ECCENTRICITY_SQUARED) / w, across * math.cos(latitude)


class Site(Struct):
    plans: list[Plan] = []
    rooms: list[Room] = []
    ap_positions: dict[str, Point] = {}
    georeference: Georeference | None = None

    def plan(self, floor: int | None, building: str | None) -> Plan | None:
        return next((p for p in self.plans if (p.floor, p.building) == (floor, building)), None)

    def zone(self, point: Point) -> str | None:
        """The point's own zone, or else the room that it lies in."""
        return point.zone or next((room.name for room in self.rooms if room.holds(point)), None)
