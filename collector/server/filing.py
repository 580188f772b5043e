"""File uploads in the survey: each scan once, with its time on the server's clock."""

from dataclasses import dataclass, field

from msgspec.structs import replace

from collector.server.credentials import Credential
from surveydb.delivery import Clocks, Upload
from surveydb.errors import FileError, UserError
from surveydb.records import Scan
from surveydb.survey import Survey
from surveydb.taps.clocks import ClockTable, mark_seen
from surveydb.taps.labelling import Taps

NOT_A_SURVEYOR = (
    "a device token cannot change the survey. Use one from `collector token add --kind surveyor`."
)


@dataclass(slots=True)
class Delivery:
    """An upload, and what became of it."""

    upload: Upload
    credential: Credential
    arrived: float
    seen: list[float] = field(default_factory=list)
    """When each scan was taken."""
    fresh: list[bool] = field(default_factory=list)
    """Whether each scan reached a server of this survey for the first time."""
    stored: int = 0
    labels_refused: str | None = None
    unknown_visits: list[str] = field(default_factory=list)

    def clock_name(self, boot: str | None) -> str:
        return f"{self.credential.name}/{boot}"


def file_deliveries(survey: Survey, deliveries: list[Delivery]) -> bool:
    """Store them all, inside the caller's transaction. Return whether any label changed."""
    _date(survey, deliveries)
    labelled = False
    plain: list[tuple[Delivery, Scan]] = []
    for delivery in deliveries:
        scans = delivery.upload.scans
        if delivery.upload.edits or any(scan.point or scan.visit for scan in scans):
            if _add_labelled(survey, delivery):
                labelled = True
                continue
            scans = [replace(scan, point=None, visit=None, waypoints=()) for scan in scans]
        plain += [(delivery, scan) for scan in scans]
    for (delivery, _), new in zip(plain, survey.add([scan for _, scan in plain]), strict=True):
        delivery.stored += new
    return Taps(survey).label(_mark_seen(survey, deliveries)) or labelled


def _date(survey: Survey, deliveries: list[Delivery]) -> None:
    table = ClockTable(survey.file)
    behind = table.compare(
        [
            (delivery.clock_name(clocks.boot), clocks.monotonic, delivery.arrived)
            for delivery in deliveries
            if (clocks := delivery.upload.clocks) and clocks.boot and clocks.monotonic is not None
        ]
    )
    for delivery in deliveries:
        scans, clocks, now = delivery.upload.scans, delivery.upload.clocks, delivery.arrived
        if clocks is None and len(scans) == 1:  # A client that sends each scan as it is made.
            delivery.seen = [now]
            continue
        if ended := {delivery.clock_name(scan.boot) for scan in scans} - behind.keys():
            behind |= {name: known[0] for name, known in table.behind(list(ended)).items()}
        wall = (clocks or Clocks()).time
        delivery.seen = []
        for scan in scans:
            boot = behind.get(delivery.clock_name(scan.boot)) if scan.boot else None
            if boot is not None and scan.monotonic is not None:
                seen = scan.monotonic + boot
            else:
                seen = now if scan.time is None else scan.time + (0 if wall is None else now - wall)
            delivery.seen.append(min(seen, now))


def _mark_seen(survey: Survey, deliveries: list[Delivery]) -> dict[str, tuple[float, float]]:
    """Return the span of each device's scans."""
    sent = [
        (scan.id, seen, scan.device)
        for delivery in deliveries
        for scan, seen in zip(delivery.upload.scans, delivery.seen, strict=True)
    ]
    fresh: dict[str | None, bool] = dict.fromkeys(mark_seen(survey.file, sent), True)
    spans: dict[str, tuple[float, float]] = {}
    for delivery in deliveries:
        delivery.fresh = [fresh.pop(scan.id, False) for scan in delivery.upload.scans]
        for scan, seen in zip(delivery.upload.scans, delivery.seen, strict=True):
            first, last = spans.get(str(scan.device), (seen, seen))
            spans[str(scan.device)] = min(first, seen), max(last, seen)
    return spans


def _add_labelled(survey: Survey, delivery: Delivery) -> bool:
    """A label that cannot be taken must not cost the scans, or hold up those behind them."""
    if not delivery.credential.may_label:
        delivery.labels_refused = NOT_A_SURVEYOR
        return False
    owns, edits = delivery.credential.owns, delivery.upload.edits
    try:
        with survey.file.savepoint():
            stored = sum(survey.add(delivery.upload.scans))
            unknown = [edit.id for edit in edits if not survey.places.edit_visit(edit, owns)]
    except FileError:
        raise
    except UserError as error:
        delivery.labels_refused = str(error)
        return False
    delivery.stored, delivery.unknown_visits = stored, unknown
    return True
