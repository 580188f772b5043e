"""Export a survey, or convert any file that can be imported."""

from typing import BinaryIO

from collector.exports import points, tables
from collector.exports.anonymous import Pseudonyms
from collector.files import StrPath
from collector.formats import Source, open_source
from collector.formats.identity import identified
from surveydb.errors import UserError
from surveydb.jsonform import dump_scan

FORMATS = ("wide", "long", "jsonl", "parquet", "geojson", "aps")


def export(
    source: Source | StrPath,
    file: BinaryIO,
    format: str,
    *,
    anonymize: bool | str = False,
    local: bool = False,
) -> None:
    """Write the scans of `source` to `file` in one of `FORMATS`, in flat memory.

    `anonymize` is True for this user's own key, or else the key. `local` is for GeoJSON in metres.
    """
    source = source if isinstance(source, Source) else open_source(source)
    site = source.site()
    chunks = (chunk for r in source.readers for chunk in identified(source.scans_of(r)))
    positions = site.ap_positions
    if anonymize:
        pseudonyms = Pseudonyms(None if anonymize is True else anonymize)
        chunks = (pseudonyms.scans(chunk) for chunk in chunks)
        positions = {pseudonyms.bssid(ap): point for ap, point in positions.items()}
    match format:
        case "wide":
            file.writelines(tables.wide(chunks))
        case "long":
            file.writelines(tables.long(chunks))
        case "jsonl":
            file.writelines(dump_scan(scan) for chunk in chunks for scan in chunk)
        case "parquet":
            tables.write_parquet(file, chunks)
        case "geojson":
            file.writelines(points.points(chunks, site, local))
        case "aps":
            file.writelines(tables.ap_positions(positions))
        case _:
            raise UserError(f"there is no format {format}. Choose from {', '.join(FORMATS)}.")
