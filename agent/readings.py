"""The rules that every reading passes, whichever radio heard it."""

from collections import Counter
from functools import lru_cache

from surveydb.records import MAX_READINGS, Reading
from surveydb.text import ssid_text

# Why something was left out, as the summary puts it.
NO_SIGNAL = "readings without a level in dBm"
PRIVATE = "readings of _nomap networks"
TOO_MANY = f"readings past the limit of {MAX_READINGS:,} networks a scan"
CUT_ELEMENT = "cut-off elements"

# A phone or printer that waits for a Wi-Fi Direct peer answers probes under this name.
WIFI_DIRECT_CLIENT = b"DIRECT-"
MAX_REMEMBERED = 10_000  # BSSIDs; this keeps memory flat among phones with random addresses.

_ssid_text = lru_cache(maxsize=2048)(ssid_text)


def is_private(ssid: bytes) -> bool:
    return ssid.lower().endswith(b"_nomap") or ssid == WIFI_DIRECT_CLIENT


def itemised(skipped: Counter[str]) -> str:
    return ", ".join(f"{reason} ({count:,})" for reason, count in skipped.most_common())


class Readings:
    """Collects one reading for each BSSID, and leaves out the networks that are private."""

    def __init__(self, skipped: Counter[str]) -> None:
        self._skipped = skipped
        self._newest: dict[bytes, Reading] = {}
        self._private: set[bytes] = set()  # A hidden network shows its name only now and then.

    def add(self, bssid: bytes, ssid: bytes, dbm: float, frequency: int | None, age: float) -> None:
        if is_private(ssid):
            self._private.add(bssid)
            self._newest.pop(bssid, None)
        other = self._newest.get(bssid)
        if bssid in self._private:
            self._skipped[PRIVATE] += 1
        elif other is None and len(self._newest) == MAX_READINGS:
            self._skipped[TOO_MANY] += 1
        elif other is None or age < (other.age or 0):
            age = round(max(age, 0), 3)
            self._newest[bssid] = Reading(bssid.hex(":"), dbm, frequency, age, _ssid_text(ssid))

    def take(self) -> list[Reading]:
        readings, self._newest = list(self._newest.values()), {}
        if len(self._private) > MAX_REMEMBERED:
            self._private.clear()
        return readings
