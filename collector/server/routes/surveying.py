"""The survey as the page shows and changes it: points, visits and walks."""

import time
from typing import Annotated

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from collector import algorithms
from collector.server.endpoints import Call, Endpoint
from collector.server.maps import MapState
from collector.server.replies import Refusal
from collector.server.routes.plans import PlanEntry, plan_entry
from collector.server.visits import Visit, describe
from surveydb.delivery import Waypoints
from surveydb.errors import UserError
from surveydb.records import Point, Seconds, Text, Waypoint
from surveydb.site import Georeference, Room, Site
from surveydb.survey import Survey
from surveydb.taps.arrivals import Undated, date_scans, undated
from surveydb.taps.clocks import compare_clocks
from surveydb.taps.labelling import Progress, Tap, Taps

MAX_DELAY_S = 366 * 86_400

Key = Annotated[int, Meta(ge=1, le=2**53)]
VisitId = Annotated[str, Meta(pattern=r"^[A-Za-z0-9_-]{8,64}$")]


class PointEntry(Struct):
    key: int
    point: Point
    visits: int
    scans: int


class Walk(Struct):
    id: str
    device: str | None
    scans: int
    waypoints: list[Waypoint]


class Overview(Struct):
    name: str
    editable: bool
    plans: list[PlanEntry]
    rooms: list[Room]
    georeference: Georeference | None
    points: list[PointEntry]
    walks: list[Walk]
    visits: list[Visit]
    algorithms: list[str]
    default_algorithm: str
    map: MapState
    undated: list[Undated]
    """Scans that no tap takes until `PUT /api/undated` says when they were taken."""


class Owner(Struct):
    device: Text | None = None
    """Whose visit is meant, if several devices have used its id."""


class Dating(Struct, forbid_unknown_fields=True):
    """When the first scan was taken. With neither `time` nor `tap`, the scans are left out."""

    device: Text
    boot: Text | None = None
    time: Annotated[float, Meta(ge=0, le=1e11)] | None = None
    """In Unix seconds."""
    tap: Text | None = None
    """As the visit with this id began."""


class VisitWish(Struct):
    """A visit to `point`, or else a walk. Times are seconds on any one clock of the sender."""

    device: Text
    now: Seconds
    start: Seconds
    end: Seconds | None = None
    point: Point | None = None
    samples: Annotated[int, Meta(ge=1, le=10_000)] = 30
    waypoints: Waypoints = msgspec.field(default_factory=list)


def _surveyed(survey: Survey) -> tuple[Site, list[PointEntry], list[Walk], list[Undated]]:
    places = survey.places
    visits = places.visits()
    visited = {visit.point_key for visit in visits}
    points = [PointEntry(*stored) for stored in places.points() if stored.key in visited]
    walks: dict[str | int, Walk] = {}
    for visit in (each for each in visits if each.point_key is None):
        if begun := walks.get(which := visit.tap or visit.key):  # The device rebooted on the way.
            begun.scans += visit.scans
        else:
            walks[which] = Walk(visit.id, visit.device, visit.scans, places.waypoints(visit.key))
    return survey.site(), points, list(walks.values()), undated(survey.file)


async def overview(call: Call) -> Overview:
    """All that there is to draw."""
    service = call.service
    if service.editable:
        site, points, walks, doubts = await service.store.read(_surveyed)
        visits = await service.visits()
    else:
        radio_map = service.maps.require()
        surveyed = zip(radio_map.fingerprints.points, radio_map.fingerprints.scans, strict=True)
        points = [PointEntry(key, at, 1, int(n)) for key, (at, n) in enumerate(surveyed, 1)]
        site, walks, visits, doubts = radio_map.site, [], [], []
    return Overview(
        service.name,
        service.editable,
        list(map(plan_entry, site.plans)),
        site.rooms,
        site.georeference,
        points,
        walks,
        visits,
        algorithms.names(),
        algorithms.DEFAULT,
        service.maps.state(),
        doubts,
    )


