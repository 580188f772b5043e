"""WiGLE CSV: a long table of sightings of all kinds of transmitter, placed by GPS."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import TextIO

import numpy as np

from collector.formats.files import InputFile
from collector.formats.tables.blocks import Block
from collector.formats.tables.delimited import Delimited
from surveydb.tables.columns import split_unit


class Wigle(Delimited):
    name = "WiGLE CSV"

    @classmethod
    def recognises(cls, file: InputFile) -> bool:
        return "currentlatitude" in file.head[:1000].lower()

    def text(self) -> AbstractContextManager[TextIO]:
        return self.file.text("surrogateescape")  # Old files have SSIDs in ISO 8859-1.

    def blocks(self) -> Iterator[Block]:
        names = [name.lower() for name in self.header.names]
        kind = [names.index("type")] if "type" in names else []
        degrees = [self.roles[role] for role in ("latitude", "longitude") if role in self.roles]
        for block in (block.sparse() for block in super().blocks()):
            wifi = np.array(
                block.read(kind, lambda cell: split_unit("".join(cell))[0] in ("wifi", ""))
            )
            self.skipped["sightings that are not Wi-Fi"] += int((~wifi).sum())
            # Without a fix the app writes 0, 0, which is no position.
            lost = np.array(block.read(degrees, lambda pair: not "".join(pair).strip("0.,-")))
            yield block.without(lost[block.row] & np.isin(block.column, degrees)).take(wifi)
