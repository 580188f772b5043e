"""What a server has yet to get from a survey file.

A cursor moves only after the server's receipt. So a crash can repeat a batch but never skip one,
and the server knows a repeated scan by its id.
"""

from collections.abc import Callable

from agent.upload.link import Link, TooLarge
from surveydb.delivery import MAX_WAYPOINTS, Receipt, Upload, VisitEdit, identity
from surveydb.records import Point
from surveydb.survey import Survey

BATCH_SCANS = 250


class Outbox:
    def __init__(
        self,
        survey: Survey,
        link: Link,
        say: Callable[[str], None],
        device: str | None = None,
        again: bool = False,
    ) -> None:
        """`device` is that of a running scan. With `again`, all is sent, whatever was before."""
        self._survey, self._link, self._say = survey, link, say
        self._device, self._again = device, again
        self._destination: str | None = None
        self._shared = False
        """Whether the server has this very file, and so lacks no label."""
        self._scan = self._edit = 0
        self._held: int | None = None
        self._size = BATCH_SCANS
        self._refusal: str | None = None
        self.sent = self.stored = 0
        """Scans that the server confirmed, and those among them that were new to it."""

    def step(self, *, heartbeat: bool = False) -> bool:
        """Send one batch, and return whether there was one. A `heartbeat` is sent even if empty."""
        if self._destination is None:
            self._meet(self._link.send(Upload([], device=self._device)))
        batch, last_scan = self._survey.read(self._scan, self._size)
        scans = [scan for scan in batch if not (self._shared and scan.visit)]
        behind = len(batch.heads) == self._size  # An edit must follow the scans of its visit.
        edits, last_edit = ([], self._edit) if behind or self._shared else self._edits()
        news = bool(batch.heads or edits)
        if not (news or heartbeat):
            return False
        try:
            receipt = self._link.send(Upload(scans, None, edits, self._device))
        except TooLarge:
            if self._size == 1:
                raise
            self._size //= 2
            return True
        if receipt.survey != self._destination:
            self._meet(receipt)
            return True
        self.sent += len(scans)
        self.stored += receipt.stored
        if news:
            self._advance(receipt, last_scan, last_edit)
        return news

    def _meet(self, receipt: Receipt) -> None:
        """Find out where this server was left, and offer again the labels that it refused."""
        self._destination = receipt.survey
        self._shared = receipt.survey == identity(self._survey.file)
        sql = "SELECT scan, edit, held FROM uploads WHERE destination = ?"
        rows = [] if self._again else self._survey.file.rows(sql, receipt.survey)
        self._scan, self._edit, self._held = rows[0] if rows else (0, 0, None)
        if self._held is not None and receipt.may_label:
            self._scan, self._held = self._held, None

    def _advance(self, receipt: Receipt, scan: int, edit: int) -> None:
        file = self._survey.file
        if refusal := receipt.labels_refused:
            if refusal != self._refusal:
                self._say(f"Warning: the server took the scans but not their points: {refusal}")
            self._refusal = refusal
            self._held = self._scan if self._held is None else self._held
        for visit in receipt.unknown_visits:  # It was undone when its scans went, and is back.
            sql = """SELECT min(scans.id) - 1 FROM scans JOIN visits ON visits.id = visit
                WHERE visits.uid = ? AND NOT dropped"""
            if (before := file.value(sql, visit)) is not None:
                scan = min(scan, before)
        # While labels are held back, so are the edits: those go again in the next run.
        sql = """INSERT INTO uploads VALUES (?1, ?2, iif(?4 IS NULL, ?3, 0), ?4) ON CONFLICT
            DO UPDATE SET scan = ?2, edit = iif(?4 IS NULL, ?3, edit), held = ?4"""
        file.rows(sql, self._destination, scan, edit, self._held)
        self._scan, self._edit = scan, edit

    def _edits(self) -> tuple[list[VisitEdit], int]:
        rows = self._survey.file.rows(
            """SELECT edits.id, uid, visits.dropped, point, name, x, y, floor, building, zone
            FROM edits JOIN visits ON visits.id = visit LEFT JOIN points ON points.id = point
            WHERE edits.id > ? ORDER BY edits.id LIMIT ?""",
            self._edit,
            self._size,
        )
        edits = [
            VisitEdit(visit, bool(dropped), Point(*point))
            if stay
            else VisitEdit(
                visit, bool(dropped), None, self._survey.places.waypoints(visit)[-MAX_WAYPOINTS:]
            )
            for _, visit, dropped, stay, *point in rows
        ]
        return edits, rows[-1][0] if rows else self._edit
