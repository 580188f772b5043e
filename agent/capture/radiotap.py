"""Where a radiotap header keeps the flags, the frequency and the signal (radiotap.org)."""

import struct
from functools import lru_cache
from typing import NamedTuple

HAS_FCS = 0x10
BAD_FCS = 0x40

FLAGS, CHANNEL, SIGNAL, EXTENDED_CHANNEL = 1, 3, 5, 18
NEXT_IS_RADIOTAP, NEXT_IS_VENDOR = 1 << 29, 1 << 30
# The size and the alignment of the field that each bit of a presence word announces.
FIELDS = (
    (8, 8), (1, 1), (1, 1), (4, 2), (2, 2), (1, 1), (1, 1), (2, 2), (2, 2), (2, 2),
    (1, 1), (1, 1), (1, 1), (1, 1), (2, 2), (2, 2), (1, 1), (1, 1), (8, 4), (3, 1),
    (8, 4), (12, 2), (12, 8), (12, 2), (12, 2), (6, 2), (1, 1), (4, 2),
)  # fmt: skip
MAX_PRESENCE_WORDS = 64  # Linux writes one, and one more for each antenna.


class Layout(NamedTuple):
    """Offsets into every frame that starts with `prefix`; 0 where a field is absent."""

    prefix: bytes
    length: int
    flags: int
    frequency: int
    signal: int


def layout_of(frame: bytes) -> Layout | None:
    """Return the layout of a frame's header, or None if it is not radiotap."""
    for end in range(8, min(len(frame), 4 + 4 * MAX_PRESENCE_WORDS) + 1, 4):
        if frame[end - 1] < 0x80:  # No further presence word follows.
            return _layout(frame[:end])
    return None


@lru_cache(maxsize=256)
def _layout(prefix: bytes) -> Layout | None:
    version, length, *words = struct.unpack(f"<BxH{len(prefix) // 4 - 1}I", prefix)
    if version != 0 or length < len(prefix):
        return None
    found: dict[int, int] = {}
    offset = len(prefix)
    for word in words:
        for bit, (size, alignment) in enumerate(FIELDS):
            if word >> bit & 1:
                offset += -offset % alignment
                if offset + size <= length:
                    found.setdefault(bit, offset)  # The first signal combines all antennas.
                offset += size
        if word & NEXT_IS_VENDOR or not word & NEXT_IS_RADIOTAP:
            break
    extended = found[EXTENDED_CHANNEL] + 4 if EXTENDED_CHANNEL in found else 0
    frequency = found.get(CHANNEL, extended)
    return Layout(prefix, length, found.get(FLAGS, 0), frequency, found.get(SIGNAL, 0))
