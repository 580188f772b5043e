"""Walks of the Microsoft Indoor Location Competition 2.0, and their floor plan."""

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Annotated

import msgspec

from collector.formats.base import Reader, chunked
from collector.formats.files import InputFile
from collector.formats.records import checked_scan, ssid_of
from collector.scans.table import Scans
from surveydb.errors import UserError
from surveydb.records import MAX_METRES, Waypoint
from surveydb.site import Plan, Site
from surveydb.tables import cells
from surveydb.walks import place_on_walk

MAX_LINES = 2_000_000
"""Of Wi-Fi and waypoints, which are held to be sorted: about three hours in a crowded mall."""

_RECORD = re.compile(r"^\d{12,14}\tTYPE_|\A#\tstartTime:", re.MULTILINE)
_Side = Annotated[float, msgspec.Meta(gt=0, le=MAX_METRES)]


class _Size(msgspec.Struct):
    width: _Side
    height: _Side


class _FloorInfo(msgspec.Struct):
    map_info: _Size


class Trace(Reader):
    name = "Microsoft trace"

    @classmethod
    def recognises(cls, file: InputFile) -> bool:
        return bool(_RECORD.search(file.head))

    @cached_property
    def _facts(self) -> dict[str, str]:
        comments = "\t".join(re.findall("^#.*", self.file.head, re.MULTILINE))
        return dict(re.findall(r"\t(FloorName|Brand|Model):([^\t]{1,100})", comments))

    @cached_property
    def _floor(self) -> int | None:
        if self.options.floor is not None or "FloorName" not in self._facts:
            return self.options.floor
        try:
            return cells.floor(self._facts["FloorName"])
        except ValueError:
            name = cells.shown(self._facts["FloorName"])
            raise UserError(f"the floor {name} has no number. Give it one with --floor.") from None

    def scans(self) -> Iterator[Scans]:
        heard, waypoints = self._records()
        device = " ".join(self._facts[key] for key in ("Brand", "Model") if key in self._facts)
        walk = f"walk-{min(heard, default=0)}"
        seen: set[tuple[str, int]] = set()
        scans = []
        for ms, sightings in sorted(heard.items()):
            # The phone lists its whole cache each time. Only what is new in it is a reading.
            fresh = [s for s in sightings if (s[1], s[4]) not in seen]
            seen.update((s[1], s[4]) for s in fresh)
            self.skipped["readings repeated from the phone's cache"] += len(sightings) - len(fresh)
            readings = [
                {
                    "ssid": ssid_of(ssid),
                    "bssid": bssid,
                    "rssi": rssi,
                    "frequency": frequency,
                    "age": max(ms - last_seen, 0) / 1000,
                }
                for ssid, bssid, rssi, frequency, last_seen in fresh
            ]
            scan = checked_scan(f"the scan at {ms}", readings, time=ms / 1000)
            scan.device, scan.monotonic = device or None, scan.time
            if waypoints:
                scan.visit = walk
                place_on_walk(scan, waypoints)
            scans.append(scan)
        return chunked(scans)

    def _records(self) -> tuple[dict[int, list[tuple[str, str, str, str, int]]], list[Waypoint]]:
        heard: dict[int, list[tuple[str, str, str, str, int]]] = {}
        waypoints: dict[float, Waypoint] = {}
        kept = 0
        for number, line in self.file.lines("surrogateescape"):
            if "\tTYPE_W" not in line:
                continue
            if (kept := kept + 1) > MAX_LINES:
                raise UserError(f"a trace may have {MAX_LINES:,} readings at most. Split it.")
            time, kind, *values = line.rstrip().split("\t")
            try:
                if kind == "TYPE_WIFI":
                    *ssid, bssid, rssi, frequency, last_seen = values
                    sighting = "\t".join(ssid), bssid, rssi, frequency, _ms(last_seen)
                    heard.setdefault(_ms(time), []).append(sighting)
                elif kind == "TYPE_WAYPOINT":
                    x, y = self.options.to_metres(*[float(value) for value in values[:2]])
                    waypoints[_ms(time)] = Waypoint(_ms(time) / 1000, x, y, self._floor)
            except (ValueError, TypeError):
                raise UserError(f"line {number} is not a whole {kind} line. Correct it.") from None
        return heard, [waypoint for _, waypoint in sorted(waypoints.items())]

    def companions(self) -> list[Path]:
        folder = self.file.path.parent
        floor = folder.parent if folder.name == "path_data_files" else folder
        return [floor / "floor_info.json", floor / "floor_image.png"]

    def site(self) -> Site:
        info, picture = self.companions()
        if not info.is_file():
            return Site()
        try:
            size = msgspec.json.decode(info.read_bytes(), type=_FloorInfo).map_info
        except (msgspec.DecodeError, UnicodeError) as error:
            raise UserError(f"{info} is not understood: {error}. Correct or remove it.") from None
        image = ("image/png", picture.read_bytes()) if picture.is_file() else (None, None)
        return Site([Plan(self._floor, None, 0, 0, size.width, size.height, *image)])


def _ms(text: str) -> int:
    if not 0 <= (ms := int(text)) < 1e14:
        raise ValueError
    return ms
