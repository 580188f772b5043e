"""The options that say how to read files."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import click

from collector.formats.options import Options
from surveydb.errors import UserError
from surveydb.records import MAX_FLOOR, Point
from surveydb.site import Georeference
from surveydb.tables import cells
from surveydb.tables.columns import METRES, ROLES

F = TypeVar("F", bound=Callable[..., Any])


def _columns(pairs: tuple[str, ...]) -> dict[str, str]:
    columns = {}
    for pair in pairs:
        role, _, name = pair.partition("=")
        role = role.strip().lower()
        role = next((known for known, names in ROLES.items() if role in names.split()), "")
        if not (role and name):
            raise ValueError(f"Write ROLE=NAME, where ROLE is one of {', '.join(ROLES)}.")
        columns[role] = name
    return columns


def _origin(text: str) -> Georeference:
    latitude, longitude, *turn = [float(part) for part in text.split(",")]
    if not (abs(latitude) < 90 and abs(longitude) <= 180 and all(abs(t) <= 360 for t in turn)):
        raise ValueError("Write degrees, such as 39.9926,-0.0685.")
    return Georeference(latitude, longitude, rotation=sum(turn[:1]))


def _positive(text: str) -> float:
    if not 1e-9 <= (value := cells.number(text) or 0) <= 1e9:
        raise ValueError("Give a number above 0.")
    return value


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError(f"{name} is no encoding. Try cp1252 or utf-16.") from None
    return name


def _time_format(text: str) -> str:
    if text not in ("s", "ms", "days") and "%" not in text:
        raise ValueError("Give s, ms, days or a pattern such as '%d/%m/%Y %H:%M'.")
    return text


_OPTIONS: dict[str, dict[str, Any]] = {
    "--column": {
        "multiple": True,
        "metavar": "ROLE=NAME",
        "help": "Say which column is x, y, floor, point, time, ap, rssi, ...",
    },
    "--ignore": {"multiple": True, "metavar": "NAME", "help": "Leave a column out."},
    "--units": {"type": click.Choice([*METRES, "px"]), "help": "The unit of x and y."},
    "--scale": {"type": _positive, "metavar": "METRES", "help": "Metres in one unit or pixel."},
    "--image-height": {"type": _positive, "metavar": "PIXELS", "help": "Where y = 0 lies."},
    "--origin": {
        "type": _origin,
        "metavar": "LAT,LON[,TURN]",
        "help": "Where 0,0 lies on Earth, and degrees anticlockwise from east to the x axis.",
    },
    "--floor": {
        "type": click.IntRange(-MAX_FLOOR, MAX_FLOOR),
        "metavar": "N",
        "help": "For places without one.",
    },
    "--floor-height": {"type": _positive, "metavar": "METRES", "help": "Make floors from z."},
    "--building": {"type": cells.text, "metavar": "NAME", "help": "For places without one."},
    "--point": {"type": Point.parse, "metavar": "NAME|X,Y", "help": "For scans without one."},
    "--device": {"type": cells.text, "metavar": "NAME", "help": "For scans without one."},
    "--unheard": {
        "type": float,
        "multiple": True,
        "metavar": "DBM",
        "help": "A level that means unheard, as 100, 0, -110 and -200 do.",
    },
    "--decimal": {"type": click.Choice([".", ","]), "help": "The decimal mark."},
    "--time-format": {
        "type": _time_format,
        "metavar": "FORM",
        "help": "s, ms, days or a pattern such as '%d/%m/%Y %H:%M'.",
    },
    "--encoding": {"type": _encoding, "metavar": "NAME", "help": "Of text that is not UTF-8."},
    "--sheet": {"metavar": "NAME", "help": "Read only this sheet of a workbook."},
    "--quality": {
        "type": click.Choice(["percent", "nmcli", "iwlist"]),
        "help": "The scale of whereami's signal quality.",
    },
}


class ReadingCommand(click.Command):
    """A command whose help lists the options for reading files in a section of their own."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, reading in (("Options", False), ("Options for reading files", True)):
            chosen = (p for p in self.get_params(ctx) if (p.opts[0] in _OPTIONS) == reading)
            with formatter.section(title):
                formatter.write_dl(list(filter(None, (p.get_help_record(ctx) for p in chosen))))


def input_options(command: F) -> F:
    """Adds the parameter `reading`, for ``open_source(path, reading)``."""

    @functools.wraps(command)
    def with_reading(*args: Any, **given: Any) -> Any:
        values = {key: given.pop(f"input_{key}") for key in map(_key, _OPTIONS)}
        try:
            values["columns"] = _columns(values.pop("column"))
        except ValueError as error:
            raise UserError(f"--column is not understood. {error}") from None
        values["georeference"] = values.pop("origin")
        reading = Options(**{key: value for key, value in values.items() if value is not None})
        return command(*args, reading=reading, **given)

    for flag, settings in reversed(_OPTIONS.items()):
        click.option(flag, f"input_{_key(flag)}", **settings)(with_reading)
    return cast(F, with_reading)


def _key(flag: str) -> str:
    return flag.removeprefix("--").replace("-", "_")
