"""The figures by name."""

from collections.abc import Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple

from collector.files import StrPath, replacing
from surveydb.errors import UserError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from collector.fingerprints.table import Storey
    from collector.reports.study import Study

MOST_FLOORS = 20
"""Panels in one figure. Of more floors, the largest are drawn."""
FILE_TYPES = "png", "svg", "pdf"


class Kind(NamedTuple):
    function: str
    about: str
    options: tuple[str, ...] = ()


_ON_PLANS = "floor", "building"
FIGURES = {
    "points": Kind("plans:points", "Surveyed points and AP positions", _ON_PLANS),
    "signal": Kind("plans:signal", "A heatmap for each AP", (*_ON_PLANS, "ap")),
    "coverage": Kind("plans:coverage", "How many radios are heard well", _ON_PLANS),
    "expected-error": Kind("plans:expected_error", "Held-out error over the floor", _ON_PLANS),
    "errors": Kind("plans:errors", "Arrows from true places to their fixes", _ON_PLANS),
    "cdf": Kind("accuracy:cdf", "The error distribution of each algorithm"),
    "radius": Kind("accuracy:radius", "Errors against the stated radius"),
    "probability": Kind("accuracy:probability", "Right names against the stated probability"),
    "floors": Kind("accuracy:floors", "Floor confusion"),
    "rooms": Kind("accuracy:rooms", "Confusion of named points"),
    "fingerprints": Kind("signals:fingerprints", "Each AP's signal in each named room"),
    "similarity": Kind("signals:similarity", "AP-set similarity, over time and between places"),
    "wknn-sap": Kind("steps:wknn_sap", "One scan's neighbours, clusters and delegate", ("scan",)),
    "wsknn": Kind("steps:wsknn", "One scan's start, objective and search path", ("scan",)),
    "wsknn-curves": Kind("steps:curves", "The fitted curves behind that objective", ("scan",)),
}


def draw(
    study: "Study",
    name: str,
    floor: int | None = None,
    building: str | None = None,
    ap: Sequence[str] = (),
    scan: int | None = None,
) -> "Figure":
    """One of FIGURES. `ap` holds ids or SSIDs, and `scan` counts a test's scans from 1."""
    from collector.reports.drawing import styled

    if (kind := FIGURES.get(name)) is None:
        raise UserError(f"there is no figure {name!r}. Choose from {', '.join(FIGURES)}.")
    given = {"floor": floor, "building": building, "ap": ap or None, "scan": scan}
    for option, value in given.items():
        if value is not None and option not in kind.options:
            takers = ", ".join(other for other in FIGURES if option in FIGURES[other].options)
            raise UserError(f"{name} takes no --{option}. That is for: {takers}.")
    arguments: list[Any] = (
        [_floors(study, name, floor, building)] if "floor" in kind.options else []
    )
    arguments += [given[option] for option in ("ap", "scan") if option in kind.options]
    with styled():
        figure: Figure = resolve_name(f"collector.reports.{kind.function}")(study, *arguments)
    return figure


def save_figure(study: "Study", name: str, path: StrPath, dpi: int = 300, **options: Any) -> None:
    """Draw a figure into a PNG, SVG or PDF file. The options are those of :func:`draw`."""
    from collector.reports.drawing import encode

    kind = file_type(path)
    data = encode(draw(study, name, **options), kind, dpi)
    with replacing(path) as file:
        file.write(data)


def file_type(path: StrPath) -> str:
    if (kind := Path(path).suffix[1:].lower()) not in FILE_TYPES:
        raise UserError(f"{path} is no name for a figure. End it in .png, .svg or .pdf.")
    return kind


def _floors(study: "Study", name: str, floor: int | None, building: str | None) -> "list[Storey]":
    from collector.reports.drawing import NothingToDraw
    from collector.reports.words import floor_name, listed

    if not study.floors:
        raise NothingToDraw("this map has names but no coordinates. Try `rooms` or `fingerprints`.")
    chosen = [
        at for at in study.floors if floor in (None, at.floor) and building in (None, at.building)
    ]
    if not chosen:
        known = listed([floor_name(at) or "one floor with no number" for at in study.floors], 15)
        raise UserError(f"the map has no such floor. It has: {known}.")
    contents = study.scans_on if name == "errors" else study.rows
    largest = sorted(chosen, key=lambda storey: -len(contents(storey)))[:MOST_FLOORS]
    return [storey for storey in chosen if storey in largest]
