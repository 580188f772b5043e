"""The agent's contract on every modelled card, alone and beside another program."""

from collections import Counter
from itertools import islice, pairwise

import pytest

pytest.importorskip("pyroute2")

from agent.radios.base import CardError
from agent.radios.cards import Request
from agent.radios.interfaces import Interface
from agent.radios.nl80211 import Command
from tests.agent.models import AP, INTERFACE, MODELS, REALTEKS_OWN, Kernel

SITES = {
    "home": lambda: [AP(2412, -40), AP(2437, -50), *(AP(2437, -60, b"") for _ in range(3))],
    "a hidden network on each channel": lambda: [
        AP(f, -50, ssid) for f in (2412, 2437, 2462, *range(5180, 5321, 20)) for ssid in (b"a", b"")
    ],
    "three bands": lambda: [AP(f, -50) for f in (2412, 2462, 5180, 5500, 5975, 5995)],
    "overlapping": lambda: [AP(f, -50) for f in (*range(2412, 2473, 5), 5180, 5745)],
}


@pytest.fixture(params=MODELS)
def model(request):
    return MODELS[request.param]


@pytest.fixture
def kernel(monkeypatch):
    return Kernel(monkeypatch, MODELS["Intel"], [AP(2412, -40), AP(5745, -50)])


def levels(scan):
    return {reading.frequency: reading.rssi for reading in scan.readings}


@pytest.mark.parametrize("site", SITES)
def test_the_contract(monkeypatch, model, site):
    """A scan a second; an AP in 95% of the scans that claim its channel; no level that is old."""
    kernel = Kernel(monkeypatch, model, SITES[site]())
    aps = {b.hex(":"): ap for b, ap in kernel.aps.items() if ap.frequency in kernel.channels}
    radio, times, claimed, heard = kernel.radio(), [], Counter(), Counter()
    for scan in radio.scans(duration=300):
        times.append(scan.monotonic)
        assert all(reading.rssi == aps[reading.bssid].dbm for reading in scan.readings)
        heard.update(reading.bssid for reading in scan.readings)
        claimed.update(bssid for bssid, ap in aps.items() if ap.frequency in scan.frequencies)
        for ap in aps.values():
            ap.dbm, ap.loss = -40 - len(times) % 40, 0.01
    assert (len(times) - 1) / (times[-1] - times[0]) == pytest.approx(1, abs=0.01)
    assert max(b - a for a, b in pairwise(times)) < 2
    assert min(claimed[bssid] for bssid in aps) > 100
    assert min(heard[bssid] / claimed[bssid] for bssid in aps) >= 0.95
    assert kernel.messages == ["Looking for the channels in use."]


def test_an_ap_that_is_heard_only_from_the_next_channel_is_not_given_its_old_level(kernel):
    card, both = kernel.card(), Request(probe=[2412, 2417, 5745])
    assert levels(card.hear(both, 0)) == {2412: -40, 5745: -50}
    next(iter(kernel.aps.values())).loss = 1
    assert levels(card.hear(both, 0)) == {5745: -50}
    kernel.scan(both.probe, probes=True)
    heard = card.overhear(5)
    assert (levels(heard), heard.frequencies) == ({5745: -50}, {2417, 5745})


def test_intel_can_scan_nothing_but_a_channel_that_it_cannot_probe(monkeypatch):
    kernel = Kernel(monkeypatch, MODELS["Intel"], [AP(5995, -50)])
    assert [levels(scan) for scan in kernel.radio().scans(20)] == [{5995: -50}] * 20


def test_channels_follow_the_country(kernel):
    kernel.closed.add(5745)
    scans = kernel.radio().scans()
    assert not any(5745 in scan.frequencies for scan in islice(scans, 100))
    kernel.closed = {2412}
    *_, last = islice(scans, 40)
    assert levels(last) == {5745: -50}
    assert 2412 not in last.frequencies


def test_realteks_own_driver_is_known_by_what_it_does(monkeypatch):
    kernel = Kernel(monkeypatch, REALTEKS_OWN, [AP(2437, -50)])
    with pytest.raises(CardError, match=r"old levels.*--monitor"):
        next(kernel.radio().scans())


def test_realteks_own_driver_is_known_by_its_parameter(tmp_path, monkeypatch):
    monkeypatch.setattr(Interface, "_folder", tmp_path)
    (tmp_path / "flags").write_text("0x1003")
    INTERFACE.check_can_scan()
    (parameters := tmp_path / "device/driver/module/parameters").mkdir(parents=True)
    (parameters / "rtw_channel_plan").touch()
    with pytest.raises(CardError, match=r"old levels.*--monitor"):
        INTERFACE.check_can_scan()


def test_the_card_is_free_for_a_moment_after_every_scan(kernel):
    list(kernel.radio().scans(10))
    assert min(b[0] - a[1] for a, b in pairwise(kernel.scans)) > 0.049


def test_no_scan_is_started_while_another_program_connects(kernel):
    scans = kernel.radio().scans()
    next(scans)
    start, before = kernel.clock.time, len(kernel.scans)
    for step, command in enumerate([Command.NEW_STATION, Command.AUTHENTICATE, Command.CONNECT]):
        kernel.announce(start + 0.9 * step, command)
    next(scans)
    assert 2.8 <= kernel.scans[before][0] - start < 3.1


@pytest.mark.parametrize(("dbm", "gap"), [(-50, (10, 14)), (-70, (15, 30)), (None, (15, 30))])
def test_a_long_scan_is_cut_short_only_on_a_strong_connection_and_leaves_no_old_level(
    monkeypatch, model, dbm, gap
):
    kernel = Kernel(monkeypatch, model, [ap := AP(2412, -40)])
    kernel.connection_dbm = dbm
    scans = kernel.radio().scans()
    last = next(scans)
    ap.dbm = -60
    kernel.scan([2412, 5500, 5520], probes=True, slowness=10e3 / model.radar_ms)
    ap.dbm = -70
    following = next(scan for scan in scans if scan.readings)
    assert gap[0] < following.monotonic - last.monotonic < gap[1]
    assert levels(following) == {2412: -70}


def test_a_short_scan_by_another_program_is_used_but_not_where_it_missed_a_hidden_network(
    monkeypatch,
):
    aps = [AP(2412, -40), AP(5180, -50), hidden := AP(5180, -60, b"")]
    kernel = Kernel(monkeypatch, MODELS["Intel"], aps)
    card = kernel.card()
    assert len(card.hear(Request(listen=[2412, 5180]), 0).readings) == 3
    hidden.loss = 1
    kernel.clock.time += 2
    kernel.scan([2412, 5180, 5745], probes=True)
    heard = card.overhear(5)
    assert (levels(heard), heard.frequencies) == ({2412: -40}, {2412, 5745})
