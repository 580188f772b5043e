"""The doctor's trial on modelled cards, and recordings of cards replayed.

To keep a card as a test, put the file from `agent doctor --record` into the folder `recorded`.
"""

import math
import os
import re
from dataclasses import replace
from pathlib import Path

import msgspec
import pytest

pytest.importorskip("pyroute2")

from agent.doctor import RecordedCard
from agent.doctor.exchange import Exchange
from agent.doctor.trial import Trial
from agent.radios.base import CardError
from agent.radios.cards import Request
from agent.radios.nl80211 import Attribute, Bss, Command
from tests.agent.frames import element
from tests.agent.models import AP, INTERFACE, MODELS, REALTEKS_OWN, Kernel, Simulated, reply
from tests.radio.rig import FREQUENCIES, SIGNALS

RECORDED = Path(__file__).with_name("recorded")
APS = [AP(2412, -40, b"Ann's flat"), AP(2437, -50, b""), AP(5180, -60), AP(5995, -60)]


class Replay(Simulated):
    """Answers each request with the next of its kind in a recording."""

    def __init__(self, monkeypatch, steps):
        super().__init__(monkeypatch)
        self.steps = [step for step in steps if step.request is not None]
        self.triggers = [step for step in self.steps if step.command == Command.TRIGGER_SCAN]
        self.events.extend(
            (s.end, s.command, *s.replies) for s in steps if not s.request and s.replies
        )
        self.interface = replace(INTERFACE, index=self.triggers[0].request["IFINDEX"])
        self.clock.time = steps[0].start

    def request(self, command, flags, given):
        kind = [step for step in self.steps if step.command == command]
        step = next((step for step in kind if step.start >= self.clock.time), kind[-1])
        self.clock.sleep_until(step.end)
        if step.errno:
            raise OSError(step.errno, os.strerror(step.errno))
        return [reply(self._with_names(each)) for each in step.replies]

    def _with_names(self, attributes):
        if not (entry := attributes.get(Attribute.BSS)):
            return attributes
        entry = {int(kind): value for kind, value in entry.items()}
        name = b"network %d" % entry[Bss.ELEMENTS] if entry[Bss.ELEMENTS] else b""
        address = (2 << 40 | entry[Bss.BSSID]).to_bytes(6)
        return {Attribute.BSS: entry | {Bss.BSSID: address, Bss.ELEMENTS: element(0, name)}}

    def trial(self):
        """Ask for the recorded scans, whichever ones today's doctor would choose."""
        trial = Trial(card := self.card())
        channels = (step.request["SCAN_FREQUENCIES"] for step in self.triggers)
        card.channels.update(*channels)
        for step in self.triggers:
            if self.clock.time <= step.start:  # Else the card has tried it again by itself.
                self.clock.time = step.start
                method = "probe" if "SCAN_SSIDS" in step.request else "listen"
                trial.scan(Request(**{method: step.request["SCAN_FREQUENCIES"]}), math.inf)
        return trial


def recorded_trial(monkeypatch, model, exchange, aps=APS):
    kernel = Kernel(monkeypatch, model, aps)
    monkeypatch.setattr("agent.doctor.exchange.Nl80211", lambda *groups: kernel)
    trial, start = Trial(kernel.card(connect=exchange.connect)), kernel.clock.time
    trial.run(40)
    assert kernel.clock.time - start < 20
    return trial


def replayed(monkeypatch, exchange):
    saved = msgspec.json.encode(RecordedCard("model", "6.12", {}, exchange.steps))
    return Replay(monkeypatch, msgspec.json.decode(saved, type=RecordedCard).steps).trial()


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_a_sound_card_hears_everything_and_so_does_its_recording(monkeypatch, model):
    trial = recorded_trial(monkeypatch, model, exchange := Exchange())
    assert set(trial.heard().values()) == {1}
    assert ("6 GHz listening" in trial.heard()) == bool(model.six_ghz_ms)
    assert model.probe_ms < trial.scan_time().active_ms < model.probe_ms + 10
    again = replayed(monkeypatch, exchange)
    assert (again.heard(), again.scan_time()) == (trial.heard(), trial.scan_time())


def test_a_card_that_will_not_listen_long_enough_is_found_out(monkeypatch):
    model = replace(MODELS["rtw88"], dwell="ignored")
    heard = recorded_trial(monkeypatch, model, Exchange(), [AP(2412, -50)] * 20).heard()
    assert heard["2.4 GHz listening"] < 0.6 < heard["2.4 GHz probing"]


def test_old_levels_are_found_out_in_the_recording_too(monkeypatch):
    with pytest.raises(CardError, match="old levels"):
        recorded_trial(monkeypatch, REALTEKS_OWN, exchange := Exchange())
    with pytest.raises(CardError, match="old levels"):
        replayed(monkeypatch, exchange)


def test_a_recording_holds_no_name_address_or_clock_of_an_access_point(monkeypatch):
    aps = [*APS, AP(2462, -77, b"Ann_nomap")]
    recorded_trial(monkeypatch, MODELS["Intel"], exchange := Exchange(), aps)
    replies = [each for step in exchange.steps for each in step.replies]
    assert re.fullmatch(rb'[-\d":,{}\[\]]+', msgspec.json.encode(replies))
    entries = [each[Attribute.BSS] for each in replies if Attribute.BSS in each]
    assert {(e[Bss.BSSID], e[Bss.ELEMENTS], e[Bss.SIGNAL_MBM]) for e in entries} == {
        (1, 1, -4000),
        (2, 0, -5000),
        (2, 0, -6500),  # From the next channel.
        (3, 2, -6000),
        (4, 2, -6000),
    }
    assert not any(Bss.TSF in entry for entry in entries)


def test_the_virtual_radios_recording_gives_the_rigs_levels(monkeypatch):
    recording = (RECORDED / "virtual-radio.json").read_bytes()
    (card,) = msgspec.json.decode(recording, type=list[RecordedCard])
    scans = Replay(monkeypatch, card.steps).trial().done
    heard = {(r.frequency, r.rssi) for _, result in scans for r in result.readings}
    assert heard == set(zip(FREQUENCIES, SIGNALS, strict=True))


@pytest.mark.parametrize("path", sorted(RECORDED.glob("*.json")), ids=lambda path: path.stem)
def test_a_recorded_card_is_heard_as_it_was(monkeypatch, path):
    cards = msgspec.json.decode(path.read_bytes(), type=list[RecordedCard])
    assert any(card.heard for card in cards)
    for card in (card for card in cards if card.heard):
        assert Replay(monkeypatch, card.steps).trial().heard() == pytest.approx(
            card.heard, abs=0.02
        )
