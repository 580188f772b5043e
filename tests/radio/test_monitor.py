"""Monitor mode on the real kernel."""

import signal

import pytest

from agent.radios import open_radio
from surveydb.errors import UserError
from tests.radio import rig
from tests.radio.rig import AGENT, CHANNELS, FREQUENCIES, LEVELS, agent, bssid, hear_all, levels, sh

AS_FOUND = {"wlan0": True, "wlan1": True}
MONITOR = "scan", "--iface", "wlan0", "--monitor", "--json", *CHANNELS


@pytest.mark.parametrize("names", [["wlan0"], ["wlan0", "wlan1"]])
def test_beacons_give_the_same_levels_as_scans(names):
    with open_radio(names, monitor=True, frequencies=FREQUENCIES) as radio:
        scans = radio.scans()
        assert levels(hear_all(scans)) == LEVELS
        sh("set-signal 2 off")
        assert bssid(2) not in levels([next(scans), next(scans)])
        with pytest.raises(UserError, match="another agent is monitoring"):
            open_radio(["wlan0"])
    assert rig.interfaces() == AS_FOUND


def test_a_card_in_use_is_taken_only_when_told_to():
    with rig.connection():
        assert "add --disconnect" in agent(*MONITOR, status=1).stderr
        assert rig.connected()
        assert bssid(3) in agent(*MONITOR, "--disconnect", "--samples", 3).stdout
        rig.wait_for(rig.connected)


def test_a_card_that_was_down_stays_down():
    sh("ip link set wlan0 down")
    agent(*MONITOR, "--samples", 1)
    assert rig.interfaces() == {"wlan0": False, "wlan1": True}


def test_the_users_own_monitor_interface_is_used_as_it_is():
    sh("ip link set wlan0 down; iw wlan0 set type monitor; ip link set wlan0 up")
    sh("iw wlan0 set freq 2417")
    assert bssid(0) in agent(*MONITOR, "--samples", 3).stdout
    assert "2417 MHz" in sh("iw wlan0 info")


@pytest.mark.parametrize("way_out", [signal.SIGHUP, signal.SIGKILL, "closed pipe"])
def test_the_card_is_given_back(way_out):
    with rig.running(*AGENT, *MONITOR) as process:
        process.stdout.readline()
        assert rig.interfaces() == {"wlan0": False, "wlan1": True, "wifiloc0": True}
        if way_out == "closed pipe":
            process.stdout.close()
        else:
            process.send_signal(way_out)
        process.wait(rig.PATIENCE_S)
        assert "Traceback" not in process.stderr.read()
    if way_out == signal.SIGKILL:
        agent("scan", "--iface", "wlan0", "--samples", 1, "--channels", 1)
    assert rig.interfaces() == AS_FOUND
