"""Frames from pcap and pcapng files, gzipped or not, as they arrive and in flat memory."""

import gzip
import io
import struct
import zlib
from collections.abc import Callable, Iterator

from surveydb.errors import UserError

# A frame: its time in Unix seconds, its bytes, and whether the capture kept all of them.
Frame = tuple[float, bytes, bool]
Read = Callable[[], bytes]

MAX_RECORD_BYTES = 1 << 20  # Wi-Fi frames end at 11 kB, and tcpdump keeps at most 256 kB.
MAX_INTERFACES = 1024
MAX_EXPANSION = 300  # Real captures shrink up to 30 times under gzip.
FREE_EXPANSION_BYTES = 8 << 20  # Up to here any ratio is harmless.
CHUNK_BYTES = 1 << 18

RADIOTAP = 127
PCAP_MAGICS = {
    b"\xd4\xc3\xb2\xa1": ("<", 1e6),
    b"\xa1\xb2\xc3\xd4": (">", 1e6),
    b"\x4d\x3c\xb2\xa1": ("<", 1e9),
    b"\xa1\xb2\x3c\x4d": (">", 1e9),
}
PCAPNG_MAGIC = b"\x0a\x0d\x0d\x0a"
BYTE_ORDERS = {b"\x4d\x3c\x2b\x1a": "<", b"\x1a\x2b\x3c\x4d": ">"}
SECTION_BLOCK, INTERFACE_BLOCK, PACKET_BLOCK = 0x0A0D0D0A, 1, 6
TIME_RESOLUTION, TIME_OFFSET = 9, 14


class CaptureError(UserError):
    """The input is not a usable capture."""


class CutOffError(CaptureError):
    """The capture ends within a record, as when its writer was killed. What came before is good."""

    def __init__(self) -> None:
        super().__init__("it is cut off. Copy it again")


def read_frames(stream: io.BufferedIOBase) -> Iterator[Frame]:
    """Yield the radiotap frames of a capture, which is recognised by its content."""
    head = stream.read(4)

    def read() -> bytes:
        return stream.read1(CHUNK_BYTES)

    if head.startswith(b"\x1f\x8b"):
        unzip = _Unzip(head, stream)
        head, read = unzip.read(4), unzip.read
    if head in PCAP_MAGICS:
        return _pcap_frames(head, read)
    if head == PCAPNG_MAGIC:
        return _pcapng_frames(head, read)
    raise CaptureError(
        f"it is {'not a pcap or pcapng capture' if head else 'empty'}."
        " Record one with tcpdump or Wireshark on an interface in monitor mode"
    )


class _Unzip:
    """Decompresses a stream whose first bytes were already taken, and watches how it grows."""

    def __init__(self, head: bytes, stream: io.BufferedIOBase) -> None:
        self._source = _Counted(head, stream)
        self._file = gzip.GzipFile(fileobj=io.BufferedReader(self._source))
        self._expanded = 0

    def read(self, size: int | None = None) -> bytes:
        try:
            data = self._file.read(size) if size else self._file.read1(CHUNK_BYTES)
        except EOFError:
            raise CutOffError from None
        except (gzip.BadGzipFile, zlib.error) as error:
            raise CaptureError(f"its compression is damaged ({error}). Copy it again") from None
        self._expanded += len(data)
        if self._expanded > FREE_EXPANSION_BYTES + MAX_EXPANSION * self._source.count:
            raise CaptureError(
                f"it expands more than {MAX_EXPANSION} times, which no real capture does."
                " If you trust it, unpack it first"
            )
        return data


class _Counted(io.RawIOBase):
    def __init__(self, head: bytes, stream: io.BufferedIOBase) -> None:
        self._head, self._stream, self.count = head, stream, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        data, self._head = self._head or self._stream.read1(len(buffer)), b""
        buffer[: len(data)] = data
        self.count += len(data)
        return len(data)


