"""The scanning card against a scripted kernel, for the faults that virtual radios never have."""

import errno
import socket
import struct
import time
from collections import Counter
from contextlib import ExitStack

import pytest

pytest.importorskip("pyroute2")

from agent.clock import now
from agent.radios import nl80211, scanning
from agent.radios.base import RadioError
from agent.radios.cards import Request
from agent.radios.interfaces import STATION, Interface
from agent.radios.nl80211 import Attribute, Command
from agent.readings import CUT_ELEMENT, NO_SIGNAL
from surveydb.errors import UserError
from surveydb.text import ssid_bytes
from tests.agent.frames import element

FAMILY, INDEX = 30, 7
REQUEST = Request(probe=[2412])


def attribute(kind, value):
    value = struct.pack("i", value) if isinstance(value, int) else value
    return struct.pack("HH", 4 + len(value), kind) + value + bytes(-len(value) % 4)


def message(kind, sequence, payload):
    return struct.pack("IHHII", 16 + len(payload), kind, 0, sequence, 0) + payload


def entry(number, dbm=-50, ssid=b"net", frequency=2412, age=0.0, boottime=True, more=b""):
    """A cache entry, dated when the kernel's last scan ended."""

    def encode(ended):
        fields = {1: (2 << 40 | number).to_bytes(6), 2: frequency, 6: element(0, ssid) + more}
        fields |= {10: int((now() - ended + age) * 1000), 99: b"an attribute of a later kernel"}
        if boottime:
            fields[15] = struct.pack("Q", int((ended - age) * 1e9))
        if dbm is not None:
            fields |= {8: b"\x40"} if dbm == "unspecified" else {7: int(dbm * 100)}
        return b"".join(attribute(*field) for field in fields.items())

    return encode


class Kernel:
    """Answers on real sockets, at once. `script` says how each trigger goes."""

    def __init__(self):
        self.cache, self.script, self.commands, self.ended, self.peers = [], [], [], 0.0, {}

    async def connect(self, groups):
        kernel = self

        class Socket(socket.socket):
            def send(self, data):
                kernel.answer(data[16], struct.unpack_from("I", data, 8)[0])

        ours, self.peers["scan" if groups else None] = socket.socketpair(type=socket.SOCK_DGRAM)
        return Socket(fileno=ours.detach()), FAMILY

    def announce(self, command, index=INDEX):
        details = attribute(Attribute.IFINDEX, index) + attribute(44, attribute(0, 2412))
        self.peers["scan"].send(message(FAMILY, 0, bytes([command, 0, 0, 0]) + details))

    def finish(self):
        self.ended = now()
        self.announce(Command.NEW_SCAN_RESULTS)

    def answer(self, command, sequence):
        self.commands.append(command)
        outcome = self.script.pop(0) if command == Command.TRIGGER_SCAN and self.script else None
        if command == Command.GET_SCAN:
            for start in range(0, len(self.cache), 100):
                entries = (attribute(47, e(self.ended)) for e in self.cache[start : start + 100])
                self.peers[None].send(
                    b"".join(message(FAMILY, sequence, bytes(4) + e) for e in entries)
                )
        elif command == Command.TRIGGER_SCAN and not isinstance(outcome, int):
            self.announce(Command.TRIGGER_SCAN)
            time.sleep(0.03)
            (outcome or self.finish)()
        code = outcome if isinstance(outcome, int) else 0
        self.peers[None].send(message(2, sequence, struct.pack("i", -code)))


@pytest.fixture
def kernel(monkeypatch):
    kernel = Kernel()
    interface = Interface("wlan9", INDEX, 0, STATION, False, None, "02:00:00:00:00:00")
    monkeypatch.setattr(nl80211, "_connect", kernel.connect)
    monkeypatch.setattr(Interface, "up", True)
    monkeypatch.setattr(scanning, "usable_channels", lambda *_: ({2412, 2437}, {2412}))
    monkeypatch.setattr(scanning, "find_again", lambda lost: lost)
    monkeypatch.setattr(scanning, "BUSY_WAIT_S", 0.1)
    with ExitStack() as resources:
        kernel.skipped = Counter()
        kernel.card = scanning.ScanningCard(interface, kernel.skipped, (), resources)
        for peer in kernel.peers.values():
            resources.enter_context(peer)
        yield kernel


