"""Upload beside a running scan, which never waits for the network."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from agent.upload.link import Link, pauses
from agent.upload.outbox import Outbox
from surveydb.errors import UserError
from surveydb.survey import Survey
from surveydb.text import counted

HEARTBEAT_S = 3.0
"""With nothing to send, the server hears this often that the agent runs but does not scan."""
FAREWELL_S = 5.0
"""At the end, what is left is sent for as long as each batch takes less than this."""
PRUNE_S = 600.0
"""Pruning rewrites a small survey, so it is done this seldom, to spare an SD card."""


class _Uploader(threading.Thread):
    def __init__(
        self, link: Link, path: Path, device: str | None, say: Callable[[str], None], prune: bool
    ) -> None:
        super().__init__(name="upload", daemon=True)
        self._link, self._say, self._prune = link, say, prune
        self._survey = Survey(path, "write")
        self.outbox = Outbox(self._survey, link, say, device)
        self.news, self.ending = threading.Event(), threading.Event()
        self.complete = False

    def run(self) -> None:
        trouble, waits, idle, prune_at = None, pauses(), False, time.monotonic()
        with self._survey, closing(self._link):
            while not self.complete:
                last = self.ending.is_set()
                self.news.clear()
                try:
                    while self.outbox.step(heartbeat=idle):
                        idle = False
                    if self._prune and (last or time.monotonic() >= prune_at):
                        prune_at = time.monotonic() + PRUNE_S
                        self.outbox.prune()
                except UserError as error:
                    if str(error) != trouble:
                        self._say(f"Upload paused: {error} The scans are kept, and sent later.")
                    trouble = str(error)
                    if last:
                        return
                    self.ending.wait(next(waits))
                    continue
                if trouble:
                    self._say(f"Uploading to {self._link.url} again.")
                trouble, waits, self.complete = None, pauses(), last
                idle = not (self.ending.is_set() or self.news.wait(HEARTBEAT_S))


@contextmanager
def uploading(
    url: str, path: Path, device: str | None, say: Callable[[str], None], prune: bool = False
) -> Iterator[Callable[[object], None]]:
    """Send what is in the survey at `path`, and what is added. Call the result after adding."""
    link = Link(url)
    uploader = _Uploader(link, path, device, say, prune)
    uploader.start()
    try:
        yield lambda _: uploader.news.set()
    finally:
        uploader.ending.set()
        uploader.news.set()
        sent = -1
        while uploader.is_alive() and sent < (sent := uploader.outbox.sent):
            uploader.join(FAREWELL_S)
        if uploader.complete:
            say(f"Uploaded {counted(uploader.outbox.sent, 'scan')} to {link.url}.")
        else:
            command = f"agent upload {link.address} --db {path}"
            say(f"Some scans are not uploaded yet. Send them: {command}")
