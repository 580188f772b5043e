"""How the two published methods located one scan, step by step."""

from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from collector.algorithms.tally import tally
from collector.arrays import Floats
from collector.maps.fingerprints import Level
from collector.maps.queries import Queries
from collector.reports import drawing
from collector.reports.drawing import BLUE, GREEN, GREY, INK, ORANGE, RED, NothingToDraw, label
from collector.reports.sheet import Sheet, around, dots, key
from collector.reports.study import Study
from collector.reports.words import counted, metres
from collector.scans.joining import averaged, completed
from collector.trust.holdout import folds
from surveydb.errors import UserError

CANDIDATES = 12
"""Of this many scans nearest the median error, the one with most to show is drawn."""
CURVES = 6

_TRUTH = key("truth", "*", RED, ms=10, mec="white", mew=0.5)
_FIX = key("fix", "X", INK, ms=7, mec="white", mew=0.5)
_SURVEYED = key("surveyed point", "o", "#b9c0c9", ms=2.5, mew=0)


class Example(NamedTuple):
    algorithm: Any
    query: Queries
    steps: dict[str, Any]
    level: Level
    truth: Floats
    fix: Floats

    @property
    def outcome(self) -> str:
        return f"{metres(float(np.linalg.norm(self.fix - self.truth)))} off"


def _examples(study: Study, name: str, scan: int | None) -> Iterator[Example]:
    """Typical scans, or the one asked for. Without a test, the map is refitted without them."""
    trial, algorithm = study.trial(name), study.locator(name).algorithm
    if scan is not None and (study.test is None or not 1 <= scan <= len(trial.truth)):
        raise UserError(f"--scan counts the scans of a TEST, from 1 to {len(trial.truth):,}.")
    if study.test is None:
        fold = folds(study.map.training)[0]  # Its scans come first in the trial.
        algorithm = type(algorithm)(fold.rest, algorithm.settings)
    errors = trial.errors if study.test is not None else trial.errors[: len(fold.truth)]
    if not np.isfinite(errors if scan is None else errors[scan - 1]).any():
        raise NothingToDraw(f"{name} gave no position in metres. Try `locate --explain`.")
    typical = np.argsort(np.abs(errors - np.nanmedian(trial.errors)))[:CANDIDATES]
    chosen = (
        np.sort(typical[np.isfinite(errors[typical])]) if scan is None else np.array([scan - 1])
    )
    if study.test is None:
        queries = [fold.scans.take(chosen[[at]]) for at in range(len(chosen))]
    else:
        queries = list(_test_scans(study, chosen.tolist()))
    for at, query in zip(chosen.tolist(), queries, strict=True):
        found = tally(algorithm.points, algorithm.locate(query))
        level = Level.of(algorithm.points.points[found.point[0]])
        places = trial.true_xy[[at]], np.column_stack([found.x, found.y])
        yield Example(algorithm, query, algorithm.explain(query), level, *places)


def _test_scans(study: Study, wanted: list[int]) -> Iterator[Queries]:
    for chunk in averaged(completed(study.test or ()), study.average):
        rows = np.flatnonzero([head.point is not None for head in chunk.heads])
        for at in wanted:
            if 0 <= at < len(rows):
                yield Queries.of(study.points.aps, chunk.take(rows[[at]]))
        wanted = [at - len(rows) for at in wanted]


def _xy(places: Sequence[dict[str, Any]]) -> Floats:
    return np.array([(place["x"], place["y"]) for place in places], float).reshape(-1, 2)


def _close_up(study: Study, example: Example, titles: list[str], *shown: Floats) -> Sheet:
    """Panels of the same few metres, with the surveyed points and the truth."""
    points = example.algorithm.points
    box = np.array(around(np.vstack([example.truth, example.fix, *shown]), points.spacing))
    middle, size = box.reshape(2, 2).mean(axis=1), np.ptp(box.reshape(2, 2), axis=1)
    half = np.maximum(size, (size[1] * 1.1, size[0] * 0.6)) / 2
    left, bottom, right, top = *(middle - half), *(middle + half)
    boxes = [(left, right, bottom, top)] * len(titles)
    sheet = Sheet(study, [example.level] * len(titles), titles, boxes, columns=len(titles))
    near = (np.abs(points.xy - middle) <= half).all(axis=1)
    near &= points.level == points.levels.index(example.level)
    for axes in sheet.panels:
        dots(axes, points.xy[near], _SURVEYED, min(2.5, sheet.dot_size(near.sum())))
    return sheet


def wknn_sap(study: Study, scan: int | None = None) -> Figure:
    example = max(
        _examples(study, "wknn-sap", scan),
        key=lambda e: bool(e.steps["isolated"]) + min(len(e.steps["clusters"]), 3),
    )
    steps = example.steps

    def members(cluster: dict[str, Any]) -> Floats:
        return _xy([at for at in steps["clustered"] if at["cluster"] == cluster["cluster"]])

    clusters, delegate = [*map(members, steps["clusters"])], members(steps["delegate"])
    neighbours, isolated = _xy(steps["neighbours"]), _xy(steps["isolated"])
    titles = [
        f"1. {counted(len(neighbours), 'neighbour')}, {len(isolated)} isolated",
        f"2. {counted(len(clusters), 'cluster')}",
        f"3. Delegate of {len(delegate)}; fix {example.outcome}",
    ]
    sheet = _close_up(study, example, titles, neighbours, isolated)
    first, second, third = sheet.panels
    near = key("neighbour", "o", BLUE, mew=0)
    lone = key("isolated, so dropped", "x", ORANGE, ms=7, mew=1.4)
    member = key("in the delegate cluster", "o", GREEN, mew=0)
    final = key("averaged", "o", INK, mfc="none", ms=7, mew=0.7)
    dots(first, neighbours, near)
    dots(first, isolated, lone)
    looks = cycle(zip(drawing.SERIES[3:], "sD^v<>", strict=False))
    for cluster, (colour, marker) in zip(clusters, looks, strict=False):
        look = member if np.array_equal(cluster, delegate) else key("", marker, colour, mew=0)
        for place in cluster:
            spoke = np.column_stack([place, cluster.mean(axis=0)])
            second.add_line(Line2D(*spoke, color=look.get_color(), lw=0.5, alpha=0.6))
        dots(second, cluster, look)
    dots(third, delegate, member)
    dots(third, _xy(steps["final_points"]), final)
    dots(third, example.fix, _FIX)
    for axes in sheet.panels:
        dots(axes, example.truth, _TRUTH)
    sheet.legend(_SURVEYED, near, lone, member, final, _FIX, _TRUTH)
    return sheet.figure


