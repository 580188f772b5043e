"""Beside the programs that keep a card connected. benchmarks/sharing_rig.py times the same."""

from itertools import pairwise

import pytest

from agent.radios import open_radio
from tests.radio import managers, rig
from tests.radio.rig import FREQUENCIES, LEVELS, bssid, hear_all, levels, sh


@pytest.mark.parametrize("name", managers.COMMANDS)
def test_a_program_connects_while_the_agent_scans(name):
    if name not in managers.INSTALLED:
        pytest.skip(f"{name} is not installed")
    with open_radio(["wlan0"], frequencies=FREQUENCIES) as radio:
        scans = radio.scans(duration=rig.PATIENCE_S)
        next(scans)
        with managers.manager(name):
            assert any(managers.joined() for _ in scans)
            assert levels(hear_all(scans)) == LEVELS
            assert managers.joined()


@pytest.mark.parametrize(("dbm", "gap"), [(-50, (10, 20)), (-75, (20, 60))])
def test_a_background_scan_of_half_a_minute_is_cut_short_unless_the_card_may_roam(dbm, gap):
    sh(f"set-signal 3 {dbm}; set-signal 5 off")
    with managers.manager("wpa_supplicant"), open_radio(["wlan0"], frequencies=[2412]) as radio:
        rig.wait_for(managers.joined)
        scans = radio.scans()
        taken = [next(scans)]
        sh("wpa_cli -iwlan0 scan freq=2400-7200; sleep 1")
        taken += [next(scans), next(scans)]
        assert gap[0] < max(b.monotonic - a.monotonic for a, b in pairwise(taken)) < gap[1]
        assert all(bssid(0) in levels([scan]) for scan in taken)
        assert managers.joined()


def test_a_channel_that_a_new_country_opens_is_scanned():
    sh("iw reg set JP")
    try:
        rig.wait_for(lambda: "country JP" in sh("iw reg get"))
        with open_radio(["wlan0"], frequencies=[2412, 5745]) as radio:
            scans = radio.scans(duration=60)
            assert next(scans).frequencies == (2412,)
            sh("iw reg set US")
            assert any(5745 in scan.frequencies for scan in scans)
    finally:
        sh("iw reg set US")
