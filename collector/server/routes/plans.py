"""Floor plans, rooms, and the site's place on Earth."""

import asyncio
import zlib
from typing import Annotated
from urllib.parse import urlencode

from msgspec import Meta, Struct
from starlette.responses import Response

from collector.server.endpoints import Call, Endpoint
from collector.server.images import MAX_IMAGE_BYTES, checked
from collector.server.replies import Refusal
from surveydb.errors import UserError
from surveydb.records import Floor, Metres, Text
from surveydb.rescaling import carry
from surveydb.site import Georeference, Plan, Room, Site
from surveydb.survey import Survey

SHAPE_TOLERANCE = 0.02
MAX_CORNERS = 1000

Length = Annotated[float, Meta(ge=0.01, le=1e6)]


class Storey(Struct, kw_only=True):
    floor: Floor | None = None
    building: Text | None = None


class Placement(Storey):
    left: Metres = 0.0
    bottom: Metres = 0.0
    width: Length | None = None
    height: Length | None = None


class Rescaling(Struct):
    left: Metres
    bottom: Metres
    width: Length
    height: Length
    carry: bool = True
    """Whether the floor's points, waypoints and rooms keep their places in the picture."""


class PlanEntry(Struct):
    floor: int | None
    building: str | None
    left: float
    bottom: float
    width: float
    height: float
    image: str | None
    """Its address, which changes when it does. Null for a blank grid."""


class RoomName(Storey):
    name: Text


class RoomOutline(RoomName):
    outline: Annotated[
        tuple[tuple[Metres, Metres], ...], Meta(min_length=3, max_length=MAX_CORNERS)
    ]


class Anchor(Struct):
    x: Metres
    y: Metres
    latitude: Annotated[float, Meta(ge=-89.9, le=89.9)]
    longitude: Annotated[float, Meta(ge=-180, le=180)]


class Anchors(Struct):
    a: Anchor
    b: Anchor


def plan_entry(plan: Plan) -> PlanEntry:
    address = None
    if plan.image:
        query = {"floor": plan.floor, "building": plan.building, "v": zlib.crc32(plan.image)}
        address = "/api/plans/image?" + urlencode({k: v for k, v in query.items() if v is not None})
    extent = plan.left, plan.bottom, plan.width, plan.height
    return PlanEntry(plan.floor, plan.building, *extent, address)


def _existing(plan: Plan | None) -> Plan:
    if plan is None:
        raise Refusal(404, "that floor has no plan. Add one.")
    return plan


async def put_plan(call: Call, query: Placement, body: bytes) -> PlanEntry:
    """Add or replace a floor's plan: a PNG or JPEG image, or no body for a blank grid.

    Without `width`, the image takes the metres of the one before it. `height` follows its shape.
    """
    image, media_type, shape = await asyncio.to_thread(checked, body) if body else (None, None, 0)

    def put(survey: Survey) -> PlanEntry:
        if query.width and (height := query.height or query.width * shape):
            extent = query.left, query.bottom, query.width, height
        elif not query.width and (old := survey.layout.plan(query.floor, query.building)):
            if shape and abs(shape * old.width / old.height - 1) > SHAPE_TOLERANCE:
                raise UserError("this image has another shape than the last. Set its scale anew.")
            extent = old.left, old.bottom, old.width, old.height
        else:
            raise UserError("a new plan needs its size in metres. Give `width` and `height`.")
        plan = Plan(query.floor, query.building, *extent, media_type, image)
        survey.add_site(Site([plan]))
        return plan_entry(plan)

    return await call.service.edit(put)


async def rescale_plan(call: Call, query: Storey, body: Rescaling) -> PlanEntry:
    """Change the metres that a plan covers."""

    def rescale(survey: Survey) -> PlanEntry:
        old = _existing(survey.layout.plan(query.floor, query.building))
        extent = body.left, body.bottom, body.width, body.height
        new = Plan(old.floor, old.building, *extent, old.media_type, old.image)
        if body.carry:
            carry(survey, old, new)
        survey.add_site(Site([new]))
        return plan_entry(new)

    return await call.service.edit(rescale)


async def _delete(call: Call, what: str, table: str, *which: object) -> None:
    def delete(survey: Survey) -> None:
        if not survey.layout.remove(table, *which):
            raise Refusal(404, f"there is no such {what}. Reload the page.")

    await call.service.edit(delete)


async def delete_plan(call: Call, query: Storey) -> None:
    """Remove a plan. Its floor's points stay."""
    await _delete(call, "plan", "plans", query.floor, query.building)


async def plan_image(call: Call, query: Storey) -> Response:
    """The picture of a plan."""
    service = call.service
    if service.editable:
        plan = await service.store.read(lambda s: s.layout.plan(query.floor, query.building))
    else:
        plan = service.maps.require().site.plan(query.floor, query.building)
    plan = _existing(plan if plan and plan.image else None)
    # A survey from elsewhere may call anything a picture.
    media_type = "image/jpeg" if plan.media_type == "image/jpeg" else "image/png"
    return Response(plan.image, media_type=media_type)


async def put_room(call: Call, body: RoomOutline) -> None:
    """Draw a room, in place of its namesake. Points inside it get its name as their zone."""
    room = Room(body.name, body.floor, body.building, body.outline)
    await call.service.edit(lambda survey: survey.add_site(Site(rooms=[room])))


async def delete_room(call: Call, query: RoomName) -> None:
    """Remove a room."""
    which = query.name, query.floor, query.building
    await _delete(call, "room", "rooms", *which)


async def put_georeference(call: Call, body: Anchors) -> Georeference:
    """Tie the site to latitude and longitude by two places. A `scale` far from 1 means a slip."""
    a, b = body.a, body.b
    tie = Georeference.through(
        (a.x, a.y), (a.latitude, a.longitude), (b.x, b.y), (b.latitude, b.longitude)
    )
    if not 1e-3 < tie.scale < 1e3:
        raise UserError("the two places lie far closer on one map than on the other. Check them.")
    await call.service.edit(lambda survey: survey.add_site(Site(georeference=tie)))
    return tie


async def delete_georeference(call: Call) -> None:
    """Untie the site from latitude and longitude."""
    await _delete(call, "georeference", "georeference")


endpoints = [
    Endpoint("PUT", "/api/plans", put_plan, max_bytes=MAX_IMAGE_BYTES),
    Endpoint("PATCH", "/api/plans", rescale_plan),
    Endpoint("DELETE", "/api/plans", delete_plan),
    Endpoint("GET", "/api/plans/image", plan_image),
    Endpoint("PUT", "/api/rooms", put_room),
    Endpoint("DELETE", "/api/rooms", delete_room),
    Endpoint("PUT", "/api/georeference", put_georeference),
    Endpoint("DELETE", "/api/georeference", delete_georeference),
]
