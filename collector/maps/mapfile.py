"""The map file: an uncompressed zip of JSON and ``.npy`` arrays, with no pickle."""

import io
import zipfile
from functools import cache
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec
import numpy as np

from collector import algorithms
from collector.arrays import Array, check
from collector.files import StrPath, replacing
from collector.fingerprints.training import Training
from collector.maps.fitting import Fit, version_of
from surveydb.errors import UserError
from surveydb.identify import is_database

T = TypeVar("T")

FORMAT_VERSION = 2
"""Format 1 differs only in that its fits state no version. A field with a default can be added
without a new format, and so can any change to an algorithm."""

_HEADER, _CONTENTS = "wifiloc-map.json", "contents.json"
_DAMAGE = (
    *(zipfile.BadZipFile, EOFError, OSError, RuntimeError, MemoryError),
    *(LookupError, ValueError, TypeError, OverflowError, UserError),
)


class Contents(msgspec.Struct, Generic[T]):
    training: Training
    digests: Array
    """Of the scans that the map was built from, in rising order."""
    fitted: dict[str, T] = {}
    """By algorithm."""


class _Versioned(msgspec.Struct):
    """All that can be read of a fit without knowing that it is current."""

    version: tuple[int, int] = (1, 1)


class _Header(msgspec.Struct):
    version: int


def write(path: StrPath, contents: Contents[Fit]) -> None:
    """The same contents give the same bytes. An array that is used twice is stored once."""
    arrays: dict[int, tuple[str, Array]] = {}

    def refer(value: Array) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        return arrays.setdefault(id(value), (f"{len(arrays)}.npy", value))[0]

    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, value in ((_HEADER, _Header(FORMAT_VERSION)), (_CONTENTS, contents)):
            archive.writestr(zipfile.ZipInfo(name), msgspec.json.encode(value, enc_hook=refer))
        for name, array in arrays.values():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def is_map(path: StrPath) -> bool:
    """Whether a file starts as a map does. One that is missing is judged by its name."""
    if not Path(path).is_file():
        return Path(path).suffix == ".map"
    if is_database(path):
        return False
    with Path(path).open("rb") as file:
        return _HEADER.encode() in file.read(64)


def read(path: StrPath) -> Contents[Fit]:
    """Every array is checked. Fits that are out of date are left out."""
    if not Path(path).is_file():
        raise UserError(f"there is no map {path}. Make one: collector build survey.db -o {path}")
    if is_database(path):
        raise UserError(
            f"{path} is a survey, not a map. Make one: collector build {path} -o site.map"
        )
    file = Path(path).open("rb")  # noqa: SIM115  (A failure to open it is not damage.)
    try:
        with file, zipfile.ZipFile(file) as archive:
            version = _version(archive)
            if version <= FORMAT_VERSION:
                return _unpack(archive)
    except _DAMAGE:
        raise UserError(
            f"{path} is not a wifiloc map, or is damaged. Make it again with `collector build`."
        ) from None
    raise UserError(
        f"{path} has format {version}, newer than this wifiloc's ({FORMAT_VERSION}). "
        "Upgrade wifiloc."
    )


def _version(archive: zipfile.ZipFile) -> int:
    if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
        raise ValueError("compressed, so it could expand without limit")
    return msgspec.json.decode(archive.read(_HEADER), type=_Header).version


def _unpack(archive: zipfile.ZipFile) -> Contents[Fit]:
    @cache
    def fetch(name: str) -> Array:
        member = io.BytesIO(archive.read(name))  # Whole, so that its CRC is checked first.
        return np.lib.format.read_array(member, allow_pickle=False)

    def decode(text: bytes | msgspec.Raw, kind: type[T]) -> T:
        return msgspec.json.decode(text, type=kind, dec_hook=lambda _, name: fetch(name))

    stored = decode(archive.read(_CONTENTS), Contents[msgspec.Raw])
    stored.training.check()
    check(stored.digests, np.uint64, (None,))
    fitted = {}
    for name in stored.fitted.keys() & algorithms.names():
        kind, text = algorithms.find(name), stored.fitted[name]
        if decode(text, _Versioned).version == version_of(kind):
            fitted[name] = decode(text, Fit)
            fitted[name].check(stored.training, kind)
    return Contents(stored.training, stored.digests, dict(sorted(fitted.items())))
