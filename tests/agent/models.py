"""Wi-Fi cards and the kernel's cache, modelled from their source. No real card was measured.

The agent's real loop, planner and scanning card run on them, on a simulated clock. Each habit is a
field of `Model`, and firmware_notes/README.md says where it was read.
"""

import errno
import random
import struct
from collections import Counter, deque
from contextlib import ExitStack
from dataclasses import dataclass

from agent.radios.interfaces import STATION, Interface
from agent.radios.live import LiveRadio
from agent.radios.memory import Memory
from agent.radios.nl80211 import Attribute, Bss, Command, Nl80211
from agent.radios.scanning import ScanningCard
from tests.agent.frames import element
from tests.agent.simulated import HIGH_BAND, LOW_BAND, RADAR, SimulatedClock

SIX_GHZ = range(5955, 6416, 20)
PREFERRED = SIX_GHZ[1::4]
BEACON_MS = 102.4
COMMAND_S = 0.02  # A guess at what starting a scan costs.
NEXT_CHANNEL_DB = 15
INTERFACE = Interface("wlan9", 7, 0, STATION, False, None, "02:00:00:00:00:00")


@dataclass(frozen=True)
class Model:
    probe_ms: float
    listen_ms: float
    radar_ms: float
    six_ghz_ms: float | None = None
    """None if it lacks the band."""
    dwell: str = "ignored"
    """Whether a requested dwell is "used", "ignored" or "refused"."""
    dated: bool = False
    """It stamps readings with the boot clock."""
    late_six_ghz: bool = False
    """It opens 6 GHz after its first scan, and when probing skips all but preferred channels."""
    busy: int = errno.EBUSY
    remembers_s: float = 0
    """After each scan it reports all that it heard in this time, smoothed, with our clock."""


MODELS = {
    "Intel": Model(10, 110, 110, 110, dated=True, late_six_ghz=True),
    "Pi": Model(40, 120, 120, dated=True, busy=errno.EAGAIN),
    "rtw88": Model(45, 45, 105, dwell="used"),
    "rtw89": Model(45, 45, 105, 30, dwell="used"),
    "MediaTek MT7921": Model(60, 120, 120, 120, dated=True),
    "Atheros ath11k": Model(50, 150, 150, 30, dwell="used"),
    "Atheros ath9k, old kernel": Model(67, 115, 115, dwell="refused"),
}
REALTEKS_OWN = Model(100, 100, 100, remembers_s=20)


@dataclass
class AP:
    frequency: int
    dbm: float
    ssid: bytes = b"office"
    loss: float = 0.0
    """The chance that it is missed on its own channel."""


def pack(value):
    """Encode a number, bytes, or attributes given as a dict."""
    if isinstance(value, dict):
        packed = ((int(kind), pack(each)) for kind, each in value.items())
        return b"".join(
            struct.pack("HH", 4 + len(v), k) + v + bytes(-len(v) % 4) for k, v in packed
        )
    return value if isinstance(value, bytes) else struct.pack("q", value)


def reply(attributes):
    return {int(kind): pack(value) for kind, value in attributes.items()}


class Simulated(Nl80211):
    """Stands in for both of a card's sockets, and for the clock."""

    def __init__(self, monkeypatch):
        self.clock, self.events = SimulatedClock(), deque()
        for module in ("scanning", "sharing", "cache"):
            monkeypatch.setattr(f"agent.radios.{module}.now", self.clock.now)
        for module in ("trial", "exchange"):
            monkeypatch.setattr(f"agent.doctor.{module}.now", self.clock.now)
        monkeypatch.setattr(Interface, "up", True)
        monkeypatch.setattr("agent.radios.scanning.find_again", lambda lost: self.interface)
        self.interface = INTERFACE

    def close(self):
        pass

    def event(self, timeout):
        limit = self.clock.time + max(timeout, 0)
        if not self.events or self.events[0][0] > limit:
            return self.clock.sleep_until(limit)
        time, command, details = self.events.popleft()
        self.clock.sleep_until(time)
        return command, reply(details)

    def card(self, only=(), connect=None):
        connect = connect or (lambda *groups: self)
        return ScanningCard(self.interface, Counter(), only, ExitStack(), connect)

    def radio(self, only=()):
        self.messages = []
        cards = [self.card(only)]
        return LiveRadio(cards, "model", Counter(), self.messages.append, Memory(), self.clock)