def _wsknn_example(study: Study, scan: int | None) -> Example:
    def moves(example: Example) -> tuple[int, int]:
        return min(len(example.steps["ranges"]), CURVES), len(example.steps["path"])

    return max(_examples(study, "wsknn", scan), key=moves)


def wsknn(study: Study, scan: int | None = None) -> Figure:
    example = _wsknn_example(study, scan)
    steps, algorithm = example.steps, example.algorithm
    corners = np.reshape(steps["subarea"]["box"], (2, 2))
    floor = [place for place in steps["neighbours"] if place["floor"] == example.level.floor]
    neighbours, selected = _xy([p for p in floor if p["x"] is not None]), _xy(steps["selected"])
    path, rough = _xy(steps["path"]), _xy([steps["rough_point"]])
    titles = [
        f"1. {counted(len(neighbours), 'neighbour')}, {len(selected)} selected",
        f"2. Objective over {counted(len(steps['ranges']), 'AP')}; fix {example.outcome}",
    ]
    sheet = _close_up(study, example, titles, corners, selected)
    first, second = sheet.panels
    dropped = key("dropped", "o", BLUE, mfc="none", mew=0.7)
    kept, start = key("selected", "o", BLUE, mew=0), key("start", "s", ORANGE, mec=INK, mew=0.5)
    side = algorithm.settings.square_m
    square = Rectangle(rough[0] - side / 2, side, side, fill=False, ec=BLUE, ls="--", lw=0.7)
    square.set_label("selection square")
    first.add_patch(square)
    dots(first, neighbours, dropped)
    dots(first, selected, kept)
    if steps["ranges"]:
        _objective(second, example)
    area = Rectangle(corners[0], *np.ptp(corners, axis=0), fill=False, ec=INK, lw=0.7, zorder=2.5)
    area.set_label("subarea")
    second.add_patch(area)
    way = second.add_line(Line2D(*path.T, color=ORANGE, lw=1.3, zorder=3, label="search"))
    for axes in sheet.panels:
        dots(axes, path[:1], start)
        dots(axes, example.truth, _TRUTH)
    dots(second, example.fix, _FIX)
    sheet.legend(kept, dropped, square, start, area, way, _FIX, _TRUTH)
    return sheet.figure


def _objective(axes: Axes, example: Example) -> None:
    """Darker is lower. Each shade covers an equal area, which brings out the valley."""
    xs, ys = np.linspace(*axes.get_xlim(), 80), np.linspace(*axes.get_ylim(), 60)
    values = example.algorithm.surface(example.query, xs, ys)
    levels = np.unique(np.quantile(values, np.linspace(0, 1, 11) ** 2))
    if len(levels) > 1:
        shades = [(BLUE, alpha) for alpha in np.linspace(0.6, 0.02, len(levels) - 1)]
        axes.contourf(xs, ys, values, levels, colors=shades, zorder=1)


def curves(study: Study, scan: int | None = None) -> Figure:
    """Those of the APs that the scan heard loudest."""
    example = _wsknn_example(study, scan)
    heard = sorted(example.steps["ranges"], key=lambda term: -term["rssi"])[:CURVES]
    if not heard:
        raise NothingToDraw("wsknn has no curve for this scan: too few points heard its APs.")
    fitted = example.algorithm.fitted_curves(example.steps["subarea"]["number"])
    by_ap = {curve["bssid"]: curve for curve in fitted}
    rows = 1 + (len(heard) > 3)
    columns, height = -(-len(heard) // rows), 1.35 * rows + 0.55
    figure = Figure((drawing.PAGE_IN, height))
    margins = {"left": 0.07, "right": 0.98, "bottom": 0.68 / height, "top": 1 - 0.2 / height}
    grid = figure.add_gridspec(rows, columns, hspace=0.5, wspace=0.2, **margins)
    surveyed = key("point of the subarea", "o", GREY, ms=2.5, mew=0)
    scanned = key("this scan", "D", RED, ms=4, mew=0)
    for at, term in enumerate(heard):
        axes, curve = figure.add_subplot(grid[at]), by_ap[term["bssid"]]
        (line,) = axes.plot(curve["rssi"], curve["metres"], color=BLUE, label="fitted curve")
        dots(axes, np.column_stack([curve["surveyed_rssi"], curve["surveyed_metres"]]), surveyed)
        read = np.interp(term["rssi"], curve["rssi"], curve["metres"])
        dots(axes, np.array([[term["rssi"], read]]), scanned)
        axes.autoscale()
        axes.set_title(label(term["bssid"]), size=7)
        axes.set(ylabel="Distance (m)" * (at % columns == 0))
        axes.set(xlabel="Signal (dBm)" * (at + columns >= len(heard)))
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    figure.legend(handles=[surveyed, line, scanned], loc="lower left", ncols=3)
    return figure
