"""The University of Minho's long-term set: lines of id:level pairs, and files that line up."""

import re
from collections.abc import Iterator
from pathlib import Path

from collector.formats.aligned import rows_together, siblings
from collector.formats.base import Reader, chunked
from collector.formats.files import InputFile
from collector.formats.records import checked_scan
from collector.formats.tables.times import TimeReader
from collector.scans.table import Scans
from surveydb.channels import frequency_of
from surveydb.errors import UserError
from surveydb.records import Point, Scan


class Uminho(Reader):
    name = "UMinho survey"

    @classmethod
    def recognises(cls, file: InputFile) -> bool:
        return bool(re.match(r"\d{8}:-\d+[,\n]", file.head))

    def _beside(self) -> dict[str, Path]:
        return siblings(self.file.path, "rssis", ["coordinates", "timestamps", "channels"])

    def companions(self) -> list[Path]:
        return list(self._beside().values())

    def takes(self) -> set[str]:
        return {"time_format", "units", "scale", "image_height"}

    def scans(self) -> Iterator[Scans]:
        return chunked(self._scans())

    def _scans(self) -> Iterator[Scan]:
        beside = self._beside()
        files = [self.file, *(InputFile(path, self.file.encoding) for path in beside.values())]
        time = TimeReader(self.options.time_format, ".", ())
        for number, (levels, *others) in enumerate(rows_together(files), 1):
            line = dict(zip(beside, others, strict=True))
            try:
                channels = _pairs(line.get("channels", ""))
                readings = [
                    {
                        "bssid": f"AP{ap}",
                        "rssi": rssi,
                        "frequency": frequency_of(channels.get(ap, 0)),
                    }
                    for ap, rssi in _pairs(levels).items()
                ]
                scan = checked_scan(
                    f"line {number}", readings, time=time(line.get("timestamps", ""))
                )
                if "coordinates" in line:
                    x, y, _ = map(float, line["coordinates"].split(","))
                    scan.point = Point(None, *self.options.to_metres(x, y))
            except ValueError as error:
                raise UserError(
                    f"line {number} of it or of a file beside it is not understood: {error}"
                ) from None
            yield scan


def _pairs(line: str) -> dict[str, int]:
    pairs = (pair.partition(":") for pair in line.split(",") if pair.strip())
    return {ap.strip(): int(value) for ap, _, value in pairs}