def _refill(rest: bytes, size: int, read: Read) -> bytes:
    """Extend what is left of a chunk to `size` bytes or more. Empty at the end of the input."""
    if size > MAX_RECORD_BYTES:
        raise _damaged(f"a record claims {size:,} bytes, and the limit is {MAX_RECORD_BYTES:,}")
    parts, have = [rest], len(rest)
    while have < size:
        if not (more := read()):
            if have:
                raise CutOffError
            return b""
        parts.append(more)
        have += len(more)
    return b"".join(parts)


def _pcap_frames(head: bytes, read: Read) -> Iterator[Frame]:
    order, ticks_per_second = PCAP_MAGICS[head]
    data, at = _refill(head, 24, read), 24
    link_type = struct.unpack_from(order + "I", data, 20)[0] & 0xFFFF
    if link_type != RADIOTAP:
        raise _no_radiotap(link_type)
    record = struct.Struct(order + "4I").unpack_from
    while data:
        needed, size = 16, len(data)
        while at + 16 <= size:
            seconds, ticks, kept, length = record(data, at)
            if (end := at + 16 + kept) > size:
                needed += kept
                break
            yield seconds + ticks / ticks_per_second, data[at + 16 : end], kept >= length
            at = end
        data, at = _refill(data[at:], needed, read), 0


def _pcapng_frames(head: bytes, read: Read) -> Iterator[Frame]:
    order = "<"
    block, packet = struct.Struct("<2I").unpack_from, struct.Struct("<5I").unpack_from
    interfaces: list[tuple[int, int, int]] = []
    link_types: set[int] = set()
    data, at = head, 0
    while data:
        needed, size = 12, len(data)
        while at + 12 <= size:
            kind, block_length = block(data, at)
            if kind == SECTION_BLOCK:
                if not (order := BYTE_ORDERS.get(data[at + 8 : at + 12], "")):
                    raise _damaged("a section has no byte order")
                block, packet = (struct.Struct(order + f).unpack_from for f in ("2I", "5I"))
                block_length, interfaces = block(data, at)[1], []
            if block_length < 12 or block_length % 4:
                raise _damaged(f"a block claims {block_length:,} bytes")
            if (end := at + block_length) > size:
                needed = block_length
                break
            if kind == PACKET_BLOCK and block_length >= 32:
                interface, high, low, kept, length = packet(data, at + 8)
                if interface >= len(interfaces) or kept > block_length - 32:
                    raise _damaged("a packet does not fit its block or interface")
                link_type, ticks_per_second, offset = interfaces[interface]
                if link_type == RADIOTAP:
                    time = offset + (high << 32 | low) / ticks_per_second
                    yield time, data[at + 28 : at + 28 + kept], kept >= length
            elif kind == INTERFACE_BLOCK:
                if block_length < 20 or len(interfaces) == MAX_INTERFACES:
                    raise _damaged(f"an interface is cut short, or there are over {MAX_INTERFACES}")
                interfaces.append(_interface(data[at + 8 : end - 4], order))
                link_types.add(interfaces[-1][0])
            at = end
        data, at = _refill(data[at:], needed, read), 0
    if link_types and RADIOTAP not in link_types:
        raise _no_radiotap(min(link_types))


def _interface(body: bytes, order: str) -> tuple[int, int, int]:
    """Return an interface's link type, clock ticks in a second, and clock offset in seconds."""
    ticks_per_second, offset, at = 10**6, 0, 8
    while at + 4 <= len(body):
        option, length = struct.unpack_from(order + "2H", body, at)
        value = body[at + 4 : at + 4 + length]
        if option == TIME_RESOLUTION and len(value) == 1:
            ticks_per_second = (2 if value[0] & 0x80 else 10) ** (value[0] & 0x7F)
        elif option == TIME_OFFSET and len(value) == 8:
            (offset,) = struct.unpack(order + "q", value)
        at += 4 + length + -length % 4
    return struct.unpack_from(order + "H", body)[0], ticks_per_second, offset


def _damaged(detail: str) -> CaptureError:
    return CaptureError(f"it is damaged: {detail}. Copy it again, or repair it with pcapfix")


def _no_radiotap(link_type: int) -> CaptureError:
    return CaptureError(
        f"it has no radiotap headers (its link type is {link_type}), so no signal levels."
        " Capture in monitor mode: tcpdump -I -y IEEE802_11_RADIO"
    )
