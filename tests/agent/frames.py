"""Build 802.11 frames and capture files, byte by byte."""

import io
import struct
import zlib

from agent.radios.capture_file import CaptureFile

AP = "02:00:00:00:00:01"


def element(kind, body):
    return bytes([kind, len(body)]) + body


def radiotap(dbm=-60, frequency=2412, flags=0, tsft=False, antennas=()):
    """A header as Linux writes it: the combined signal, then a presence word for each antenna."""
    words = [tsft | 0b1010 | (dbm is not None) << 5, *[1 << 5 | 1 << 11] * len(antennas)]
    words[:-1] = [word | 1 << 29 | 1 << 31 for word in words[:-1]]
    body = struct.pack(f"<{len(words)}I", *words)
    if tsft:
        body += bytes(-(4 + len(body)) % 8) + b"\xc8" * 8
    body += struct.pack("<BxHH", flags, frequency, 0xA0)
    if dbm is not None:
        body += struct.pack("b", dbm)
    for number, level in enumerate(antennas):
        body += struct.pack("bB", level, number)
    return struct.pack("<HH", 0, 4 + len(body)) + body


def beacon(bssid=AP, ssid=b"lobby", channel=None, more=b"", kind=0x80, fcs=False, **header):
    address = bytes.fromhex(bssid.replace(":", ""))
    frame = bytes([kind, 0, 0, 0]) + b"\xff" * 6 + address * 2 + bytes(10) + b"\x64\0\x01\0"
    frame += element(0, ssid) + (element(3, bytes([channel])) if channel else b"") + more
    if fcs:
        frame += struct.pack("<I", zlib.crc32(frame))
        header["flags"] = header.get("flags", 0) | 0x10
    return radiotap(**header) + frame


def pcap(frames, order="<", nanoseconds=False, link_type=127, snap=None):
    """`frames` are pairs of time and bytes."""
    magic, ticks = (0xA1B23C4D, 10**9) if nanoseconds else (0xA1B2C3D4, 10**6)
    parts = [struct.pack(order + "IHHiIII", magic, 2, 4, 0, 0, 65535, link_type)]
    for time, frame in frames:
        kept = frame[:snap]
        stamp = int(time), int(time % 1 * ticks)
        parts.append(struct.pack(order + "4I", *stamp, len(kept), len(frame)) + kept)
    return b"".join(parts)


def block(kind, body, order="<"):
    body += bytes(-len(body) % 4)
    length = struct.pack(order + "I", len(body) + 12)
    return struct.pack(order + "I", kind) + length + body + length


def pcapng(frames, order="<", resolution=6, link_types=(127,)):
    """The frames belong to the last interface."""
    ticks = 2 ** (resolution & 0x7F) if resolution & 0x80 else 10**resolution
    parts = [block(0x0A0D0D0A, struct.pack(order + "IHHq", 0x1A2B3C4D, 1, 0, -1), order)]
    for link_type in link_types:
        body = struct.pack(order + "HHIHHB3xI", link_type, 0, 0, 9, 1, resolution, 0)
        parts.append(block(1, body, order))
    for time, frame in frames:
        stamp = divmod(int(time) * ticks + int(time % 1 * ticks), 2**32)
        head = struct.pack(order + "5I", len(link_types) - 1, *stamp, len(frame), len(frame))
        parts.append(block(6, head + frame, order))
    return b"".join(parts)


def read(data, notify=lambda message: None):
    """The scans of a capture, and what was left out of them."""
    with CaptureFile(io.BytesIO(data), notify) as radio:
        return list(radio.scans()), radio.skipped


def one_second(*frames):
    """The readings by BSSID, and what was left out."""
    (scan,), skipped = read(pcap((100 + i / 10_000, frame) for i, frame in enumerate(frames)))
    return {reading.bssid: reading for reading in scan.readings}, skipped