def levels(heard):
    return {int(reading.bssid[3:].replace(":", ""), 16): reading.rssi for reading in heard.readings}


def test_four_hundred_access_points_over_several_messages(kernel):
    expected = {number: -30 - number % 240 / 4 for number in range(400)}
    kernel.cache = [entry(*pair) for pair in expected.items()]
    assert levels(kernel.card.hear(REQUEST, 0)) == expected


@pytest.mark.parametrize("boottime", [True, False])
def test_the_cache_never_passes_as_fresh(kernel, boottime):
    kernel.cache = [
        entry(1, boottime=boottime),
        entry(2, age=25, boottime=boottime),
        entry(3, frequency=2437, boottime=boottime),  # The radio rested there.
    ]
    heard = kernel.card.hear(REQUEST, 0)
    assert (list(levels(heard)), heard.frequencies) == ([1], {2412})


def test_of_a_network_listed_twice_the_newer_stays(kernel):
    kernel.cache = [entry(1, -70, b"", age=0.01), entry(1, -60), entry(1, -80, age=0.02)]
    assert levels(kernel.card.hear(REQUEST, 0)) == {1: -60}


def test_damage_to_one_network_spares_the_rest(kernel):
    names = [b"", b"a b:c", "📶".encode(), b"\x1b[2J", b"caf\xe9"]
    kernel.cache = [entry(number, ssid=name) for number, name in enumerate(names)]
    kernel.cache += [entry(7, None), entry(8, 0), entry(9, more=b"\x30\x20cut")]
    readings = kernel.card.hear(REQUEST, 0).readings
    assert [ssid_bytes(reading.ssid) for reading in readings] == [*names, b"net"]
    assert all(reading.ssid.isprintable() for reading in readings)
    assert kernel.skipped == {NO_SIGNAL: 2, CUT_ELEMENT: 1}


def test_levels_in_no_unit_are_refused(kernel):
    kernel.cache = [entry(1, "unspecified")]
    with pytest.raises(UserError, match="no known unit"):
        kernel.card.hear(REQUEST, 0)


def test_a_busy_radio_gives_no_scan_twice(kernel):
    kernel.cache = [entry(1)]
    kernel.card.hear(REQUEST, 0)
    kernel.script = [errno.EBUSY, errno.EAGAIN, errno.EBUSY]
    for _ in range(3):
        with pytest.raises(RadioError, match="busy"):
            kernel.card.hear(REQUEST, 0)
    assert levels(kernel.card.hear(REQUEST, 0)) == {1: -50}


def test_a_scan_that_never_finishes_is_aborted_and_tried_again(kernel, monkeypatch):
    kernel.cache = [entry(1)]
    kernel.script = [lambda: kernel.announce(Command.NEW_SCAN_RESULTS, index=INDEX + 1)]
    with monkeypatch.context() as patch, pytest.raises(RadioError, match="no result came"):
        patch.setattr(scanning, "SCAN_TIMEOUT_S", 0.05)
        kernel.card.hear(REQUEST, 0)
    assert kernel.commands[-1] == Command.ABORT_SCAN
    assert levels(kernel.card.hear(REQUEST, 0)) == {1: -50}


def test_an_aborted_scan_is_no_scan(kernel):
    kernel.script = [lambda: kernel.announce(Command.SCAN_ABORTED)]
    with pytest.raises(RadioError, match="aborted"):
        kernel.card.hear(REQUEST, 0)


def test_a_refusal_prints_the_command_that_works(kernel):
    kernel.script = [errno.EPERM]
    with pytest.raises(UserError, match=r"Run: sudo /\S+ -m agent"):
        kernel.card.hear(REQUEST, 0)


def test_only_what_another_program_heard_at_this_point_is_taken(kernel):
    kernel.cache = [entry(1), entry(2, age=0.5)]
    kernel.finish()
    kernel.card.begin_visit()
    assert kernel.card.overhear(0.01) is None
    kernel.announce(Command.TRIGGER_SCAN)
    kernel.finish()
    assert list(levels(kernel.card.overhear(5))) == [1]