class Kernel(Simulated):
    def __init__(self, monkeypatch, model, aps):
        super().__init__(monkeypatch)
        self.model, self.luck = model, random.Random(0)
        self.aps = {(0xA4C361 << 24 | n).to_bytes(6): ap for n, ap in enumerate(aps)}
        self.channels = {*LOW_BAND, *HIGH_BAND, *(SIX_GHZ if model.six_ghz_ms else ())}
        self.closed = set(SIX_GHZ if model.late_six_ghz else ())
        self.cache = {}  # The level of each BSSID, and when it was heard.
        self.frames = deque()  # What the running scan is still to hear, or has just heard.
        self.scans = []  # The start and the end of each.
        self.connection_dbm = None

    def request(self, command, flags, given):
        self.clock.time += 0.001
        if command == Command.GET_WIPHY:
            channels = {n: self._channel(f) for n, f in enumerate(sorted(self.channels))}
            return [reply({Attribute.BANDS: {0: {1: channels}}})]
        if command == Command.GET_SCAN:
            return [reply({Attribute.BSS: entry}) for entry in self._entries()]
        if command == Command.GET_STATION:
            dbm = self.connection_dbm
            return [reply({Attribute.STATION: {7: struct.pack("b", dbm)}})] if dbm else []
        if command == Command.ABORT_SCAN:
            self.frames = deque(each for each in self.frames if each[0] <= self.clock.time)
            self.scans[-1][1] = self.clock.time
            self.events.append((self.clock.time, Command.SCAN_ABORTED, self.events.pop()[2]))
            return []
        dwell = given.get("MEASUREMENT_DURATION_MANDATORY") and given["MEASUREMENT_DURATION"]
        self.scan(given["SCAN_FREQUENCIES"], "SCAN_SSIDS" in given, dwell)
        return []

    def announce(self, time, command, frequencies=()):
        details = {Attribute.IFINDEX: 7, Attribute.SCAN_FREQUENCIES: dict(enumerate(frequencies))}
        self.events.append((time, command, details))

    def scan(self, frequencies, probes, dwell_tu=None, slowness=1):
        """Start a scan, for the agent or for another program."""
        model, time = self.model, self.clock.time
        if self.scans and time < self.scans[-1][1]:
            raise OSError(model.busy, "busy")
        if dwell_tu and model.dwell == "refused":
            raise OSError(errno.EOPNOTSUPP, "no dwell")
        listed = visited = [each for each in frequencies if each not in self.closed]
        if model.late_six_ghz:
            visited = [f for f in listed if not probes or f not in SIX_GHZ or f in PREFERRED]
            self.closed -= set(SIX_GHZ)
        if not visited:
            raise OSError(errno.EINVAL, "no channel is left")
        self.announce(time, Command.TRIGGER_SCAN)
        time += COMMAND_S
        for tuned in visited:
            asks = probes and tuned not in RADAR and tuned not in SIX_GHZ
            ms = model.probe_ms if asks else model.radar_ms if tuned in RADAR else model.listen_ms
            ms = model.six_ghz_ms if tuned in SIX_GHZ else ms
            ms = dwell_tu if dwell_tu and model.dwell == "used" else ms
            time += ms / 1e3 * slowness
            for bssid, ap in self.aps.items():
                apart = abs(ap.frequency - tuned)
                sent = (asks and ap.ssid) or self.luck.random() < ms / BEACON_MS
                if apart <= 10 and sent and (apart or self.luck.random() >= ap.loss):
                    self.frames.append((time, bssid, ap.dbm, not apart))
        self.announce(time, Command.NEW_SCAN_RESULTS, listed)
        self.scans.append([self.clock.time, time])

    def _channel(self, frequency):
        flags = {2: frequency in self.closed, 5: frequency in RADAR}
        return {1: frequency} | {kind: b"" for kind, present in flags.items() if present}

    def _entries(self):
        now, remembers_s = self.clock.time, self.model.remembers_s
        while self.frames and self.frames[0][0] <= now:
            time, bssid, dbm, on_channel = self.frames.popleft()
            old = self.cache.get(bssid, [dbm if on_channel else dbm - NEXT_CHANNEL_DB])[0]
            new = 0.8 * old + 0.2 * dbm if remembers_s else dbm
            self.cache[bssid] = new if on_channel else old, time
        for bssid, (dbm, time) in self.cache.items():
            ap, clock = self.aps[bssid], 987_654_321_012
            if now - time > (remembers_s or 30):
                continue
            if remembers_s:
                time = self.scans[-1][1]
                clock = int(time * 1e6)
            yield {
                Bss.BSSID: bssid,
                Bss.FREQUENCY: ap.frequency,
                Bss.TSF: clock,
                Bss.ELEMENTS: element(0, ap.ssid) + element(221, b"\x00\x50\xf2\x04Ann's router"),
                Bss.SIGNAL_MBM: round(dbm * 100),
                Bss.SEEN_MS_AGO: int((now - time) * 1e3),
            } | ({Bss.LAST_SEEN_BOOTTIME: int(time * 1e9)} if self.model.dated else {})
