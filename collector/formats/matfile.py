"""The matrices of numbers in a MAT-file of version 5 to 7.

SciPy reads these too, but one damaged byte can crash it, and it sets no limit on expansion.
"""

import struct
import zlib
from collections.abc import Iterator

import numpy as np

from collector.arrays import Array
from collector.formats.files import InputFile, check_expansion, most_expanded
from surveydb.errors import UserError

_HEADER_BYTES = 128
_NUMBERS = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8", 12: "i8"}
_MATRIX, _COMPRESSED = 14, 15
"""Those are the types of elements. The next are the classes of a matrix."""
_STRUCT, _NUMERIC = 2, range(6, 16)


def read_matrices(file: InputFile) -> dict[str, Array]:
    """By name. One in a struct is called struct.field."""
    if file.magic.startswith(b"MATLAB 7.3") or file.magic[126:128] != b"IM":
        raise UserError("it is in a MATLAB format that is not read. Save it again with -v7.")
    with file.binary() as stream:
        content = memoryview(stream.read())
    matrices: dict[str, Array] = {}
    packed, expanded = file.path.stat().st_size, 0
    try:
        for kind, data in _elements(content[_HEADER_BYTES:]):
            if kind == _COMPRESSED:
                whole = zlib.decompressobj().decompress(data, most_expanded(packed) - expanded + 1)
                check_expansion(expanded := expanded + len(whole), packed)
                ((kind, data),) = _elements(memoryview(whole))
            if kind == _MATRIX:
                matrices.update(_matrices(data))
    except (ValueError, LookupError, RecursionError, struct.error, zlib.error):
        raise UserError("the MATLAB file is damaged or cut off. Copy it again.") from None
    return matrices


def _elements(data: memoryview) -> Iterator[tuple[int, memoryview]]:
    """Each has a type and a size, then its bytes. One of up to four bytes is packed into eight."""
    at = 0
    while at < len(data):
        kind, size = struct.unpack_from("<II", data, at)
        if kind >> 16:
            yield kind & 0xFFFF, data[at + 4 : at + 4 + (kind >> 16)]
            at += 8
        elif at + 8 + size > len(data):
            raise ValueError
        else:
            yield kind, data[at + 8 : at + 8 + size]
            at += 8 + size + (0 if kind == _COMPRESSED else -size % 8)


def _matrices(data: memoryview, name: str = "") -> Iterator[tuple[str, Array]]:
    if not data:
        return
    (_, flags), (_, sides), (_, own_name), *parts = _elements(data)
    name = name or bytes(own_name).decode()
    if flags[0] in _NUMERIC and len(shape := np.frombuffer(sides, "<u4")) == 2:
        kind, values = parts[0]
        yield name, np.frombuffer(values, f"<{_NUMBERS[kind]}").reshape(shape, order="F")
    elif flags[0] == _STRUCT:
        (_, length), (_, names), *members = parts
        fields = np.frombuffer(names, f"S{max(length[0], 1)}").tolist()
        for field, (_, member) in zip(fields, members, strict=False):
            yield from _matrices(member, f"{name}.{field.decode()}")
