"""What an agent and a server say to each other in an upload."""

import hashlib
import socket
from typing import Annotated

from msgspec import Meta, Struct

from surveydb.connection import Connection
from surveydb.records import Point, Scan, Seconds, Text, Waypoint

MAX_SCANS = 1000
"""Scans in one request."""
MAX_BYTES = 8 * 2**20
MAX_WAYPOINTS = 5000
TOKEN_VARIABLE = "COLLECTOR_TOKEN"

ScanList = Annotated[list[Scan], Meta(max_length=MAX_SCANS)]
Waypoints = Annotated[list[Waypoint], Meta(max_length=MAX_WAYPOINTS)]


class Clocks(Struct, omit_defaults=True):
    """The sender's clocks as it sends. They tell when its scans were taken, even if wrong."""

    time: Seconds | None = None
    boot: Text | None = None
    monotonic: Seconds | None = None


class VisitEdit(Struct, omit_defaults=True):
    """A visit that was moved, undone or extended after its scans were sent."""

    id: Text
    dropped: bool = False
    point: Point | None = None
    waypoints: Waypoints = []
    device: Text | None = None
    stated: Point | None = None
    """The visit's device and its first point, where its id alone may mean several."""


class Mark(Struct):
    """Where a server's survey stood: in which run of the server, and after which commit."""

    run: Text
    commit: Annotated[int, Meta(ge=0, le=2**53)]


class Upload(Struct, omit_defaults=True):
    """Scans to store. Sending the same ones again is harmless."""

    scans: ScanList
    clocks: Clocks | None = None
    edits: Annotated[list[VisitEdit], Meta(max_length=MAX_SCANS)] = []
    device: Text | None = None
    """The device of scans that name none. With no scans, it says that it is still running."""
    since: Mark | None = None
    """The mark of an earlier receipt, to ask whether the survey has been `restored` since."""


class Receipt(Struct):
    """Every scan of the upload is on the server's disk."""

    survey: str
    """Tells this server's survey from any other."""
    stored: int
    """How many scans were new."""
    may_label: bool
    labels_refused: str | None = None
    """Why the scans were stored without their points, if they were."""
    unknown_visits: list[str] = []
    mark: Mark | None = None
    restored: bool = False
    """The survey is a backup from before `since`, so it lacks scans that it had confirmed."""


def identity(file: Connection) -> str:
    """The `survey` of a server's receipts. A copy of the file has another: it may lack scans."""
    where = f"{file.note('id')} {socket.gethostname()} {file.path.resolve()!r}"
    return hashlib.sha256(where.encode()).hexdigest()[:32]
