"""What every kind of table file shares: its header chooses the layout."""

import re
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import suppress

from collector.formats.base import NotASurveyError, Reader
from collector.formats.files import InputFile
from collector.formats.options import Options
from collector.formats.tables.blocks import Block, Sparse
from collector.formats.tables.layout import Layout
from collector.formats.tables.long import Long
from collector.formats.tables.wide import USUAL_DBM, Wide
from collector.scans.table import Scans
from surveydb.errors import UserError
from surveydb.records import Point
from surveydb.site import Site
from surveydb.tables import cells
from surveydb.tables.columns import evident_ap
from surveydb.tables.header import Header
from surveydb.tables.points import PointReader
from surveydb.text import ap_id

_NUMBER = re.compile(r"[-−]?\d[\d.,]* ?(dBm)?$")
WIDE, LONG, AP_POSITIONS = "wide table", "long table", "AP positions"
_LAYOUTS = {WIDE: Wide, LONG: Long, AP_POSITIONS: Layout}


class Table(Reader):
    name = ""

    def __init__(self, file: InputFile, options: Options) -> None:
        super().__init__(file, options)
        self.header = self.find_header()
        self.header.decimal = options.decimal or self.header.decimal
        if self.header.rating[0] < 2:
            self._check_unnamed()
        self.roles = self.header.roles()
        self._settle_roles()
        self.layout = self._layout_name()
        self.name = self.name or self.layout
        self.in_degrees = self._new_pass().place.in_degrees

    @abstractmethod
    def find_header(self) -> Header: ...

    @abstractmethod
    def blocks(self) -> Iterator[Block]:
        """The rows below the header."""

    def _as_wide(self, roles: dict[str, int]) -> Wide:
        """The wide layout, having seen the first rows."""
        wide = Wide(self, self.header, roles)
        if rows := [(0, row) for row in self.header.sample if len(row) == len(self.header.names)]:
            wide.decide(Sparse.of_rows(rows))
        return wide

    def _check_unnamed(self) -> None:
        """Any text may hold one known name. Only rows of levels below it make it a survey."""
        rows = [row for row in self.header.sample if any(row)]
        width = len(self.header.names)
        fitting = sum(len(row) == width and any(map(_NUMBER.match, row)) for row in rows)
        if 4 * fitting < len(rows) or not self._as_wide({}).has_aps:
            raise NotASurveyError(
                "it is in no format that is known. A table needs a header, such as x,y,AP1,AP2."
            )

    def _numbers(self, role: str) -> list[float]:
        """The first numbers in a role's column."""
        numbers = []
        for row in self.header.sample if role in self.roles else ():
            with suppress(ValueError, IndexError):
                numbers.append(cells.number(row[self.roles[role]], self.header.decimal) or 0)
        return numbers

    def _has_ap_columns(self) -> bool:
        """If so, a column of BSSIDs only names the AP that the device was connected to."""
        evident = sum(bool(evident_ap(name)) for name in self.header.names)
        return evident > 1 and "ap" not in self.options.columns

    def _settle_roles(self) -> None:
        """Mend the roles that a name alone gets wrong."""
        roles, names = self.roles, [name.lower() for name in self.header.names]
        if "ap" in roles and "rssi" not in roles and "level" in names:  # Android's word for it.
            roles["rssi"] = names.index("level")
            if min(self._numbers("rssi"), default=0) > USUAL_DBM:
                del roles["rssi"]
            elif roles.get("floor") == roles["rssi"]:
                del roles["floor"]
        if "ap" in roles and "name" in names and roles.get("point") == names.index("name"):
            roles.setdefault("ssid", roles.pop("point"))  # Beside a BSSID, it is the network's.
        if "ap" not in roles and {"rssi", "ssid"} <= roles.keys() and not self._has_ap_columns():
            roles["ap"] = roles["ssid"]
            self.note("there is no column of BSSIDs, so APs with one SSID count as one")
        latitudes = self._numbers("latitude")
        if "x" not in roles and "longitude" in roles and min(map(abs, latitudes), default=0) > 360:
            roles["x"], roles["y"] = roles.pop("longitude"), roles.pop("latitude")
            self.note("longitude and latitude are not degrees, and are taken for x and y")

    def _layout_name(self) -> str:
        roles = self.roles
        wide = self._as_wide(roles)
        if "ap" in roles and not self._has_ap_columns():
            if "rssi" in roles:
                return LONG
            if ("x" in roles or "latitude" in roles) and not wide.has_aps:
                return AP_POSITIONS
            raise UserError(
                "there is a column of APs, but which holds their levels is unclear. Give "
                "--column rssi=NAME; or, for a list of AP positions, --ignore its other numbers."
            )
        if not wide.might_have_aps:
            raise NotASurveyError(
                "no column holds levels in dBm, such as -61. If a row is one reading, give "
                "--column ap=NAME --column rssi=NAME; lists of points are for `agent survey`."
            )
        return WIDE

    def _new_pass(self) -> Layout:
        return _LAYOUTS[self.layout](self, self.header, self.roles)

    def scans(self) -> Iterator[Scans]:
        return self._new_pass().scans(self.blocks())

    def site(self) -> Site:
        place = self._new_pass().place
        positions = self._ap_positions(place) if self.layout == AP_POSITIONS else {}
        if self.in_degrees:
            for block in self.blocks():
                if self.options.georeference:
                    break
                block.read(place.columns, place)  # The first position becomes the origin.
        tie = self.options.georeference if self.in_degrees else None
        return Site(ap_positions=positions, georeference=tie)

    def _ap_positions(self, place: PointReader) -> dict[str, Point]:
        positions: dict[str, Point] = {}
        for block in self.blocks():
            block = block.take(block.filled())
            aps = self._new_pass().read(block, "ap", cells.text)
            points = block.read(place.columns, place)
            for line, ap, point in zip(block.lines, aps, points, strict=True):
                if not ap or ap in cells.SUMMARIES or not point or point.x is None:
                    self.skipped["rows without an AP or its position"] += 1
                    continue
                point = Point(None, point.x, point.y, point.floor, point.building)
                if positions.setdefault(ap_id(ap), point) != point:
                    raise UserError(
                        f"line {line} gives the AP {ap} a second position. Remove one; "
                        "if the rows are readings, give --column rssi=NAME."
                    )
        return positions
