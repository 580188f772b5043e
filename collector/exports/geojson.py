"""GeoJSON, written feature by feature."""

from collections.abc import Iterable, Iterator, Mapping

import msgspec

from surveydb.errors import UserError
from surveydb.site import Georeference


def require(tie: Georeference | None, otherwise: str) -> Georeference:
    if tie is None:
        raise UserError(
            "GeoJSON needs latitude and longitude, and this site has no georeference. "
            f"Give --origin LAT,LON for its point 0,0, or {otherwise}."
        )
    return tie


def features(rows: Iterable[Mapping[str, object]], tie: Georeference | None) -> Iterator[bytes]:
    """A point for each row, at its x and y. With no georeference, those are its coordinates."""
    yield b'{"type": "FeatureCollection", "features": ['
    separator = b"\n"
    for row in rows:
        x, y, geometry = row["x"], row["y"], None
        if isinstance(x, int | float) and isinstance(y, int | float):
            place = tie.to_geographic(x, y)[::-1] if tie else (x, y)
            geometry = {"type": "Point", "coordinates": [round(value, 9) for value in place]}
        feature = {"type": "Feature", "geometry": geometry, "properties": row}
        yield separator + msgspec.json.encode(feature)
        separator = b",\n"
    yield b"\n]}\n"
