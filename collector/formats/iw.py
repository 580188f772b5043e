"""Saved output of `iw dev wlan0 scan`: one scan, or several one after another."""

import re
from collections.abc import Iterator
from typing import Any

from collector.formats.base import Reader, chunked
from collector.formats.files import InputFile
from collector.formats.records import checked_scan
from collector.scans.table import Scans
from surveydb.errors import UserError
from surveydb.records import MAX_READINGS, Scan
from surveydb.text import ssid_bytes, ssid_text

_BSS = re.compile(r"^[ \t]*BSS ((?:[0-9a-f]{2}:){5}[0-9a-f]{2})", re.IGNORECASE | re.MULTILINE)
_FIELD = re.compile(
    r"\s*(?:freq: (?P<frequency>\d+)|signal: (?P<rssi>\S+) dBm|SSID: ?(?P<ssid>.*)"
    r"|last seen: (?:(?P<ms>\d{1,12}) ms ago|(?P<boot>\d{1,12}\.\d+)s \[boottime))"
)


class IwScan(Reader):
    name = "iw scan"

    @classmethod
    def recognises(cls, file: InputFile) -> bool:
        return bool(_BSS.search(file.head))

    def scans(self) -> Iterator[Scans]:
        return chunked(self._scans())

    def _scans(self) -> Iterator[Scan]:
        listed: dict[object, dict[str, Any]] = {}
        for entry in self._entries():
            if "rssi" not in entry:
                self.skipped["APs without a signal in dBm"] += 1
                continue
            # A hidden network is listed twice in one scan, with and without its name.
            key = entry["bssid"], entry.get("ssid"), entry.get("frequency")
            if key in listed:
                yield _scan(list(listed.values()))
                listed = {}
            listed[key] = entry
            if len(listed) > MAX_READINGS:
                raise UserError(f"a scan lists more than the limit of {MAX_READINGS:,} APs.")
        if listed:
            yield _scan(list(listed.values()))

    def _entries(self) -> Iterator[dict[str, Any]]:
        entry: dict[str, Any] = {}
        for number, line in self.file.lines("replace"):
            if bss := _BSS.match(line):
                if entry:
                    yield entry
                entry = {"line": number, "bssid": bss[1]}
            elif entry and (field := _FIELD.match(line.rstrip())):
                entry.setdefault(name := str(field.lastgroup), field[name])
        if entry:
            yield entry


def _scan(entries: list[dict[str, Any]]) -> Scan:
    names = {entry["bssid"]: entry["ssid"] for entry in entries if entry.get("ssid")}
    newest = max(float(entry.get("boot", 0)) for entry in entries)
    for entry in entries:
        if "boot" in entry:  # This is exact, where "ms ago" can be many seconds out.
            entry["age"] = round(newest - float(entry["boot"]), 3)
        elif "ms" in entry:
            entry["age"] = int(entry["ms"]) / 1000
        entry["ssid"] = ssid_text(ssid_bytes(names.get(entry["bssid"], ""))[:32]) or None
    return checked_scan(f"the scan from line {entries[0]['line']}", entries)
