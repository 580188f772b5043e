"""Capture files: their forms, their clocks, their damage and their limits."""

import gzip
import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.capture import pcap as reader
from surveydb.errors import UserError
from surveydb.jsonform import dump_scan, parse_scan
from tests.agent.frames import beacon, block, pcap, pcapng, read

FRAMES = [(1700000000 + i / 4, beacon(dbm=-40 - i, fcs=i % 2, tsft=i % 3 == 0)) for i in range(12)]
FORMS = {
    "big-endian": pcap(FRAMES, ">"),
    "nanoseconds": pcap(FRAMES, nanoseconds=True),
    "gzip": gzip.compress(pcap(FRAMES)),
    "pcapng": pcapng(FRAMES),
    "pcapng, big-endian": pcapng(FRAMES, ">", resolution=9),
    "pcapng, binary clock": pcapng(FRAMES, resolution=0x80 | 10),
    "pcapng, with Ethernet": pcapng(FRAMES, link_types=(1, 127)),
    "pcapng, two sections": pcapng(FRAMES[:5]) + block(5, bytes(12)) + pcapng(FRAMES[5:], ">"),
    "pcapng, gzip": gzip.compress(pcapng(FRAMES[:5])) + gzip.compress(pcapng(FRAMES[5:])),
}


@pytest.mark.parametrize("chunk", [7, reader.CHUNK_BYTES])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_scans(form, chunk, monkeypatch):
    expected, _ = read(pcap(FRAMES))
    assert [scan.readings[0].rssi for scan in expected] == [-41.5, -45.5, -49.5]
    monkeypatch.setattr(reader, "CHUNK_BYTES", chunk)
    assert read(FORMS[form])[0] == expected


def test_silent_seconds_are_scans_but_a_long_pause_is_not():
    scans, _ = read(pcap([(10.5, beacon()), (13.5, beacon()), (5000.5, beacon())]))
    assert [(scan.time, len(scan.readings)) for scan in scans] == [
        (11, 1), (12, 0), (13, 0), (14, 1), (5001, 1),
    ]  # fmt: skip
    assert len({scan.id for scan in scans}) == 5


def test_order_holds_when_the_clock_is_set_back():
    times = [100.5, 101.2, 100.9, 50.5, 51.5]
    scans, _ = read(pcap((time, beacon()) for time in times))
    assert [(scan.time, scan.monotonic) for scan in scans] == [
        (101, 101), (102, 102), (51, 103), (52, 104),
    ]  # fmt: skip


@pytest.mark.parametrize("form", ["big-endian", "pcapng", "gzip"])
def test_a_cut_off_file_gives_what_it_holds(form):
    messages = []
    scans, _ = read(FORMS[form][:-20], messages.append)
    assert [scan.readings[0].rssi for scan in scans[:2]] == [-41.5, -45.5]
    assert "cut off" in messages[0]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "it is empty"),
        (b"x,y\n1,2\n", "not a pcap or pcapng"),
        (pcap([]), "no usable beacons"),
        (pcap([])[:10], "cut off"),
        (pcap(FRAMES, link_type=1), "no radiotap headers"),
        (pcapng(FRAMES, link_types=(105,)), "no radiotap headers"),
        (pcap([]) + struct.pack("<4I", 1, 0, 2**31, 2**31), "the limit is 1,048,576"),
        (pcapng([]) + struct.pack("<3I", 6, 0, 0), "a block claims 0 bytes"),
        (pcapng([], link_types=[127] * 1025), "over 1024"),
        (pcapng([(2**40, beacon())]), "no date"),
        (b"\x1f\x8bnot deflate at all", "compression is damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_names_its_cause(data, cause):
    with pytest.raises(UserError, match=cause):
        read(data)


def test_a_file_that_expands_hugely_is_refused():
    padding = gzip.compress(block(0x0BAD, bytes(2**20 - 12)))
    with pytest.raises(UserError, match="expands more than 300 times"):
        read(gzip.compress(pcapng(FRAMES)) + padding * 10_000)  # 10 GB.


@settings(max_examples=300)
@given(
    st.sampled_from(sorted(FORMS)), st.lists(st.tuples(st.integers(0, 999), st.integers(0, 255)))
)
def test_damage_gives_valid_scans_or_a_clear_error(form, changes):
    data = bytearray(FORMS[form])
    for position, value in changes:
        data[position % len(data)] = value
    try:
        scans, _ = read(bytes(data))
    except UserError:
        return
    assert [parse_scan(dump_scan(scan)) for scan in scans] == scans
