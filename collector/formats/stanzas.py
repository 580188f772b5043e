"""Saved output with an entry for each AP: of `iw`, `iwlist`, `netsh`, `airport` and `nmcli`."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from collector.formats.base import Reader, chunked
from collector.formats.files import InputFile
from collector.formats.options import Options
from collector.formats.records import checked_scan
from collector.formats.tables.levels import level_of
from collector.scans.table import Scans
from surveydb.channels import frequency_of
from surveydb.errors import UserError
from surveydb.records import MAX_READINGS, Scan
from surveydb.text import ssid_bytes, ssid_text

Entry = dict[str, Any]

_MAC = r"(?P<bssid>(?:[0-9a-f]{2}:){5}[0-9a-f]{2})"
_ANY_MAC = re.compile(r"(?i):(?:[0-9a-f]{1,2}:){4}")


class _Tool(NamedTuple):
    start: str
    """The line that begins an AP's entry."""
    field: str
    """Any other line that matters. Of two with one name in an entry, the first counts."""
    first: str = ""
    """The line that begins a scan. Without one, an AP that is listed again does."""
    quality: str = "percent"


_TOOLS = {
    "iw scan": _Tool(
        rf"BSS {_MAC}",
        r"freq: (?P<frequency>\d+)|signal: (?P<rssi>\S+) dBm|SSID: ?(?P<ssid>.*)"
        r"|last seen: (?:(?P<ms>\d{1,12}) ms ago|(?P<boot>\d{1,12}\.\d+)s \[boottime)",
    ),
    "iwlist scan": _Tool(
        rf"Cell \d+ - Address: {_MAC}",
        r'Frequency[:=](?P<ghz>\d\.\d+) GHz|ESSID:"(?P<ssid>.*)"'
        r"|Extra: Last beacon: (?P<ms>\d{1,12})"
        r"|.*Signal level[:=](?:(?P<rssi>-\d+) dBm|(?P<quality>\d{1,3})/100)",
        "Cell 01 ",
    ),
    "airport output": _Tool(
        r"(?P<ssid>[^\n]{0,99}?) ?(?P<bssid>\b(?:[0-9a-f]{1,2}:){5}[0-9a-f]{1,2}) +(?P<rssi>-?\d+)"
        r" +(?P<channel>\d{1,3})\S* +[YN] ",
        "(?!)",
        "SSID +BSSID",
    ),
    "nmcli output": _Tool(
        rf"BSSID: {{2,}}{_MAC}",
        r"SSID: ++(?!--$)(?P<ssid>.*)|CHAN: +(?P<channel>\d{1,3})$|SIGNAL: +(?P<quality>\d{1,3})$",
        quality="nmcli",
    ),
    # Windows translates the labels, all but SSID and BSSID, so values are told by their form.
    "netsh output": _Tool(
        rf"(?:\S+ )?BSSID[^:\n]{{0,40}}: {_MAC}",
        r"SSID[^:]{0,40}: ?(?P<network>.*)|[^:]{1,40}: (?:(?=.*%)%?(?P<quality>\d{1,3})\W?%?"
        r"|(?P<rssi>-\d\d)|(?P<channel>\d{1,3})|(?P<band>6)\W?\w+z)$",
        r"SSID\W+1\W*:|SSID\W+:",
    ),
}


def _tool_of(file: InputFile) -> str | None:
    if not _ANY_MAC.search(file.head):
        return None
    found = (n for n, tool in _TOOLS.items() if re.search(rf"(?im)^[ \t]*+{tool.start}", file.head))
    return next(found, None)


class Stanzas(Reader):
    """One scan, or several one after another."""

    def __init__(self, file: InputFile, options: Options) -> None:
        super().__init__(file, options)
        self.name = str(_tool_of(file))
        self._tool = _TOOLS[self.name]

    @classmethod
    def recognises(cls, file: InputFile) -> bool:
        return bool(_tool_of(file))

    def takes(self) -> set[str]:
        return {"quality"} if "quality" in self._tool.field else set()

    def scans(self) -> Iterator[Scans]:
        return chunked(self._scans())

    def _scans(self) -> Iterator[Scan]:
        listed: dict[object, Entry] = {}
        marked = False  # Whether a line marks the start of each scan.
        for entry in self._entries():
            # A hidden network is listed twice in one scan, with and without its name.
            key = entry["bssid"], entry.get("ssid"), entry.get("frequency")
            marked |= entry["first"]
            if listed and (entry["first"] if marked else key in listed):
                yield _scan(list(listed.values()))
                listed = {}
            if "quality" in entry and "rssi" not in entry:
                scale = self.options.quality or self._tool.quality
                entry["rssi"] = level_of(int(entry["quality"]), scale)
                self.note(f"levels are made from qualities, as by --quality {scale}")
            if "rssi" not in entry:
                self.skipped["APs without a signal in dBm"] += 1
                continue
            if listed.setdefault(key, entry) is not entry:
                self.skipped["further readings of an AP in one scan"] += 1
            if len(listed) > MAX_READINGS:
                raise UserError(f"a scan lists more than the limit of {MAX_READINGS:,} APs.")
        if listed:
            yield _scan(list(listed.values()))

    def _entries(self) -> Iterator[Entry]:
        start, fields, first = (re.compile(text, re.IGNORECASE) for text in self._tool[:3])
        entry: Entry = {}
        above: Entry = {"first": False}  # What the lines above an entry say of it.
        ad_hoc = False  # airport lists such networks under a second header, in the same scan.
        for number, line in self.file.lines("replace"):
            line = line.strip()
            above["first"] |= bool(first.pattern and first.match(line)) and not ad_hoc
            ad_hoc = "IBSS network" in line
            if bss := start.match(line):
                if entry:
                    yield entry
                entry, above["first"] = {"line": number, **above, **bss.groupdict()}, False
            elif field := fields.match(line):
                if (name := str(field.lastgroup)) == "network":
                    above["ssid"] = field[name]
                elif entry:
                    entry.setdefault(name, field[name])
        if entry:
            yield entry


def _scan(entries: list[Entry]) -> Scan:
    names = {entry["bssid"]: entry["ssid"] for entry in entries if entry.get("ssid")}
    newest = max(float(entry.get("boot", 0)) for entry in entries)
    for entry in entries:
        if "boot" in entry:  # This is exact, where "ms ago" can be many seconds out.
            entry["age"] = round(newest - float(entry["boot"]), 3)
        elif "ms" in entry:
            entry["age"] = int(entry["ms"]) / 1000
        if "ghz" in entry:
            entry["frequency"] = round(float(entry["ghz"]) * 1000)
        elif "channel" in entry:
            entry["frequency"] = frequency_of(int(entry["channel"]), "band" in entry)
        entry["ssid"] = ssid_text(ssid_bytes(names.get(entry["bssid"], ""))[:32]) or None
    return checked_scan(f"the scan from line {entries[0]['line']}", entries)
