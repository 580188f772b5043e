"""File uploads in the survey: each scan once, with its time on the server's clock."""

from dataclasses import dataclass, field
from functools import partial
from itertools import islice

from msgspec.structs import replace

from collector.server.credentials import Credential
from collector.server.dating import date
from surveydb.batch import Batch
from surveydb.delivery import Upload, VisitEdit
from surveydb.errors import FileError, UserError
from surveydb.records import Scan, is_uuid
from surveydb.storing import Storer
from surveydb.survey import Survey
from surveydb.taps.arrivals import Arrival, mark_seen
from surveydb.taps.clocks import ClockTable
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
    undated: list[bool] = field(default_factory=list)
    """Whether that is only a guess."""
    keys: list[int] = field(default_factory=list)
    fresh: list[bool] = field(default_factory=list)
    """Whether each scan reached a server of this survey for the first time."""
    stored: int = 0
    restored: bool = False
    labels_refused: str | None = None
    unknown_visits: list[str] = field(default_factory=list)


def file_deliveries(survey: Survey, deliveries: list[Delivery]) -> bool:
    """Store them all, inside the caller's transaction. Return whether any label changed."""
    taps = Taps(survey)
    _date(survey, deliveries)
    _doubt_backdated(taps, deliveries)
    labelled = False
    plain: list[Delivery] = []
    bare: list[Scan] = []
    for delivery in deliveries:
        scans = delivery.upload.scans
        if delivery.upload.edits or any(scan.point or scan.visit for scan in scans):
            if _add_labelled(survey, delivery):
                labelled = True
                continue
            scans = [replace(scan, point=None, visit=None, waypoints=()) for scan in scans]
        plain.append(delivery)
        bare += scans
    stored = Storer(survey.file).store(Batch.of(bare))
    keys, new = iter(stored[0]), iter(stored[1])
    for delivery in plain:
        count = len(delivery.seen)
        delivery.keys, delivery.stored = list(islice(keys, count)), sum(islice(new, count))
    return taps.label(_mark_seen(survey, deliveries)) or labelled


def _date(survey: Survey, deliveries: list[Delivery]) -> None:
    table = ClockTable(survey.file)
    behind = table.compare(
        [
            ((delivery.credential.name, clocks.boot), clocks.monotonic, delivery.arrived)
            for delivery in deliveries
            if (clocks := delivery.upload.clocks) and clocks.boot and clocks.monotonic is not None
        ]
    )
    boots = {(d.credential.name, s.boot) for d in deliveries for s in d.upload.scans if s.boot}
    if ended := list(boots - behind.keys()):
        behind = {name: known[0] for name, known in table.behind(ended).items()} | behind
    for delivery in deliveries:
        scans, clocks, now = delivery.upload.scans, delivery.upload.clocks, delivery.arrived
        for scan in scans:
            lack = behind.get((delivery.credential.name, scan.boot or ""))
            seen, undated = date(scan, clocks, lack, now, alone=len(scans) == 1)
            delivery.seen.append(seen)
            delivery.undated.append(undated)
            if scan.clock is None:
                scan.time = now


def _doubt_backdated(taps: Taps, deliveries: list[Delivery]) -> None:
    """A device sends its scans in order. So it cannot put others into a tap that it has passed."""
    guests = [delivery for delivery in deliveries if delivery.credential.kind != "owner"]
    closed = taps.closed({str(scan.device) for each in guests for scan in each.upload.scans})
    for delivery in guests if closed else ():
        for at, scan in enumerate(delivery.upload.scans):
            spans = closed.get(str(scan.device), ())
            delivery.undated[at] |= any(a <= delivery.seen[at] <= b for a, b in spans)


def _mark_seen(survey: Survey, deliveries: list[Delivery]) -> dict[str, tuple[float, float]]:
    """Return the span of each device's fresh scans."""
    arrivals = [
        Arrival(key, str(scan.device), seen, undated)
        for each in deliveries
        for scan, key, seen, undated in zip(
            each.upload.scans, each.keys, each.seen, each.undated, strict=True
        )
    ]
    fresh = dict.fromkeys(mark_seen(survey.file, arrivals), True)
    spans: dict[str, tuple[float, float]] = {}
    for key, device, seen, _ in arrivals:
        if key in fresh:
            first, last = spans.get(device, (seen, seen))
            spans[device] = min(first, seen), max(last, seen)
    for delivery in deliveries:
        delivery.fresh = [fresh.pop(key, False) for key in delivery.keys]
    return spans


def _add_labelled(survey: Survey, delivery: Delivery) -> bool:
    """A label that cannot be taken must not cost the scans, or hold up those behind them."""
    credential = delivery.credential
    if not credential.may_label:
        delivery.labels_refused = NOT_A_SURVEYOR
        return False
    try:
        with survey.file.savepoint():
            keys, new = Storer(survey.file).store(Batch.of(delivery.upload.scans))
            unknown = [
                edit.id
                for edit in delivery.upload.edits
                if not survey.places.edit_visit(edit, partial(_may_edit, credential, edit))
            ]
    except FileError:
        raise
    except UserError as error:
        delivery.labels_refused = str(error)
        return False
    delivery.keys, delivery.stored, delivery.unknown_visits = keys, sum(new), unknown
    return True


def _may_edit(credential: Credential, edit: VisitEdit, device: str | None) -> bool:
    """Whether an edit may mean a visit of this device that has its id."""
    unambiguous = edit.device is None or is_uuid(edit.id)
    return credential.owns(device or "") and (
        unambiguous or device == credential.device(edit.device)
    )
