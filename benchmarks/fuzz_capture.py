"""Coverage-guided fuzzing of the pcap, pcapng, radiotap and element parsers.

Run ``pip install atheris``, then ``python -m benchmarks.fuzz_capture -max_total_time=300``.
Any input must give a clear error, or scans that are valid and the same however it is chunked.
"""

import gzip
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["agent"]):
    from agent.capture import pcap as reader
    from surveydb.errors import UserError
    from surveydb.jsonform import dump_scan, parse_scan
    from tests.agent.frames import beacon, element, pcap, pcapng, read


def outcome(capture: bytes, chunk_bytes: int) -> list | None:
    reader.CHUNK_BYTES = chunk_bytes
    try:
        return read(capture)[0]
    except UserError:
        return None


def check(data: bytes) -> None:
    """Try the bytes as a file, as a frame, and as a beacon's elements on 2.4 and 6 GHz."""
    frames = [data, beacon(more=data), beacon("02:00:00:00:01:00", more=data, frequency=5975)]
    for capture in (data, pcap(enumerate(frames))):
        scans = outcome(capture, 1 << 18)
        assert capture.startswith(b"\x1f\x8b") or scans == outcome(capture, 61)
        for scan in scans or ():
            assert parse_scan(dump_scan(scan)) == scan


def main() -> None:
    profile = element(0, element(0, b"guest") + element(85, b"\1"))
    more = element(71, b"\2" + profile) + element(255, b"\x24\0\0\2\0\0\0\x25") + element(61, b"\6")
    plain = [beacon(channel=1, fcs=True), beacon(more=more, tsft=True, antennas=(-1, -2))]
    frames = list(enumerate(plain))
    files = [pcap(frames), pcap(frames, ">"), pcapng(frames), pcapng(frames, ">", 0x89, (1, 127))]
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate([more, *plain, *files, gzip.compress(files[0])]):
            Path(corpus, str(number)).write_bytes(seed)
        atheris.Setup([*sys.argv, "-timeout=5", "-rss_limit_mb=500", corpus], check)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
