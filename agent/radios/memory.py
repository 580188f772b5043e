"""What a run learns about the site and the card, kept so that the next point starts at once."""

import os
from contextlib import suppress
from pathlib import Path

import msgspec

from agent.radios.timing import Timing


class Channel(msgspec.Struct):
    """A channel on which something was heard."""

    card: int
    """One adapter keeps each channel, so that its levels stay comparable."""
    usefulness: float
    misses: int = 0
    """How many times in a row it was silent."""
    hidden: int = 0
    """For how many more scans it is taken to have a hidden network, unless one is heard again."""


class Memory(msgspec.Struct):
    channels: dict[int, Channel] = {}
    timings: list[Timing] = []


def _path(key: str) -> Path:
    if os.geteuid() == 0 and "SUDO_UID" in os.environ:  # Leave nothing of root's in a user's home.
        cache = "/var/cache"
    else:
        cache = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    return Path(os.path.expanduser(cache), "wifiloc", f"{key}.json")  # noqa: PTH111 (never raises)


def load_memory(key: str) -> Memory:
    """Losing this costs only one sweep, so neither function minds a failure."""
    try:
        return msgspec.json.decode(_path(key).read_bytes(), type=Memory)
    except (OSError, msgspec.DecodeError):
        return Memory()


def save_memory(key: str, memory: Memory) -> None:
    path = _path(key)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(msgspec.json.encode(memory))
