"""Figures on the floor plans."""

from collections.abc import Sequence
from itertools import chain, zip_longest

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from collector.arrays import Floats, Ints
from collector.maps import surfaces
from collector.maps.accesspoints import LEFT_OUT
from collector.maps.ap_positions import ap_positions
from collector.maps.fingerprints import Level
from collector.reports.drawing import BLUE, GREY, INK, ORANGE, RED, NothingToDraw, label
from collector.reports.sheet import Sheet, bounds, dots, key
from collector.reports.study import Study
from collector.reports.words import capital, counted, floor_name, metres
from surveydb.errors import UserError
from surveydb.records import Point

MOST_DOTS, MOST_ARROWS, MOST_NAMES = 3000, 40, 30
"""Dots in a panel, arrows for each inch of its width, and names in it."""
SIGNAL_PANELS = 6
"""APs shown unasked, unless there are more floors than this."""


def points(study: Study, floors: Sequence[Level]) -> Figure:
    aps = ap_positions(study.map.training)
    on = [aps.level == study.points.levels.index(level) for level in floors]
    titles = [
        _title(level, counted(len(study.rows(level)), "point"), counted(here.sum(), "AP"))
        for level, here in zip(floors, on, strict=True)
    ]
    boxes = [
        bounds(study, level, aps.xy[here & aps.given])
        for level, here in zip(floors, on, strict=True)
    ]
    sheet = Sheet(study, floors, titles, boxes)
    surveyed = key("surveyed point", "o", BLUE, mew=0)
    given = key("AP, as given", "^", INK, mew=0)
    estimated = key("AP, estimated", "^", ORANGE, mec=INK, mew=0.3)
    suspect = key("probably mislabelled", "o", RED, mfc="none", ms=7)
    for axes, level, here in zip(sheet.panels, floors, on, strict=True):
        rows = _some(study.rows(level), MOST_DOTS)
        dots(axes, study.points.xy[rows], surveyed, sheet.dot_size(len(rows)))
        size = min(5.5, 2 * sheet.dot_size(3 * here.sum()) + 1)
        dots(axes, aps.xy[here & aps.given], given, size)
        dots(axes, aps.xy[here & ~aps.given], estimated, size)
        dots(axes, _places_on([each.point for each in study.suspects], level), suspect)
        if sheet.inches > 3:
            _names(axes, study, level)
    drawn = np.any(on, axis=0)
    used = True, (drawn & aps.given).any(), (drawn & ~aps.given).any(), study.suspects
    entries = zip((surveyed, given, estimated, suspect), used, strict=True)
    sheet.legend(*(entry for entry, shown in entries if shown))
    return sheet.figure


def _names(axes: Axes, study: Study, level: Level) -> None:
    """Of the points, or else of the rooms, if they are few."""
    here = (study.points.points[row] for row in study.rows(level).tolist())
    names = {point.name: (point.x or 0.0, point.y or 0.0) for point in here if point.name}
    if not 0 < len(names) <= MOST_NAMES:
        rooms = [room for room in study.map.site.rooms if (room.building, room.floor) == level[:2]]
        names = {room.name: tuple(np.mean(room.outline, axis=0)) for room in rooms}
    for name, place in names.items() if len(names) <= MOST_NAMES else ():
        axes.annotate(
            label(name, 16), place, (0, 3), textcoords="offset points", ha="center", size=5.5
        )


def signal(study: Study, floors: Sequence[Level], aps: Sequence[str] | None = None) -> Figure:
    """Each AP on the floor that hears it best."""
    known, positions = study.points.aps, ap_positions(study.map.training)
    chosen = _named_aps(study, floors, aps) if aps else _telling_aps(study, floors)
    if not chosen:
        raise NothingToDraw("no AP was heard on this floor.")
    titles = []
    for level, ap in chosen:
        name = label(known.ids[ap], 24) + (
            f"  {label(known.ssids[ap], 16)}" * bool(known.ssids[ap])
        )
        where = label(capital(floor_name(level))) if len(study.floors) > 1 else ""
        titles.append(f"{name}\n{where}".strip())
    sheet = Sheet(study, [level for level, _ in chosen], titles)
    grids = [surfaces.signal(study.points, at.floor, at.building, ap) for at, ap in chosen]
    scale = ScalarMappable(Normalize(surfaces.UNHEARD_DBM, -35), "viridis")
    sheet.paint(grids, scale, "Signal (dBm); −100 is unheard")
    marks = {
        True: key("AP, as given", "^", "white", mec=INK, mew=0.6),
        False: key("AP, estimated", "^", ORANGE, mec=INK, mew=0.6),
    }
    used = {}
    for axes, (level, ap) in zip(sheet.panels, chosen, strict=True):
        if positions.level[ap] == study.points.levels.index(level):
            used[positions.given[ap]] = mark = marks[positions.given[ap]]
            dots(axes, positions.xy[[ap]], mark)
    sheet.legend(*used.values())
    return sheet.figure


def _telling_aps(study: Study, floors: Sequence[Level]) -> list[tuple[Level, int]]:
    """Loud APs that lie far from each other, with the floors taking turns."""
    points, positions = study.points, ap_positions(study.map.training)
    count = max(SIGNAL_PANELS, len(floors))
    loud = np.bincount(points.ap, (points.mean + 85).clip(0) ** 2 * points.share, len(points.aps))
    picks = []
    for level in floors:
        number = points.levels.index(level)
        here = np.flatnonzero(positions.level == number)
        if not len(here):
            here = np.unique(points.ap[points.level[points.row] == number])
        apart, chosen = np.full(len(here), 1e3), []
        for _ in range(min(count, len(here))):
            best = int(np.argmax(apart * (loud[here] + 1)))
            gaps = np.linalg.norm(positions.xy[here] - positions.xy[here[best]], axis=1)
            apart = np.minimum(apart, gaps)
            apart[best] = -1
            chosen.append((level, int(here[best])))
        picks.append(chosen)
    turns = [pick for pick in chain.from_iterable(zip_longest(*picks)) if pick]
    return sorted(turns[:count], key=lambda pick: floors.index(pick[0]))


