"""What every kind of table file shares: its header chooses the layout."""

from abc import abstractmethod
from collections.abc import Iterator

from collector.formats.base import NotASurveyError, Reader
from collector.formats.files import InputFile
from collector.formats.options import Options
from collector.formats.tables.blocks import Block
from collector.formats.tables.layout import Layout
from collector.formats.tables.wide import Wide
from collector.scans.table import Scans
from surveydb.errors import UserError
from surveydb.records import Point
from surveydb.site import Site
from surveydb.tables import cells
from surveydb.tables.header import Header
from surveydb.tables.places import PlaceReader
from surveydb.text import ap_id

_LAYOUTS = {"wide table": Wide, "AP positions": Layout}


class Table(Reader):
    def __init__(self, file: InputFile, options: Options) -> None:
        super().__init__(file, options)
        self.header = self.find_header()
        self.header.decimal = options.decimal or self.header.decimal
        if self.header.rating[0] < 2:
            self._check_unnamed()
        self.roles = self.header.roles()
        self.name = self._layout_name()
        self.in_degrees = self._layout().place.in_degrees

    @abstractmethod
    def find_header(self) -> Header: ...

    @abstractmethod
    def blocks(self) -> Iterator[Block]:
        """The rows below the header."""

    def _sample(self) -> Block | None:
        width = len(self.header.names)
        rows = [(0, row) for row in self.header.sample if len(row) == width]
        return Block.of_rows(rows) if rows else None

    def _check_unnamed(self) -> None:
        """Any text may hold one known name. Only levels below it make it a survey."""
        wide = Wide(self, self.header, {})
        if not ((sample := self._sample()) and wide.might_have_aps(sample)):
            raise NotASurveyError(
                "it is in no format that is known. A table needs a header, such as x,y,AP1,AP2."
            )

    def _layout_name(self) -> str:
        roles = self.roles
        if "ap" in roles and ("x" in roles or "latitude" in roles):
            return "AP positions"
        if not Wide(self, self.header, roles).might_have_aps(self._sample()):
            raise NotASurveyError(
                "no column holds levels in dBm. If a row is one reading, give --column ap=NAME "
                "--column rssi=NAME; a list of points is for `agent survey`."
            )
        return "wide table"

    def _layout(self) -> Layout:
        return _LAYOUTS[self.name](self, self.header, self.roles)

    def scans(self) -> Iterator[Scans]:
        return self._layout().scans(self.blocks())

    def site(self) -> Site:
        place = self._layout().place
        positions = self._ap_positions(place) if self.name == "AP positions" else {}
        if self.in_degrees:
            for block in self.blocks():
                if self.options.georeference:
                    break
                block.read(place.columns, place)  # The first position becomes the origin.
        tie = self.options.georeference if self.in_degrees else None
        return Site(ap_positions=positions, georeference=tie)

    def _ap_positions(self, place: PlaceReader) -> dict[str, Point]:
        positions: dict[str, Point] = {}
        for block in self.blocks():
            block = block.take(block.filled())
            aps = self._layout().read(block, "ap", cells.text)
            points = block.read(place.columns, place)
            for line, ap, point in zip(block.lines, aps, points, strict=True):
                if not ap or not point or point.x is None:
                    self.skipped["rows without an AP or its position"] += 1
                    continue
                point = Point(None, point.x, point.y, point.floor, point.building)
                if positions.setdefault(ap_id(ap), point) != point:
                    raise UserError(
                        f"line {line} gives the AP {ap} a second position. Remove one; "
                        "if the rows are readings, give --column rssi=NAME."
                    )
        return positions
