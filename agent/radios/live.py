"""The once-a-second loop over one or more Wi-Fi cards."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from agent.clock import Clock
from agent.radios.base import PATIENCE_S, Notify, Radio, RadioError
from agent.radios.cards import Card, Heard, Request, join
from agent.radios.memory import Memory
from agent.radios.planning import Planner
from surveydb.records import Scan, new_id

PERIOD_S = 1.0
MOST_LISTENING_S, LEAST_LISTENING_S = 0.9, 0.5
"""Of each second. What is left goes to storing the scan and to the card's own connection."""
MARGIN_S = 0.05
CATCH_UP_S = 2.0
"""The loop makes up for a delay this long. After a longer one it starts its schedule anew."""
NOTICEABLE_CHANNELS = 16  # About two seconds.
SUSPENDED_S = 20.0
"""Listening that seems to take this long spanned a suspend, and so perhaps two places."""


def make_scan(heard: Heard, device: str, clock: Clock) -> Scan:
    wall = round(clock.wall() - (clock.now() - heard.time), 3)
    frequencies = tuple(sorted(heard.frequencies))
    return Scan(
        heard.readings, new_id(), device, wall, clock.boot(), round(heard.time, 3), frequencies
    )


class LiveRadio(Radio):
    def __init__(
        self,
        cards: Sequence[Card],
        device: str,
        skipped: Counter[str],
        notify: Notify,
        memory: Memory,
        clock: Clock | None = None,
    ) -> None:
        super().__init__(" and ".join(card.name for card in cards), device, skipped, notify)
        self._cards, self._clock, self._planner = cards, clock or Clock(), Planner(cards, memory)
        self._threads = ThreadPoolExecutor(len(cards))
        self._chores_s = 0.0  # What our caller does with a scan.
        self._trouble: RadioError | None = None
        self._told: set[str] = set()
        self._stuck_s = 0.0  # Time lost to trouble since the last progress.

    def __exit__(self, *details: object) -> None:
        try:
            self._threads.shutdown()  # The cards must be idle before they are closed.
        finally:
            super().__exit__(*details)

    def scans(
        self, samples: int | None = None, duration: float | None = None, *, sweep: bool = False
    ) -> Iterator[Scan]:
        clock, planner = self._clock, self._planner
        for card in self._cards:
            card.begin_visit()
        start = due = clock.now()
        planner.begin_visit(due)
        patient = not (samples or duration)
        self.samples, self.sweep_s, self._stuck_s = 0, 0.0, 0.0
        end, first = due + (duration or math.inf), True
        while self.samples != samples and due < end:
            clock.sleep_until(due)
            budget = min(max(self._free_s, LEAST_LISTENING_S), MOST_LISTENING_S)
            until = due + min(self._free_s, MOST_LISTENING_S)
            lost = first and not planner.in_use()
            parts = [] if lost else self._hear(planner.plan(clock.now(), budget, until), until)
            if lost or (first and parts and not any(part.readings for part in parts)):
                self.notify("Looking for the channels in use.")
                parts += self._sweep(patient)
                self.sweep_s = max(clock.now() - due - LEAST_LISTENING_S, 0)
                start, due, end = (moment + self.sweep_s for moment in (start, due, end))
            due += PERIOD_S
            if parts:
                first, heard = False, join(parts)
                if planner.count(heard):
                    self.samples, self._stuck_s = self.samples + 1, 0.0
                self.elapsed_s = max(due, heard.time) - start
                if sweep and (self.samples == samples or max(due, heard.time) >= end):
                    heard, end = self._closing_sweep(heard), -math.inf
                handed_over = clock.now()
                yield make_scan(heard, self.device, clock)
                chores = min(clock.now() - handed_over, 2 * self._chores_s + 0.1)
                self._chores_s += 0.2 * (chores - self._chores_s)
            if samples:
                self._check_patience()
            if clock.now() > due + (CATCH_UP_S if parts else 0):
                due = clock.now()
        if first and self._trouble:
            raise self._trouble

    @property
    def _free_s(self) -> float:
        return PERIOD_S - MARGIN_S - self._chores_s

    def _closing_sweep(self, last: Heard) -> Heard:
        """Extend a visit's last scan, so that the next floor's access points are not missed."""
        if len(self._planner.unvisited) > NOTICEABLE_CHANNELS:
            self.notify("Stay a moment for the remaining channels.")
        whole = join([last, *self._sweep(patient=False)])
        self.sweep_s += whole.time - last.time
        return whole

    def _sweep(self, patient: bool) -> list[Heard]:
        """Listen on every channel that this visit has not."""
        parts: list[Heard] = []
        while self._planner.unvisited:
            start = self._clock.now()
            parts += self._hear(self._planner.plan_sweep(MOST_LISTENING_S), start)
            if self._trouble:
                self._clock.sleep_until(start + PERIOD_S)
            if not patient:
                self._check_patience()
        return parts

    def _check_patience(self) -> None:
        if self._stuck_s > PATIENCE_S:
            raise RadioError(f"gave up after {PATIENCE_S:g} s: {self._trouble}")

    def _hear(self, requests: list[Request], until: float) -> list[Heard]:
        """Let all cards listen at once. One that fails is tried again the next time."""

        def attempt(index: int) -> Heard | RadioError:
            try:
                return self._cards[index].hear(requests[index], until)
            except RadioError as error:
                return error

        start, self._trouble, parts = self._clock.now(), None, []
        asked = [index for index, request in enumerate(requests) if request.frequencies]
        results = list(self._threads.map(attempt, asked) if asked[1:] else map(attempt, asked))
        if (took := self._clock.now() - start) > SUSPENDED_S:
            return []
        for index, result in zip(asked, results, strict=True):
            if isinstance(result, Heard):
                self._planner.learn(index, requests[index], result)
                parts.append(result)
                continue
            self._trouble = result
            self._stuck_s += max(took, PERIOD_S)
            if str(result) not in self._told:
                self._told.add(str(result))
                self.notify(f"Waiting: {result}")
        return parts