def _named_aps(
    study: Study, floors: Sequence[Level], names: Sequence[str]
) -> list[tuple[Level, int]]:
    points, chosen = study.points, []
    for name in names:
        if (ap := points.aps.index[name]) == LEFT_OUT:
            raise UserError(f"the map leaves out {name}. `collector info` says why.")
        found = [ap] if ap >= 0 else [at for at, s in enumerate(points.aps.ssids) if s == name]
        if not found:
            raise UserError(f"the map has no AP {name}. `collector info --aps` lists them.")
        for ap in found[: 4 * SIGNAL_PANELS]:
            entries = points.ap == ap
            loudest = np.full(len(points.levels), -np.inf)
            np.maximum.at(loudest, points.level[points.row[entries]], points.mean[entries])
            chosen.append((floors[loudest[[*map(points.levels.index, floors)]].argmax()], ap))
    return chosen


def coverage(study: Study, floors: Sequence[Level]) -> Figure:
    sheet = Sheet(study, floors)
    grids = [surfaces.coverage(study.points, level.floor, level.building) for level in floors]
    scale = ScalarMappable(Normalize(0, max(_high(grids), 5)), "YlGnBu")
    sheet.paint(grids, scale, f"Radios heard at −{-surfaces.USABLE_DBM:g} dBm or more")
    return sheet.figure


def expected_error(study: Study, floors: Sequence[Level]) -> Figure:
    errors = study.validation.point_errors
    grids = [surfaces.expected_error(study.points, at.floor, at.building, errors) for at in floors]
    sheet = Sheet(study, floors)
    scale = ScalarMappable(Normalize(0, max(_high(grids), 1)), "YlOrRd")
    sheet.paint(grids, scale, f"Held-out error of {study.name} (m)")
    mark = key("survey here next", "o", "white", mec=INK, mew=0.7, ms=8)
    for axes, level in zip(sheet.panels, floors, strict=True):
        for number, suggestion in enumerate(study.suggestions, 1):
            if len(place := _places_on([suggestion.point], level)):
                dots(axes, place, mark)
                x, y = place[0]
                axes.text(x, y, str(number), ha="center", va="center_baseline", size=6)
                sheet.figure.legends.clear()
                sheet.legend(mark)
    return sheet.figure


def errors(study: Study, floors: Sequence[Level]) -> Figure:
    """One arrow for each true place, to the fix of one of its scans."""
    trial, scans = study.trial(), {}
    for level in floors:
        here = study.scans_on(level)
        if len(here := here[np.isfinite(trial.errors[here])]):
            scans[level] = here
    if not scans:
        raise NothingToDraw("no scan with coordinates was located on this floor.")
    titles = [_title(at, f"mean {metres(trial.errors[on].mean())}") for at, on in scans.items()]
    boxes = [bounds(study, level, trial.true_xy[here]) for level, here in scans.items()]
    sheet = Sheet(study, list(scans), titles, boxes)
    found = np.column_stack([trial.fixes.x, trial.fixes.y])
    true, strayed = key("true place", "o", INK, mew=0, ms=3), False
    for axes, (level, here) in zip(sheet.panels, scans.items(), strict=True):
        here = here[np.unique(trial.true_xy[here], axis=0, return_index=True)[1]]
        here = _some(here, round(MOST_ARROWS * sheet.inches * min(sheet.shape * 1.5, 1)))
        astray = [Level.of(trial.chosen[at]) != level for at in here.tolist()]
        strayed |= any(astray)
        surveyed = study.points.xy[_some(study.rows(level), MOST_DOTS)]
        dots(axes, surveyed, key("", "o", "#c9cfd6", mew=0), 0.8 * sheet.dot_size(len(surveyed)))
        start, way = trial.true_xy[here], found[here] - trial.true_xy[here]
        style = {"angles": "xy", "scale_units": "xy", "scale": 1, "units": "inches", "zorder": 4}
        colours = np.where(astray, RED, BLUE).tolist()
        axes.quiver(*start.T, *way.T, color=colours, width=0.008, headwidth=4.5, **style)
        dots(axes, start, true, 2.2 if sheet.inches > 3 else 1.5)
    arrows = [Line2D([], [], color=BLUE, label=f"to the fix of {study.name}")]
    arrows += [Line2D([], [], color=RED, label="to a fix on another floor")] * strayed
    sheet.legend(true, *arrows, key("surveyed point", "o", GREY, alpha=0.4, mew=0, ms=3))
    return sheet.figure


def _title(level: Level, *facts: str) -> str:
    name = label(capital(floor_name(level)))
    return (name + ("\n" if level.building else ": ") if name else "") + ", ".join(facts)


def _some(rows: Ints, most: int) -> Ints:
    return np.random.default_rng(0).permutation(rows)[:most]


def _places_on(places: Sequence[Point], level: Level) -> Floats:
    return np.array([(p.x, p.y) for p in places if Level.of(p) == level], float).reshape(-1, 2)


def _high(grids: Sequence[surfaces.Surface | None]) -> float:
    """The top of a colour scale that a few extremes do not stretch."""
    values = np.concatenate([[0.0], *(grid.values.ravel() for grid in grids if grid)])
    return float(np.nanquantile(values, 0.98))
