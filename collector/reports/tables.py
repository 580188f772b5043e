"""The report's tables."""

from collections.abc import Callable

import numpy as np

from collector.fingerprints.table import Storey
from collector.reports.markup import Html, table, tag
from collector.reports.study import Score, Study
from collector.reports.summary import Summary
from collector.reports.words import capital, floor_name, percent
from surveydb.records import Point

MOST_ROWS = 300

_METRES = {"mean": "Mean", "std": "SD", "median": "Median", "p67": "67%", "p75": "75%"}
_METRES |= {"p95": "95%", "max": "Largest", "ipin_score": "IPIN"}
_SHARES = {"floor_accuracy": "Right floor", "building_accuracy": "Right building"}
_SHARES |= {"point_accuracy": "Right name", "radius_coverage": "In radius"}


def stated(score: Score, spell: Callable[[float], str]) -> tuple[str, Html]:
    """The value, and its interval in small print."""
    low, high = map(spell, score.interval or (0, 0))
    return spell(score.value), tag("small", f"{low.rstrip('% m')}–{high}" * (low != high))


def metrics(study: Study) -> Html:
    """The least of each error is bold."""
    storeys, scores = study.floor_confusion.places, study.scores
    telling = {
        "floor_accuracy": len({storey.floor for storey in storeys}) > 1,
        "building_accuracy": len({storey.building for storey in storeys}) > 1,
        "radius_coverage": study.test is not None,  # It was calibrated on the held-out scans.
        "point_accuracy": bool(study.room_confusion.places),
    }
    titles = {key: text for key, text in (_METRES | _SHARES).items() if telling.get(key, True)}
    missed = any(row["located"].value < row["scans"].value for row in scores.values())

    def cell(row: dict[str, Score], key: str) -> Html | None:
        if key not in row:
            return None
        value, interval = stated(row[key], percent if key in _SHARES else "{:.2f}".format)
        least = min(other[key].value for other in scores.values() if key in other)
        best = key in _METRES and len(scores) > 1 and row[key].value == least
        return tag("b" if best else "span", value, interval)

    rows = (
        [name, *(cell(row, key) for key in titles), f"{row['located'].value:,}" * missed]
        for name, row in scores.items()
    )
    return table(["Algorithm", *titles.values(), "Located"], rows)


def floors(study: Study, summary: Summary) -> Html:
    rows = []
    for floor in summary.floors:
        storey = Storey(floor.building, floor.floor, True)
        size = None if floor.width is None else f"{floor.width:,.0f} × {floor.depth:,.0f} m"
        counts = (f"{count:,}" for count in (floor.points, floor.scans, floor.aps))
        name = capital(floor_name(storey)) or "The site"
        rows.append([name, size, *counts, *_floor_scores(study, storey)])
    tried = "Test scans" if study.test is not None else "Held out"
    header = "Floor", "Area", "Points", "Scans", "APs", tried, "Mean error", "Right floor"
    return table(header, rows)


def _floor_scores(study: Study, storey: Storey) -> list[str | None]:
    if not study.scored or not len(scans := study.scans_on(storey)):
        return [None] * 3
    errors, (places, true, chosen) = study.trial().errors[scans], study.floor_confusion
    error = f"{np.nanmean(errors):.2f} m" if np.isfinite(errors).any() else None
    put = chosen[true == places.index(storey)] if storey in places and len(places) > 1 else []
    right = percent(np.equal(put, places.index(storey)).mean()) if len(put) else None
    return [f"{len(scans):,}", error, right]


def suggestions(study: Study) -> Html:
    rows = (
        [f"{number}.", tag("code", each.point.label), _floor_of(each.point), capital(each.reason)]
        for number, each in enumerate(study.suggestions, 1)
    )
    return table(["", "Place", "Floor", "Why"], rows, texts=4)


def suspects(study: Study) -> Html:
    rows = (
        [tag("code", each.point.label), _floor_of(each.point), capital(each.reason)]
        for each in study.suspects[:MOST_ROWS]
    )
    return table(["Point", "Floor", "Why"], rows, texts=3)


def _floor_of(point: Point) -> str:
    return capital(floor_name(Storey.of(point)))


def aps(study: Study, summary: Summary) -> Html:
    positions, rows = study.map.training.ap_positions, []
    for ap in summary.aps[:MOST_ROWS]:
        at = study.points.aps.index[ap.id]
        (x, y), storey = positions.xy[at], positions.storey[at]
        place = [
            f"{x:.1f}, {y:.1f}",
            floor_name(study.points.storeys[storey]) if storey >= 0 else "",
        ]
        where = ", ".join(filter(None, place)) + " (given)" * bool(positions.given[at])
        numbers = ap.frequency, f"{ap.scans:,}", f"−{-ap.strongest:.0f}"
        rows.append([ap.id, ap.ssid, None if np.isnan(x) else where, *numbers])
    return table(["AP", "SSID", "Position", "MHz", "Scans", "Strongest dBm"], rows, texts=3)
