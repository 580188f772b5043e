"""Scans on the real kernel."""

import json
import signal
from itertools import islice
from pathlib import Path

import pytest

from agent.radios import open_radio
from surveydb.jsonform import parse_scan
from surveydb.survey import Survey
from surveydb.text import ssid_bytes
from tests.radio import rig
from tests.radio.rig import AGENT, CHANNELS, FREQUENCIES, LEVELS, agent, bssid, hear_all, levels, sh

# The rig's Python may live in root's home, so this user may also read all files.
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def as_nobody(*capabilities):
    granted = ",".join(f"+{name}" for name in ("dac_read_search", *capabilities))
    return [*NOBODY, f"--inh-caps={granted}", f"--ambient-caps={granted}", *AGENT]


@pytest.fixture
def radio():
    messages = []
    with open_radio(["wlan0"], frequencies=FREQUENCIES, notify=messages.append) as radio:
        radio.messages = messages
        yield radio


def test_a_point_hears_every_band_exactly_with_no_other_program(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("PATH", "")
        first = agent("scan", "--iface", "wlan0", "--point", "hall", "--samples", 4)
        second = agent("scan", "--iface", "wlan0", "--samples", 1)
    assert "Looking for the channels" in first.stderr
    assert "Looking for the channels" not in second.stderr
    with Survey("survey.db") as survey:
        scans = [scan for scan in survey.scans() if scan.visit]
    assert levels(scans) == LEVELS
    assert {2412, 5260, 5955} < set(scans[0].frequencies)
    names = {ssid_bytes(reading.ssid or "") for scan in scans for reading in scan.readings}
    assert {"Café ☕ 📶".encode(), b"caf\xe9-\xff\xfe", b""} < names


def test_an_access_point_that_is_switched_off_is_gone_from_the_next_scan(radio):
    scans = radio.scans()
    hear_all(scans)
    sh("set-signal 2 off; set-signal 0 -85")
    following = list(islice(scans, 4))
    assert any(2462 in scan.frequencies for scan in following)
    assert bssid(2) not in levels(following)
    assert levels(following)[bssid(0)] == -85
    assert bssid(2) in sh("iw dev wlan0 scan dump | grep -a ^BSS")


@pytest.mark.parametrize(
    ("fault", "remedy"),
    [
        ("ip link set wlan0 down", "wlan0 is down. Run: sudo ip link set wlan0 up"),
        (f"rfkill block {rig.SWITCH}", "sudo rfkill unblock 0 && sudo ip link set wlan0 up"),
        ("iw dev wlan0 del", "no Wi-Fi interface wlan0. Use --iface wlan1"),
        ("ip link set wlan0 down; iw wlan0 set type monitor", "Add --monitor"),
    ],
)
def test_a_card_that_cannot_scan_gets_its_remedy(fault, remedy):
    sh(fault)
    assert remedy in agent("scan", "--iface", "wlan0", status=1).stderr


def test_the_only_card_is_picked():
    assert "--iface wlan0 or --iface wlan1" in agent("scan", status=1).stderr
    sh("iw dev wlan0 del")
    assert "Listening on wlan1" in agent("scan", "--samples", 1, "--channels", 1).stderr


@pytest.mark.parametrize("monitor", [False, True])
@pytest.mark.parametrize(
    ("fault", "mend", "notice"),
    [
        (
            "for i in $(ls /sys/class/ieee80211/phy0/device/net); do iw dev $i del; done",
            "iw phy phy0 interface add usb0 type managed",
            "is gone",
        ),
        (f"rfkill block {rig.SWITCH}", f"rfkill unblock {rig.SWITCH}", "blocked by rfkill"),
    ],
    ids=["unplugged", "blocked"],
)
def test_a_run_outlasts_a_lost_card(monitor, fault, mend, notice):
    mended = []

    def notify(message):
        if notice in message:
            mended.append(sh(mend))

    with open_radio(["wlan0"], monitor=monitor, frequencies=FREQUENCIES, notify=notify) as radio:
        scans = radio.scans(1000)
        next(scans)
        sh(fault)
        assert levels(hear_all(scans)) == LEVELS
    assert mended
    assert all(rig.interfaces().values())


def test_another_programs_scan_is_waited_for_and_used(radio):
    scans = radio.scans()
    hear_all(scans)
    slow = [2417, *range(5260, 5321, 20), *range(5500, 5701, 20), *range(5955, 6400, 20), 5745]
    sh(f"set-signal 5 -33; iw dev wlan0 scan trigger freq {' '.join(map(str, slow))} passive")
    following = hear_all(scans)
    assert any("busy" in message for message in radio.messages)
    assert {r.rssi for scan in following for r in scan.readings if r.bssid == bssid(5)} == {-33}


def test_the_connection_stays_up_beside_wpa_supplicant():
    with rig.connection():
        since = sh("iw dev wlan0 station dump | grep 'associated at.*boottime'")
        with open_radio(["wlan0"], frequencies=FREQUENCIES) as radio:
            assert levels(hear_all(radio.scans())) == LEVELS
            assert len(list(radio.scans(3))) >= 3
        assert sh("iw dev wlan0 station dump | grep 'associated at.*boottime'") == since


def test_ctrl_c_keeps_what_was_recorded():
    command = "scan", "--iface", "wlan0", "--point", "1,2", "--json", *CHANNELS
    with rig.running(*AGENT, *command) as process:
        reported = [parse_scan(process.stdout.readline()).id for _ in range(2)]
        process.send_signal(signal.SIGINT)
        assert process.wait(rig.PATIENCE_S) == 0
        assert "Saved" in process.stderr.read()
    with Survey("survey.db") as survey:
        assert [scan.id for scan in survey.scans() if scan.visit][:2] == reported


def test_without_privileges_only_the_systems_new_scans_are_recorded():
    sh("iw dev wlan0 scan freq 2412 2462 passive >/dev/null; set-signal 2 off; set-signal 0 -66")
    with rig.running(*as_nobody(), "scan", "--iface=wlan0", "--json", "--samples=3") as process:
        assert "-m agent scan --iface=wlan0" in process.stderr.readline()
        scan = "iw dev wlan0 scan freq 2412 2462 passive >/dev/null"
        rig.wait_for(lambda: sh(scan) or process.poll() is not None)
        output, messages = process.communicate()
    scans = list(map(parse_scan, output.splitlines()))
    assert (len(scans), levels(scans)) == (3, {bssid(0): -66, rig.GUEST: -66})
    assert "a second" in messages or "one every" in messages


def test_two_capabilities_stand_in_for_root():
    command = *as_nobody("net_admin", "net_raw"), "scan", "--iface=wlan0", "--monitor", "--json"
    with rig.running(*command, "--samples=2", "--channels=1") as process:
        output, messages = process.communicate(timeout=rig.PATIENCE_S)
    assert bssid(0) in output, messages
    assert rig.interfaces() == {"wlan0": True, "wlan1": True}


def test_doctor():
    sh(f"rfkill block {rig.SWITCH}")
    report = json.loads(agent("doctor", "--json", "--record", "card.json").stdout)
    blocked, sound = report["radios"]
    assert blocked["rfkill"] == "soft"
    assert "rfkill unblock" in blocked["problems"][0]["fix"]
    assert (sound["driver"], sound["signal_units"]) == ("mac80211_hwsim", "dBm")
    assert (sound["regulatory_domain"], sound["monitor"], sound["problems"]) == ("US", True, [])
    assert list(sound["bands"]) == ["2.4 GHz", "5 GHz", "6 GHz"]
    assert sound["scan_time"]["passive_ms"] > 100
    assert len(sound["heard"]) == 4
    recording = Path("card.json").read_text()
    assert json.loads(recording)[1]["heard"] == sound["heard"]
    assert not any(word in recording for word in ("survey", "wlan", "02:a0"))
    sh("ip link set wlan1 down")
    assert "Fix: Run: sudo ip link set wlan1 up" in agent("doctor", status=1).stdout


def test_a_walk_from_the_keyboard():
    command = "scan", "--iface", "wlan0", "--walk", "0,0 10,0", "--json", *CHANNELS
    with rig.running(*AGENT, *command) as process:
        for _ in range(2):
            for _ in range(4):
                process.stdout.readline()
            print(file=process.stdin, flush=True)
        assert process.wait(rig.PATIENCE_S) == 0
    with Survey("survey.db") as survey:
        xs = [scan.point.x for scan in survey.scans() if scan.point]
    assert len(xs) >= 2
    assert 0 <= xs[0] < xs[-1] <= 10
