"""The map file: an uncompressed zip of JSON and ``.npy`` arrays, with no pickle."""

import io
import zipfile
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from collector.algorithms.base import State
from collector.arrays import Array
from collector.files import StrPath, is_database, replacing
from collector.maps.training import Training
from collector.trust.calibration import Calibration
from surveydb.errors import UserError

FORMAT_VERSION = 1

_DAMAGE = zipfile.BadZipFile, KeyError, ValueError, TypeError, EOFError, RuntimeError, OSError
_HEADER, _CONTENTS = "wifiloc-map.json", "contents.json"


class Fitted(msgspec.Struct):
    """One algorithm, ready to answer."""

    settings: dict[str, Any]
    state: State
    calibration: Calibration


class Contents(msgspec.Struct):
    training: Training
    digests: Array
    """Of the scans that the map was built from, in rising order."""
    fitted: dict[str, Fitted] = {}


class _Header(msgspec.Struct):
    version: int


def write(path: StrPath, contents: Contents) -> None:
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


def read(path: StrPath) -> Contents:
    if not Path(path).is_file():
        raise UserError(f"there is no map {path}. Make one: collector build survey.db -o {path}")
    if is_database(path):
        raise UserError(
            f"{path} is a survey, not a map. Make one: collector build {path} -o site.map"
        )
    file = Path(path).open("rb")  # noqa: SIM115  (A failure to open it is not damage.)
    try:
        with file, zipfile.ZipFile(file) as archive:
            return _unpack(archive, path)
    except _DAMAGE:
        raise UserError(
            f"{path} is not a wifiloc map, or is damaged. Make it again with `collector build`."
        ) from None


def _unpack(archive: zipfile.ZipFile, path: StrPath) -> Contents:
    if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
        raise ValueError("compressed, so it could expand without limit")
    version = msgspec.json.decode(archive.read(_HEADER), type=_Header).version
    if version > FORMAT_VERSION:
        raise UserError(
            f"{path} has format {version}, newer than this wifiloc's ({FORMAT_VERSION}). "
            "Upgrade wifiloc."
        )
    arrays: dict[str, Array] = {}

    def fetch(_: type, name: str) -> Array:
        if name not in arrays:
            member = io.BytesIO(archive.read(name))  # Whole, so that its CRC is checked first.
            arrays[name] = np.lib.format.read_array(member, allow_pickle=False)
        return arrays[name]

    return msgspec.json.decode(archive.read(_CONTENTS), type=Contents, dec_hook=fetch)
