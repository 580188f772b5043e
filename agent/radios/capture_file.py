"""A capture file as a radio."""

import hashlib
import io
import math
import sys
from collections import Counter
from collections.abc import Iterator
from itertools import chain, dropwhile
from os import PathLike
from pathlib import Path
from typing import cast

import msgspec

from agent.capture.beacons import Beacons
from agent.capture.pcap import CaptureError, CutOffError, read_frames
from agent.radios.base import Notify, Radio
from agent.readings import itemised
from surveydb.errors import UserError
from surveydb.records import Scan

MAX_SILENCE_S = 10
"""Seconds without a frame are scans that heard nothing. A longer gap is a pause in the capture."""
MAX_DISORDER_S = 2
"""Frames this much out of order come from a second adapter; beyond it, the clock was set back."""
LAST_TIME = 2.0**33
MAX_FREQUENCIES = 256


class CaptureFile(Radio):
    """Makes one scan of each second of a pcap or pcapng file; ``-`` is standard input.

    >>> with CaptureFile("lobby.pcapng") as radio:  # doctest: +SKIP
    ...     scans = list(radio.scans())
    """

    live = False

    def __init__(
        self, source: str | PathLike[str] | io.BufferedIOBase, notify: Notify = lambda message: None
    ) -> None:
        name = "standard input" if source == "-" else str(source)
        super().__init__(name, "capture", Counter(), notify)
        if source == "-":
            source = cast(io.BufferedIOBase, sys.stdin.buffer)
        elif not isinstance(source, io.BufferedIOBase):
            source = self.resources.enter_context(Path(source).open("rb"))  # noqa: SIM115
        self._boot = ""
        scans = dropwhile(lambda scan: not scan.readings, self._read(source))
        with self.resources as opened:  # Find a bad capture out before anything is written.
            if (first := next(scans, None)) is None:
                counts = f", only {itemised(self.skipped)}" if self.skipped else ""
                raise UserError(
                    f"{name} holds no usable beacons{counts}."
                    " Capture in monitor mode, on a channel that an access point uses."
                )
            self.resources = opened.pop_all()
        self._scans = chain([first], scans)

    def scans(
        self, samples: int | None = None, duration: float | None = None, *, sweep: bool = False
    ) -> Iterator[Scan]:
        start = None
        for count, scan in enumerate(self._scans, 1):
            scan.device, clock = self.device, scan.monotonic or 0
            start = clock if start is None else start
            if clock - start >= (duration or math.inf):
                return
            self.samples = count
            yield scan
            if count == samples or clock - start + 1 >= (duration or math.inf):
                return

    def _read(self, stream: io.BufferedIOBase) -> Iterator[Scan]:
        beacons = Beacons(self.skipped)
        add = beacons.add
        earliest = end = 0.0  # The times that the current second takes in.
        set_back = 0.0
        try:
            for time, frame, whole in read_frames(stream):
                if not earliest <= time < end:
                    if not 0 <= time < LAST_TIME:
                        raise CaptureError(
                            "it is damaged: a frame's time is no date. Copy it again"
                        )
                    following = time // 1 + 1
                    if end:
                        yield from self._finish(beacons, end, following, set_back)
                        set_back += max(end + 1 - following, 0)
                    else:
                        self._boot = _digest(time, frame)
                    earliest, end = following - 1 - MAX_DISORDER_S, following
                add(time, frame, whole)
        except CaptureError as error:
            if not (end and isinstance(error, CutOffError)):
                raise UserError(f"cannot read {self.name}: {error}.") from None
            self.notify(f"{self.name} is cut off; the frames before the cut were read.")
        if end:
            yield from self._finish(beacons, end, end, set_back)

    def _finish(
        self, beacons: Beacons, end: float, following: float, set_back: float
    ) -> Iterator[Scan]:
        """Yield the scan of the second up to `end`, and those of the silent seconds after it."""
        readings, tuned = beacons.take(end)
        tuned.update(reading.frequency for reading in readings if reading.frequency)
        frequencies = tuple(sorted(tuned)[:MAX_FREQUENCIES]) or None
        silent = int(following - end) - 1
        for step in range(1 + silent if 0 < silent <= MAX_SILENCE_S else 1):
            time = end + step
            uid = _digest(self._boot, time + set_back, readings)  # Reading it again adds nothing.
            yield Scan(readings, uid, None, time, self._boot, time + set_back, frequencies)
            readings = []


def _digest(*content: object) -> str:
    return hashlib.blake2b(msgspec.msgpack.encode(content), digest_size=16).hexdigest()
