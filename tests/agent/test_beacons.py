"""From frames to readings."""

import csv
from collections import defaultdict
from statistics import median

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agent.capture.beacons import BAD_CHECKSUM, MALFORMED, OFF_CHANNEL, Beacons
from agent.capture.elements import parse_elements
from agent.readings import CUT_ELEMENT, NO_SIGNAL, PRIVATE, TOO_MANY
from surveydb.errors import UserError
from surveydb.records import MAX_READINGS
from surveydb.text import ssid_bytes
from tests.agent.frames import AP, beacon, element, one_second, pcap, read

OTHER = "02:00:00:00:00:02"
CLIENT = "0a:11:22:33:44:55"


@pytest.mark.parametrize("tsft", [False, True])
@pytest.mark.parametrize("antennas", [(), (-70,), (-70, -128)])
def test_presence_words_do_not_change_the_level(tsft, antennas):
    readings, _ = one_second(beacon(dbm=-61, frequency=2437, tsft=tsft, antennas=antennas))
    assert (readings[AP].rssi, readings[AP].frequency) == (-61, 2437)


def test_a_checksum_changes_nothing_and_a_bad_one_is_counted():
    assert one_second(beacon(fcs=True)) == one_second(beacon())
    unflagged = beacon(OTHER, fcs=True).replace(b"lobby", b"hobby")
    readings, skipped = one_second(beacon(), unflagged, beacon(OTHER, fcs=True, flags=0x40))
    assert list(readings) == [AP]
    assert skipped == {BAD_CHECKSUM: 2}


def test_frames_cut_by_the_snap_length_are_kept():
    frame = beacon(fcs=True, more=element(221, bytes(200)))
    (scan,), skipped = read(pcap([(1, frame)], snap=100))
    assert (scan.readings[0].ssid, skipped) == ("lobby", {})


def test_the_reading_is_the_median_of_the_second():
    readings, _ = one_second(*(beacon(dbm=dbm) for dbm in (-60, -90, -61, -58)))
    assert readings[AP].rssi == -60.5


def test_a_level_from_the_next_channel_does_not_drag_the_reading_down():
    own, next_door = (beacon(channel=11, frequency=f, dbm=d) for f, d in ((2462, -50), (2457, -75)))
    frames = [(1.1, next_door), (1.2, next_door), (1.3, own), (2.1, next_door)]
    (first, second), skipped = read(pcap(frames))
    assert [(r.frequency, r.rssi) for r in first.readings] == [(2462, -50)]
    assert (second.readings, second.frequencies) == ([], (2457,))
    assert skipped == {OFF_CHANNEL: 3}


def test_a_network_heard_only_from_the_next_channel_is_filed_under_its_own():
    frame = beacon(channel=11, frequency=2467)
    assert one_second(frame)[0][AP].frequency == 2462
    hopping = Beacons(one_second(frame)[1], visited=frozenset({2462}))
    hopping.add(0, frame)
    assert hopping.take(1) == ([], {2467})


@pytest.mark.parametrize(
    ("more", "tuned", "own"),
    [
        (element(61, bytes([40]) + bytes(21)), 5180, 5200),
        (element(255, b"\x24\0\0\x02\0\0\0" + bytes([37, 0, 0, 0, 0])), 6115, 6135),
        (element(3, b"\x05"), 5975, 5975),
        (element(3, b"\0"), 2437, 2437),
    ],
)
def test_the_channel_that_the_access_point_states(more, tuned, own):
    assert one_second(beacon(more=more, frequency=tuned))[0][AP].frequency == own


def test_multiple_bssid_profiles_are_networks_too():
    def profile(name, index):
        return element(0, element(83, b"\1\0") + element(0, name) + element(85, bytes([index])))

    more = element(71, b"\x02" + profile(b"guest", 1) + profile(b"things", 3))
    readings, _ = one_second(beacon(more=more))
    names = {bssid[-2:]: reading.ssid for bssid, reading in readings.items()}
    assert names == {"01": "lobby", "02": "guest", "00": "things"}


def test_damage_to_one_network_spares_the_rest():
    readings, skipped = one_second(
        beacon(more=b"\x30\x20cut"), beacon(OTHER, dbm=None), beacon(OTHER, dbm=0), beacon()[:30]
    )
    assert [reading.ssid for reading in readings.values()] == ["lobby"]
    assert skipped == {CUT_ELEMENT: 1, NO_SIGNAL: 2, MALFORMED: 1}


