"""What a server has yet to get from a survey file.

A cursor moves only after the server's receipt. So a crash can repeat a batch but never skip one,
and the server knows a repeated scan by its id.
"""

from collections.abc import Callable

from agent.upload.link import Link, TooLarge
from surveydb.delivery import Receipt, Upload, identity
from surveydb.pruning import remove_scans, sweep
from surveydb.sending import Cursor, edits_after, key_before, load_cursor, read_on, save_cursor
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
        self._cursor = Cursor()
        self._size = BATCH_SCANS
        self._refusal: str | None = None
        self.sent = self.stored = 0
        """Scans that the server confirmed, and those among them that were new to it."""

    def step(self, *, heartbeat: bool = False) -> bool:
        """Send one batch, and return whether there was one. A `heartbeat` is sent even if empty."""
        if self._destination is None:
            self._meet(self._link.send(Upload([], device=self._device)))
            heartbeat = heartbeat or self._cursor.mark is not None  # Ask if it was restored.
        batch, last_scan = read_on(self._survey, self._cursor, self._size)
        scans = [scan for scan in batch if not (self._shared and scan.visit)]
        edits, last_edit = edits_after(self._survey, self._cursor.edit, self._size)
        if self._shared or len(batch.heads) == self._size:  # An edit follows its visit's scans.
            edits, last_edit = [], self._cursor.edit
        news = bool(batch.heads or edits)
        if not (news or heartbeat):
            return False
        try:
            receipt = self._link.send(Upload(scans, None, edits, self._device, self._cursor.mark))
        except TooLarge:
            if self._size == 1:
                raise
            self._size //= 2
            return True
        if receipt.survey != self._destination:
            self._meet(receipt)
            return True
        if receipt.restored:
            self._say("The server's survey was restored from a backup. Sending it all again.")
            self._cursor = Cursor()
            save_cursor(self._survey, receipt.survey, self._cursor)
            return True
        self.sent += len(scans)
        self.stored += receipt.stored
        if news:
            self._advance(receipt, last_scan, last_edit)
        return news

    def prune(self) -> int:
        """Remove the unlabelled scans that the server has confirmed, and return how many.

        Imported ones stay, since the cursor may have passed them unsent. So does everything if the
        server runs on this very file, under whatever name.
        """
        file, mark = self._survey.file, self._cursor.mark
        if mark is None or file.value("SELECT 1 FROM runs WHERE uid = ?", mark.run):
            return 0
        confirmed = "visit IS NULL AND import IS NULL AND id <= :confirmed"
        if removed := remove_scans(file, confirmed, {"confirmed": self._cursor.scan}):
            sweep(file)
        return removed

    def _meet(self, receipt: Receipt) -> None:
        """Find out where this server was left, and offer again the labels that it refused."""
        self._destination = receipt.survey
        self._shared = receipt.survey == identity(self._survey.file)
        cursor = Cursor() if self._again else load_cursor(self._survey, receipt.survey)
        if cursor.held is not None and receipt.may_label:
            cursor.scan, cursor.held = cursor.held, None
        self._cursor = cursor

    def _advance(self, receipt: Receipt, scan: int, edit: int) -> None:
        cursor = Cursor(scan, edit, self._cursor.held, self._cursor.imports, receipt.mark)
        if refusal := receipt.labels_refused:
            if refusal != self._refusal:
                self._say(f"Warning: the server took the scans but not their points: {refusal}")
            self._refusal = refusal
            cursor.held = self._cursor.scan if cursor.held is None else cursor.held
        for visit in receipt.unknown_visits:  # It was undone when its scans went, and is back.
            if (before := key_before(self._survey, visit)) is not None:
                cursor.scan = min(cursor.scan, before)
        save_cursor(self._survey, receipt.survey, cursor)
        self._cursor = cursor
