"""A survey of python-wifi-survey-heatmap: points in the pixels of a floor plan."""

import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import Any

import msgspec
from msgspec.structs import replace

from collector.formats.base import Reader, chunked
from collector.formats.files import InputFile
from collector.formats.options import Options
from collector.formats.records import checked_scan, json_document, ssid_of
from collector.scans.table import Scans
from surveydb.errors import UserError
from surveydb.records import Point, Scan
from surveydb.site import Plan, Site


class _Heard(msgspec.Struct):
    signal_mbm: float | None = None
    """In dBm, despite the name."""
    frequency: int | None = None
    ssid: str | None = None


class _Result(_Heard):
    """Itself the last AP in the kernel's cache. Its key "mac" is another: the connected one."""

    bssid: str | None = None
    scan_results: dict[str, _Heard] | list[Any] | msgspec.UnsetType | None = msgspec.UNSET


class _Place(msgspec.Struct):
    x: float
    y: float
    failed: bool = False
    result: _Result | None = None


class _Survey(msgspec.Struct):
    survey_points: list[_Place]
    img_path: str | None = None


class Heatmap(Reader):
    name = "wifi-survey-heatmap"

    def __init__(self, file: InputFile, options: Options) -> None:
        super().__init__(file, options)
        if not options.scale:
            raise UserError("its positions are pixels. Give --scale, the metres in one pixel.")
        document = json_document(file)
        try:
            listed = {"survey_points": document} if isinstance(document, list) else document
            self._survey = msgspec.convert(listed, _Survey, strict=False)
        except msgspec.ValidationError as error:
            raise UserError(f"it is not a heatmap survey: {error}. Correct it.") from None

    @classmethod
    def recognises(cls, file: InputFile) -> bool:
        marks = r'"(survey_points|signal_mbm|tcp-reverse)"\s*:|"failed": \w+,\s*"result"'
        return file.head.startswith(("{", "[")) and bool(re.search(marks, file.head))

    def takes(self) -> set[str]:
        return {"scale", "image_height", *(["units"] if self.options.units == "px" else [])}

    def companions(self) -> list[Path]:
        name = PureWindowsPath(self._survey.img_path or "").name  # Splits at either slash.
        return [self.file.path.parent / name] if name else []

    @cached_property
    def _plan(self) -> Plan | None:
        """The picture, if it lies beside the survey."""
        from PIL import Image  # It is slow to load, and seldom needed.

        for path in self.companions():
            try:
                with Image.open(path, formats=["PNG", "JPEG"]) as image:
                    width, height = (side * (self.options.scale or 1) for side in image.size)
                    kind = image.get_format_mimetype()
            except (OSError, ValueError, Image.DecompressionBombError):
                self.note(f"there is no PNG or JPEG plan {path.name} beside it")
            else:
                return Plan(None, None, 0, 0, width, height, kind, path.read_bytes())
        return None

    def site(self) -> Site:
        return Site([self._plan] if self._plan else [])

    def scans(self) -> Iterator[Scans]:
        return chunked(self._scans())

    def _scans(self) -> Iterator[Scan]:
        pixels = self._plan.height / (self.options.scale or 1) if self._plan else None
        frame = replace(self.options, units="px", image_height=pixels or self.options.image_height)
        for number, place in enumerate(self._survey.survey_points, 1):
            if (heard := self._heard(place)) is None:
                self.skipped["points whose measurement failed"] += 1
                continue
            readings = [
                {"bssid": bssid, "rssi": ap.signal_mbm, "frequency": ap.frequency or None}
                | {"ssid": ssid_of(ap.ssid)}
                for bssid, ap in heard.items()
                if ap.signal_mbm is not None
            ]
            scan = checked_scan(f"point {number}", readings)
            try:
                scan.point = Point(None, *frame.to_metres(place.x, place.y))
            except ValueError as error:
                raise UserError(f"point {number}: {error}") from None
            yield scan

    def _heard(self, place: _Place) -> dict[str, _Heard] | None:
        if place.failed or (result := place.result) is None or result.scan_results is None:
            return None
        if result.scan_results is not msgspec.UNSET:
            return result.scan_results if isinstance(result.scan_results, dict) else {}
        self.note("points surveyed without --scan have only one AP each")
        return {result.bssid: result} if result.bssid else None
