"""Take uploads in. All that arrive during one commit share the next, and one search of the map."""

import asyncio
import hashlib
import time
from collections import deque
from collections.abc import Callable
from itertools import islice

from collector.maps.fixes import Fix
from collector.scans.table import Scans
from collector.server.credentials import Credential
from collector.server.devices import Devices, Heard
from collector.server.filing import Delivery, file_deliveries
from collector.server.maps import Maps
from collector.server.replies import Refusal
from collector.server.store import Store
from surveydb.delivery import Receipt, Upload
from surveydb.jsonform import dump_scan, tidy
from surveydb.records import new_id
from surveydb.survey import Survey
from surveydb.taps.runs import reaches

MAX_WAITING_SCANS = 50_000
GROUP_SCANS = 1000
REST_S = 0.01
"""A pause after each commit. It gathers a larger group, which costs little more to store."""


class Answer(Receipt):
    """Every scan of the upload is on the server's disk."""

    fixes: list[Fix | None] = []  # noqa: RUF012
    """One for each scan; null until there is a map."""


class Intake:
    def __init__(
        self,
        store: Store,
        maps: Maps,
        devices: Devices,
        tell: Callable[[list[Heard], bool], None],
    ) -> None:
        """`tell` gets the fresh scans, and whether there is news for a surveyor."""
        self._store, self._maps, self._devices, self._tell = store, maps, devices, tell
        self._waiting: deque[tuple[Delivery, asyncio.Future[Answer]]] = deque()
        self._waiting_scans = 0
        self._wake = asyncio.Event()

    async def accept(self, upload: Upload, credential: Credential) -> Answer:
        """Return once the scans are committed."""
        if self._waiting_scans > MAX_WAITING_SCANS:
            raise Refusal(503, "too many scans are waiting to be stored. Send these again soon.")
        now = time.time()
        if upload.device:
            self._devices.contact(credential.device(upload.device), now)
        for scan in upload.scans:
            tidy(scan).device = credential.device(scan.device or upload.device)
            if scan.id is None:  # With a time, a second copy can be told from a second scan.
                dated = scan.clock is not None
                scan.id = hashlib.sha256(dump_scan(scan)).hexdigest()[:32] if dated else new_id()
            self._devices.contact(str(scan.device), now).visits.assign([scan], now)
        delivery = Delivery(upload, credential, now, self._is_live(upload, now))
        answer: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        self._waiting.append((delivery, answer))
        self._waiting_scans += len(upload.scans)
        self._wake.set()
        return await answer

    def _is_live(self, upload: Upload, now: float) -> bool:
        if len(upload.scans) != 1:
            return False
        (scan,) = upload.scans
        if scan.clock is None:
            return True
        pace = self._devices.contact(str(scan.device), now).pace
        return upload.clocks is None and not pace.is_late(scan.clock, now)

    async def run(self) -> None:
        while True:
            await self._wake.wait()
            group, size = [], 0
            while self._waiting and size < GROUP_SCANS:
                group.append(self._waiting.popleft())
                size += len(group[-1][0].upload.scans) or 1
            if not self._waiting:
                self._wake.clear()
            deliveries = [delivery for delivery, _ in group]
            self._waiting_scans -= sum(len(delivery.upload.scans) for delivery in deliveries)
            try:
                answers = await self._handle(deliveries)
            except Exception as error:
                for _, future in group:
                    if not future.done():
                        future.set_exception(error)
            else:
                for (_, future), answer in zip(group, answers, strict=True):
                    if not future.done():
                        future.set_result(answer)
            await asyncio.sleep(REST_S)

    async def _handle(self, deliveries: list[Delivery]) -> list[Answer]:
        def file(survey: Survey) -> bool:
            for delivery in deliveries:
                if (since := delivery.upload.since) and since.run != self._store.run:
                    delivery.restored = not reaches(survey.file, since)
            if labelled := file_deliveries(survey, deliveries):
                self._store.note_change()
            return labelled or any(a.undated for each in deliveries for a in each.arrivals)

        labelled = await self._store.write(file)
        rows = [
            (self._devices.contact(str(arrival.scan.device), delivery.arrived), arrival)
            for delivery in deliveries
            for arrival in delivery.arrivals
        ]
        scans = [device.complete(arrival.scan) for device, arrival in rows]
        fixes: list[Fix | None] = [None] * len(scans)
        if scans and self._maps.current:
            fixes[:] = await self._maps.locate(Scans.of(scans))
        news = []
        for (device, arrival), scan, fix in zip(rows, scans, fixes, strict=True):
            if arrival.fresh:
                news.append(Heard(scan, arrival.seen, len(arrival.scan.readings)))
                device.hear(news[-1], fix)
        self._tell(news, labelled)
        remaining = iter(fixes)
        return [
            Answer(
                self._store.identity,
                delivery.stored,
                delivery.credential.may_label,
                delivery.labels_refused,
                delivery.unknown_visits,
                self._store.mark,
                delivery.restored,
                list(islice(remaining, len(delivery.arrivals))),
            )
            for delivery in deliveries
        ]
