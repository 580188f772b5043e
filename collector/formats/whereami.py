"""The folder of whereami: a file for each place, with a line of signal qualities for each scan."""

import re
from collections.abc import Iterator

import msgspec

from collector.formats.base import Reader, chunked
from collector.formats.files import InputFile
from collector.formats.folders import WHEREAMI_QUERY
from collector.formats.records import checked_scan, json_values, ssid_of
from collector.scans.table import Scans
from surveydb.errors import UserError
from surveydb.records import Scan

QUALITIES = {"percent": (0.5, -100), "nmcli": (0.6, -100), "iwlist": (1, -110)}
"""The dB in one step of quality, and the dBm of quality 0."""

_KEY = re.compile(r' (?:[0-9a-f]{1,2}[:-]){5}[0-9a-f]{1,2}"\s*:', re.IGNORECASE)


class Whereami(Reader):
    name = "whereami place"

    @classmethod
    def recognises(cls, file: InputFile) -> bool:
        return file.head.startswith("{") and bool(_KEY.search(file.head))

    def scans(self) -> Iterator[Scans]:
        return chunked(self._scans())

    def _scans(self) -> Iterator[Scan]:
        step, zero = QUALITIES[self.options.quality or "percent"]
        if not self.options.quality:
            self.note("quality is taken for 2 × (dBm + 100); from Linux, give --quality")
        place = re.sub(r"(?i)(\.txt)?(\.gz)?$", "", self.file.path.name)
        point = None if self.file.path.name == WHEREAMI_QUERY else {"name": place}
        for where, value in json_values(self.file):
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
                bssid = re.sub(r"\b(\w)\b", r"0\1", bssid)  # macOS drops leading zeros.
                rssi = round(zero + step * quality, 1)
                readings.append({"ssid": ssid_of(ssid), "bssid": bssid, "rssi": rssi})
            yield checked_scan(where, readings, point=point)