def test_clients_and_networks_that_opt_out_are_never_stored():
    hidden = beacon(OTHER, ssid=b"")
    frames = [
        (1.0, beacon()),
        (1.1, beacon(CLIENT, kind=0x40)),  # A probe request.
        (1.2, beacon(CLIENT, kind=0x50, ssid=b"DIRECT-")),
        (1.3, beacon("02:00:00:00:00:03", ssid=b"home_nomap")),
        (1.4, hidden),
        (1.5, beacon(OTHER, kind=0x50, ssid=b"secret_nomap")),
        (2.0, hidden),
    ]
    scans, skipped = read(pcap(frames))
    assert [[reading.bssid for reading in scan.readings] for scan in scans] == [[AP], []]
    assert skipped == {PRIVATE: 4}


def test_a_beacon_flood_stops_at_the_limit_of_a_scan():
    readings, skipped = one_second(*(beacon(f"02{n:010x}") for n in range(MAX_READINGS + 5)))
    assert (len(readings), skipped) == (MAX_READINGS, {TOO_MANY: 5})


@given(
    bssid=st.binary(min_size=6, max_size=6),
    ssid=st.binary(max_size=32).filter(lambda ssid: any(ssid) and b"_nomap" not in ssid),
    dbm=st.integers(-127, -1),
    frequency=st.sampled_from([2412, 2484, 5180, 5825, 5975]),
    fields=st.sets(
        st.sampled_from(["TSFT", "Flags", "Rate", "dBm_AntNoise", "Antenna", "RXFlags", "MCS"])
    ),
    checksum=st.booleans(),
    vendor=st.lists(st.binary(min_size=4, max_size=255), max_size=3),
)
def test_scapy_reads_the_same(bssid, ssid, dbm, frequency, fields, checksum, vendor):
    from scapy.layers.dot11 import Dot11, Dot11Beacon, Dot11Elt, Dot11FCS, RadioTap

    present = sorted(fields | {"Channel", "dBm_AntSignal"} | ({"Flags"} if checksum else set()))
    frame = RadioTap(present=present, ChannelFrequency=frequency, dBm_AntSignal=dbm)
    frame.Flags = "FCS" if checksum else 0
    frame /= (Dot11FCS if checksum else Dot11)(addr2=bssid.hex(":"), addr3=bssid.hex(":"))
    frame /= Dot11Beacon() / Dot11Elt(ID=0, info=ssid)
    for body in vendor:
        frame /= Dot11Elt(ID=221, info=body)
    oracle = RadioTap(bytes(frame))
    ((address, reading),) = one_second(bytes(frame))[0].items()
    assert (address, reading.rssi, reading.frequency, ssid_bytes(reading.ssid)) == (
        oracle.addr3,
        oracle.dBm_AntSignal,
        oracle.ChannelFrequency,
        oracle[Dot11Elt].info,
    )


@given(st.binary(max_size=300), st.sampled_from([None, 2412, 5975]))
def test_any_bytes_pass_as_elements(data, heard_on):
    elements = parse_elements(data, bytes(6), heard_on)
    assert len(elements.ssid) <= 32
    assert elements.frequency is None or 2412 <= elements.frequency <= 7115


def test_the_samples_read_as_in_tshark(shared):
    captures = sorted((shared / "samples/captures").glob("*.pcap*"))
    assert len(captures) == 10
    for path in captures:
        levels, names, bad = defaultdict(list), defaultdict(set), 0
        with path.with_suffix(".expected.csv").open() as table:
            for row in csv.DictReader(table):
                bad += row["fcs"] == "bad"
                if row["fcs"] != "bad" and row["signal"]:
                    levels[int(float(row["time"])) + 1, row["bssid"]].append(int(row["signal"]))
                    names[row["bssid"]].add(row["ssid_hex"])
        if not levels:
            with pytest.raises(UserError, match=r"no usable beacons.*bad checksum \(1\)"):
                read(path.read_bytes())
            continue
        scans, skipped = read(path.read_bytes())
        readings = {(scan.time, r.bssid): r for scan in scans for r in scan.readings}
        assert {key: r.rssi for key, r in readings.items()} == {
            key: median(values) for key, values in levels.items()
        }, path.name
        assert all(ssid_bytes(r.ssid).hex() in names[r.bssid] for r in readings.values())
        assert skipped[BAD_CHECKSUM] == bad