async def put_visit(call: Call, id: VisitId, body: VisitWish) -> Visit:
    """File a device's scans of a span of time under a point or a walk, whenever they arrive.

    The sender makes the id, and sends the whole visit again whenever it changes.
    """
    arrived = time.time()
    if body.point and body.waypoints:
        raise UserError("a visit has a point or waypoints, not both. Make two visits.")
    times = body.start, body.end or body.start, *(mark.monotonic for mark in body.waypoints)
    if max(abs(moment - body.now) for moment in times) > MAX_DELAY_S:
        raise UserError("a time is over a year from `now`. Give them all in seconds of one clock.")

    def tap(survey: Survey) -> Progress:
        behind = compare_clocks(survey.file, [(("", id), body.now, arrived)])["", id]
        moments = {round(mark.monotonic + behind, 2): mark for mark in body.waypoints}
        marks = [replace(moments[moment], monotonic=moment) for moment in sorted(moments)]
        end = None if body.end is None else body.end + behind
        samples = body.samples if body.point else None
        taps = Taps(survey)
        taps.put(Tap(id, body.device, body.start + behind, end, samples, marks), body.point)
        return taps.progress(id)

    return describe(await call.service.edit(tap), call.service.devices)


async def put_undated(call: Call, body: Dating) -> None:
    """Say when a boot's undated scans were taken, so that taps can take them. Send it again to
    change the answer."""
    if body.time is not None and (body.tap or body.time > time.time()):
        raise UserError("give a `time` that has passed, or a `tap`, but not both.")

    def mend(survey: Survey) -> None:
        taps = Taps(survey)
        start = taps.start_of(body.tap) if body.tap else body.time
        if body.tap and start is None:
            raise Refusal(404, "the survey has no such tap. Reload the page.")
        first = start and start + 1e-3  # Or rounding might put it just before the tap.
        if not date_scans(survey.file, body.device, body.boot, first):
            raise Refusal(404, "that boot of that device has no undated scans. Reload the page.")
        taps.label_again(body.device)

    await call.service.edit(mend)


async def _drop_visit(call: Call, visit: str, device: str | None, dropped: bool) -> None:
    def drop(survey: Survey) -> None:
        found = survey.places.visits_called(visit)
        if device is None:  # A tap is meant before a device's visit that has taken its id.
            found = [v for v in found if v.tap] or [v for v in found if not v.device] or found
        else:
            found = [each for each in found if each.device == device]
        if not found:
            raise Refusal(404, "the survey has no such visit. Reload the page.")
        if len({each.device for each in found}) > 1:
            raise Refusal(409, "several devices have a visit with that id. Give `device`.")
        survey.places.drop_visits([each.key for each in found], dropped)

    await call.service.edit(drop)


async def undo_visit(call: Call, id: Text, query: Owner) -> None:
    """Leave a visit out of the survey. Its scans stay."""
    await _drop_visit(call, id, query.device, True)


async def restore_visit(call: Call, id: Text, query: Owner) -> None:
    """Bring back a visit that was undone."""
    await _drop_visit(call, id, query.device, False)


async def _edit_point(call: Call, key: int, point: Point | None, dropped: bool = False) -> None:
    def edit(survey: Survey) -> None:
        if not survey.places.has_point(key):
            raise Refusal(404, f"the survey has no point number {key}. Reload the page.")
        if point:
            survey.places.update_point(key, point)
        else:
            survey.places.drop_point(key, dropped)

    await call.service.edit(edit)


async def put_point(call: Call, key: Key, body: Point) -> None:
    """Move or rename a point. Its scans follow."""
    await _edit_point(call, key, body)


async def drop_point(call: Call, key: Key) -> None:
    """Leave a point out of the survey. Its scans stay."""
    await _edit_point(call, key, None, dropped=True)


async def restore_point(call: Call, key: Key) -> None:
    """Bring back a point that was dropped."""
    await _edit_point(call, key, None)


endpoints = [
    Endpoint("GET", "/api/site", overview),
    Endpoint("PUT", "/api/visits/{id}", put_visit),
    Endpoint("DELETE", "/api/visits/{id}", undo_visit),
    Endpoint("POST", "/api/visits/{id}/restore", restore_visit),
    Endpoint("PUT", "/api/undated", put_undated),
    Endpoint("PUT", "/api/points/{key}", put_point),
    Endpoint("DELETE", "/api/points/{key}", drop_point),
    Endpoint("POST", "/api/points/{key}/restore", restore_point),
]
