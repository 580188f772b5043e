"""The folder of whereami: a file for each place, with a line of signal qualities for each scan."""

import re
from collections.abc import Iterator

import msgspec

from collector.formats.base import Reader, chunked
from collector.formats.files import InputFile
from collector.formats.folders import WHEREAMI_QUERY
from collector.formats.records import checked_scan, json_values, ssid_of
from collector.formats.tables.levels import level_of
from collector.scans.table import Scans
from surveydb.errors import UserError
from surveydb.records import Scan

_KEY = re.compile(r' (?:[0-9a-f]{1,2}[:-]){5}[0-9a-f]{1,2}"\s*:\s*"?[\dn]', re.IGNORECASE)


class Whereami(Reader):
    name = "whereami place"

    @classmethod
    def recognises(cls, file: InputFile) -> bool:
        return file.head.startswith("{") and bool(_KEY.search(file.head))

    def takes(self) -> set[str]:
        return {"quality"}

    def scans(self) -> Iterator[Scans]:
        return chunked(self._scans())

    def _scans(self) -> Iterator[Scan]:
        if not self.options.quality:
            self.note("quality is taken for 2 × (dBm + 100); from Linux, give --quality")
        place = re.sub(r"(?i)(\.txt)?(\.gz)?$", "", self.file.path.name)
        point = None if self.file.path.name == WHEREAMI_QUERY else {"name": place}
        for where, value in json_values(self.file, self.bad_line):
            try:
                qualities = msgspec.convert(value, dict[str, float | None], strict=False)
            except msgspec.ValidationError as error:
                raise UserError(f"{where} is not a scan: {error}. Correct or remove it.") from None
            readings = []
            for key, quality in qualities.items():
                if quality is None:
                    self.skipped["APs without a quality"] += 1
                    continue
                ssid, _, bssid = key.rpartition(" ")
                rssi = level_of(quality, self.options.quality or "percent")
                readings.append({"ssid": ssid_of(ssid), "bssid": bssid, "rssi": rssi})
            yield checked_scan(where, readings, point=point)
