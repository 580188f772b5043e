"""What the page shows of a map: heat layers over a floor, and advice on the survey."""

import asyncio
import math
from functools import lru_cache

import numpy as np
from msgspec import Struct

from collector.evaluation.advice import Suggestion, Suspect, suggestions, suspects
from collector.evaluation.crossval import CrossValidation, cross_validate
from collector.fingerprints.table import Fingerprints, Storey
from collector.maps import surfaces
from collector.maps.radiomap import RadioMap
from collector.server.endpoints import Call, Endpoint
from collector.server.replies import Refusal
from surveydb.records import Floor, Text

SIGNAL_DBM = -90, -30
"""One scale for every AP, so that they can be compared."""
MOST_APS = 500
"""How many APs of a floor are offered, strongest first."""
STEPS = 255


class FloorQuery(Struct):
    floor: Floor | None = None
    building: Text | None = None


class SignalQuery(FloorQuery):
    ap: Text | None = None
    """By default, the strongest on the floor."""


class HeardAp(Struct):
    bssid: str
    ssid: str | None
    peak: int
    """Its highest mean dBm on the floor."""


class Layer(Struct, omit_defaults=True):
    """A grid of values over a box of metres."""

    left: float
    bottom: float
    width: float
    height: float
    columns: int
    cells: bytes
    """A byte a cell, top row first: 0 where nothing was surveyed, then 1 to 255 for `low` to
    `high`. Values outside that range are clipped."""
    low: float
    high: float
    ap: str | None = None
    aps: list[HeardAp] = []


class Advice(Struct):
    expected_error: float | None
    """Mean metres by cross-validation; null on a survey of names alone."""
    accuracy: float
    """The share of held-out scans that got the right name."""
    caveat: str | None
    suggestions: list[Suggestion]
    suspects: list[Suspect]


async def signal(call: Call, query: SignalQuery) -> Layer:
    """The mean dBm of one AP over a floor, and the APs to choose from."""
    return await asyncio.to_thread(_signal, call.service.maps.require().fingerprints, query)


async def coverage(call: Call, query: FloorQuery) -> Layer:
    """How many radios a scan hears at a usable level, over a floor."""
    points = call.service.maps.require().fingerprints
    return _layer(await asyncio.to_thread(surfaces.coverage, points, query.floor, query.building))


async def error(call: Call, query: FloorQuery) -> Layer:
    """The cross-validated error in metres, over a floor."""
    result = await validated(call.service.maps.require())
    errors = result.points, query.floor, query.building, result.point_errors
    return _layer(await asyncio.to_thread(surfaces.expected_error, *errors))


async def advice(call: Call) -> Advice:
    """The error to expect, where to survey next, and points that seem mislabelled."""
    return await _advice(call.service.maps.require())


def _signal(points: Fingerprints, query: SignalQuery) -> Layer:
    aps = points.aps
    here = np.array(
        [storey == Storey(query.building, query.floor, True) for storey in points.storeys]
    )
    entries = here[points.storey][points.row]
    peak = np.full(len(aps), -np.inf)
    np.maximum.at(peak, points.ap[entries], points.mean[entries])
    strongest = np.argsort(-peak, kind="stable")[: min(np.isfinite(peak).sum(), MOST_APS)].tolist()
    ap = int(peak.argmax()) if query.ap is None else aps.index[query.ap]
    if ap < 0:
        raise Refusal(404, f"the map does not use the AP {query.ap}. Choose another.")
    layer = _layer(surfaces.signal(points, query.floor, query.building, ap), SIGNAL_DBM)
    layer.ap = aps.ids[ap]
    layer.aps = [HeardAp(aps.ids[at], aps.ssids[at], round(peak[at])) for at in strongest]
    return layer


def _layer(surface: surfaces.Surface | None, scale: tuple[float, float] | None = None) -> Layer:
    if surface is None:
        raise Refusal(404, "the map has no points on this floor. Survey it, then rebuild the map.")
    values = surface.values
    low, high = scale or (math.floor(np.nanmin(values)), math.floor(np.nanmax(values)) + 1)
    steps = 1 + np.rint(np.clip((values - low) / (high - low), 0, 1) * (STEPS - 1))
    cells = np.nan_to_num(steps).astype(np.uint8).tobytes()
    return Layer(*surface[:4], values.shape[1], cells, low, high)


# These keep the task, not its result, so that pages that ask at once share the work.
@lru_cache(maxsize=1)
def validated(radio_map: RadioMap) -> asyncio.Task[CrossValidation]:
    return asyncio.create_task(asyncio.to_thread(lambda: cross_validate(radio_map.locator())))


@lru_cache(maxsize=1)
def _advice(radio_map: RadioMap) -> asyncio.Task[Advice]:
    async def advise() -> Advice:
        result = await validated(radio_map)
        advised = await asyncio.to_thread(lambda: (suggestions(result), suspects(result)))
        return Advice(result.expected_error, result.accuracy, result.caveat, *advised)

    return asyncio.create_task(advise())


endpoints = [
    Endpoint("GET", "/api/layers/signal", signal),
    Endpoint("GET", "/api/layers/coverage", coverage),
    Endpoint("GET", "/api/layers/error", error),
    Endpoint("GET", "/api/map/advice", advice),
]
