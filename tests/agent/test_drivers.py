"""Habits of real drivers, modelled from their source. No real card was tested."""

import errno
import random

import pytest

pytest.importorskip("pyroute2")

from agent.radios import scanning
from agent.radios.base import RadioError
from agent.radios.cards import Request
from agent.radios.interfaces import STATION, Interface
from agent.radios.nl80211 import Command, _Request
from tests.agent.simulated import SimulatedRadio, steady
from tests.agent.test_scanning import REQUEST, attribute, kernel  # noqa: F401


@pytest.fixture
def card(kernel):  # noqa: F811
    return kernel.card


def test_intel_is_never_asked_to_probe_a_channel_that_it_would_skip(card, monkeypatch):
    asked, call = [], card._netlink.call

    def intel(command, **given):
        frequencies, probes = given["SCAN_FREQUENCIES"], "SCAN_SSIDS" in given
        if probes and frequencies == [5995]:
            raise OSError(errno.EINVAL, "no channel is left")
        asked.append((frequencies, probes))
        return call(command, **given)

    monkeypatch.setattr(card._netlink, "call", intel)
    card.hear(Request(probe=[2412, 5975, 5995]), 0)
    card.hear(Request(probe=[5995]), 0)
    assert asked == [([2412, 5975], True), ([5995], False), ([5995], False)]


def test_channels_that_open_later_are_found(card, monkeypatch):
    monkeypatch.setattr(scanning, "RECHECK_S", 0)
    for channels in ({2412, 5975}, {2412, 5975, 5745}):
        monkeypatch.setattr(scanning, "usable_channels", lambda *_, now=channels: (now, {2412}))
        card.hear(REQUEST, 0)
        assert card.channels >= channels


def test_the_dump_asks_for_aps_that_cannot_be_joined(card, monkeypatch):
    sent, encode = {}, _Request.encode

    def record(request):
        encode(request)
        sent[request["cmd"]] = bytes(request.data)

    monkeypatch.setattr(_Request, "encode", record)
    card.hear(REQUEST, 0)
    assert sent[Command.GET_SCAN].endswith(attribute(327, b""))


def test_a_card_that_listens_briefly_still_hears_named_aps_beside_hidden_ones():
    radio, luck = SimulatedRadio(None, active=0.045, passive=0.045), random.Random(0)
    hear, air = radio.card.hear, [("named", -50, "net"), *((f"h{n}", -60, "") for n in range(3))]
    radio.card.air = lambda frequency: air if frequency == 2437 else []

    def rtw88(request, until):
        result = hear(request, until)
        if 2437 in request.listen:
            result.readings = [each for each in result.readings if luck.random() < 45 / 102.4]
        return result

    radio.card.hear = rtw88
    scans = [scan for scan in radio.scans(duration=100) if 2437 in scan.frequencies]
    assert len(scans) > 80
    assert sum("named" in str(scan.readings) for scan in scans) >= 0.95 * len(scans)


def test_a_card_that_listens_long_enough_is_not_taken_for_one():
    radio = SimulatedRadio(steady([2412, 5180]), active=0.01, passive=0.105)
    list(radio.scans(duration=100))
    assert not radio.memory.timings[0].brief


def test_realteks_own_driver_is_refused_with_what_does_work(tmp_path, monkeypatch):
    monkeypatch.setattr(Interface, "_folder", tmp_path)
    (tmp_path / "flags").write_text("0x1003")
    interface = Interface("wlan9", 7, 0, STATION, False, None, "02:00:00:00:00:00")
    interface.check_can_scan()
    (parameters := tmp_path / "device/driver/module/parameters").mkdir(parents=True)
    (parameters / "rtw_channel_plan").touch()
    with pytest.raises(RadioError, match=r"old levels.*--monitor"):
        interface.check_can_scan()
