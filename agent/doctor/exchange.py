"""What a card and the agent said to each other over netlink, to be replayed as a test.

Nothing is copied as bytes. Only the attributes that are named here are kept, each as a number, and
addresses and networks' names become serial numbers. So a recording can be made public.
"""

from typing import Any

from msgspec import Struct

from agent.capture.elements import parse_elements
from agent.clock import now
from agent.radios import interfaces
from agent.radios.nl80211 import Attribute, Attributes, Bss, Command, Nl80211, attributes, number
from agent.readings import is_private

Numbers = dict[int, Any]
"""Attributes whose values are numbers, or attributes again."""

EACH = -1  # Stands for every item of a list.
CHANNEL = dict.fromkeys(interfaces.CHANNEL_ATTRIBUTES)
KEPT: Numbers = {
    Attribute.IFINDEX: None,
    Attribute.SCAN_FREQUENCIES: {EACH: None},
    Attribute.BANDS: {EACH: {interfaces.BAND_FREQUENCIES: {EACH: CHANNEL}}},
}
KEPT_OF_AP: Numbers = dict.fromkeys(set(Bss) - {Bss.BSSID, Bss.ELEMENTS, Bss.TSF})
OUR_CLOCK_S = 60
"""An AP's own clock could identify it. It is kept only where a driver has put ours in its place."""


class Step(Struct, omit_defaults=True):
    """A request with its replies, or an event. The times are seconds on the boot clock."""

    command: int
    start: float
    end: float
    replies: list[Numbers]
    request: dict[str, Any] | None = None
    errno: int | None = None


class Exchange:
    def __init__(self) -> None:
        self.steps: list[Step] = []
        self._addresses: dict[bytes, int] = {}
        self._names = {b"": 0}

    def connect(self, *groups: str) -> Nl80211:
        return _Recorder(Nl80211(*groups), self)

    def add(self, command: int, start: float, replies: list[Attributes], **more: Any) -> None:
        end = now()
        kept = [_pick(reply, KEPT) | self._access_point(reply) for reply in replies]
        self.steps.append(Step(command, start, end, list(filter(None, kept)), **more))

    def _access_point(self, reply: Attributes) -> Numbers:
        entry = attributes(reply.get(Attribute.BSS, b""))
        address = entry.get(Bss.BSSID, b"")
        name = parse_elements(entry.get(Bss.ELEMENTS, b""), address, None).ssid
        if not address or is_private(name):
            return {}
        kept = _pick(entry, KEPT_OF_AP)
        kept[Bss.BSSID] = self._addresses.setdefault(address, len(self._addresses) + 1)
        kept[Bss.ELEMENTS] = self._names.setdefault(name, len(self._names))
        if abs((clock := number(entry.get(Bss.TSF, b""))) / 1e6 - now()) < OUR_CLOCK_S:
            kept[Bss.TSF] = clock
        return {Attribute.BSS: kept}


def _pick(found: Attributes, wanted: Numbers) -> Numbers:
    picked: Numbers = {}
    for kind, value in found.items():
        if kind in wanted or EACH in wanted:
            inner = wanted.get(kind, wanted.get(EACH))
            picked[kind] = _pick(attributes(value), inner) if inner else number(value, signed=True)
    return picked


class _Recorder(Nl80211):
    def __init__(self, netlink: Nl80211, exchange: Exchange) -> None:
        self._netlink, self._exchange = netlink, exchange

    def close(self) -> None:
        self._netlink.close()

    def request(self, command: Command, flags: int, given: dict[str, object]) -> list[Attributes]:
        start = now()
        try:
            replies = self._netlink.request(command, flags, given)
        except OSError as error:
            self._exchange.add(command, start, [], request=given, errno=error.errno)
            raise
        self._exchange.add(command, start, replies, request=given)
        return replies

    def event(self, timeout: float) -> tuple[int, Attributes] | None:
        if event := self._netlink.event(timeout):
            self._exchange.add(event[0], now(), [event[1]])
        return event
