"""An input file, gzipped or not, read within limits."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, Any, TextIO

from surveydb.errors import UserError

MAX_EXPANSION = 500
"""How many times its size a compressed file may hold. The emptiest real tables reach 100."""
FREE_BYTES = 2**24
"""Up to here, any expansion is allowed."""
MAX_LINE = 2**22
"""Characters in a line: a header of 100,000 addresses has under half as many."""
HEAD_BYTES = 2**14
"""The start of a file, by which its format is recognised."""
BLOCK = 2**20


def check_expansion(expanded: int, packed: int) -> None:
    if expanded > max(FREE_BYTES, MAX_EXPANSION * packed):
        raise UserError(
            f"it expands to more than {MAX_EXPANSION} times its size, which is over the limit. "
            "If it really is a survey, unpack it or save it as CSV."
        )


class _Unpacked(io.RawIOBase):
    def __init__(self, packed: IO[bytes]) -> None:
        self._packed, self._gzip = packed, gzip.GzipFile(fileobj=packed)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            count = self._gzip.readinto(buffer)
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise UserError("the gzip file is damaged or cut off. Copy it again.") from None
        check_expansion(self._gzip.tell(), self._packed.tell())
        return count


class InputFile:
    def __init__(self, path: Path, encoding: str = "utf-8-sig") -> None:
        self.path, self.encoding = path, encoding

    @contextmanager
    def binary(self) -> Iterator[io.BufferedReader]:
        with self.path.open("rb") as file:
            packed = file.peek(2).startswith(b"\x1f\x8b")
            yield io.BufferedReader(_Unpacked(file), 2**16) if packed else file

    @contextmanager
    def text(self, errors: str = "strict") -> Iterator[TextIO]:
        try:
            with self.binary() as file, io.TextIOWrapper(file, self.encoding, errors) as text:
                yield text
        except UnicodeError:
            raise UserError(
                f"it is not {self.encoding.removesuffix('-sig').upper()} text. "
                "Save it as UTF-8, or give --encoding (such as cp1252 or utf-16)."
            ) from None

    @cached_property
    def magic(self) -> bytes:
        with self.binary() as file:
            return file.read(HEAD_BYTES)

    @cached_property
    def head(self) -> str:
        """The start of the text, from its first visible character."""
        return self.magic.decode(self.encoding, "replace").replace("\r", "\n").lstrip()

    def lines(self, errors: str = "strict") -> Iterator[tuple[int, str]]:
        """Each line's number, and the line without its end."""
        with self.text(errors) as file:
            before = 0
            while block := read_lines(file):
                lines = block.removesuffix("\n").split("\n")
                yield from enumerate(lines, before + 1)
                before += len(lines)


def read_lines(file: TextIO, size: int = BLOCK) -> str:
    """About `size` characters of whole lines."""
    block, rest = file.read(size), file.readline(MAX_LINE)
    if len(rest) == MAX_LINE:
        raise UserError(f"a line is longer than the limit of {MAX_LINE:,} characters.")
    return block + rest
