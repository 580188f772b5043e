"""When uploaded scans were taken, on the server's clock: `scans.seen`.

Where that is only a guess the scans are undated, and no tap takes them until a person dates them.
"""

from typing import NamedTuple

from msgspec import Struct

from surveydb.connection import Connection, as_json


class Arrival(NamedTuple):
    key: int
    device: str
    seen: float
    undated: bool


class DeviceHistory(NamedTuple):
    device: str
    first: float
    last: float
    scans: int


class Undated(Struct):
    """The undated scans of one boot of a device."""

    device: str
    boot: str | None
    scans: int
    time: float
    """When the first was taken, by the device's own clock."""
    seconds: float
    """From the first to the last."""


def mark_seen(file: Connection, arrivals: list[Arrival]) -> set[int]:
    """Store the time of each scan that has none yet, and return their keys.

    They need not be new to the file: an agent on the server's machine may write to the same one,
    without its token's name in `device`.
    """
    rows = file.rows(
        """UPDATE scans SET seen = moment, dating = iif(undated, 'open', NULL), device =
            iif(visit IS NULL AND substr(sender, instr(sender, '/') + 1) = device, sender, device)
        FROM (SELECT json_extract(value, '$[0]') AS sent, json_extract(value, '$[1]') AS sender,
            json_extract(value, '$[2]') AS moment, json_extract(value, '$[3]') AS undated
            FROM json_each(?))
        WHERE id = sent AND seen IS NULL RETURNING id""",
        as_json(arrivals),
    )
    return {key for (key,) in rows}


def histories(file: Connection) -> list[DeviceHistory]:
    """Each device that has uploaded, the longest silent first."""
    sql = """SELECT device, min(seen), max(seen), count(*) FROM scans WHERE seen NOT NULL
        GROUP BY 1 ORDER BY 3"""
    return list(map(DeviceHistory._make, file.rows(sql)))


def undated(file: Connection) -> list[Undated]:
    """The undated scans of the devices that have been surveyed with."""
    rows = file.rows(
        """SELECT device, boot, count(*), min(coalesce(time, seen)),
            max(coalesce(monotonic, time, seen)) - min(coalesce(monotonic, time, seen))
        FROM scans INDEXED BY scans_in_doubt
        WHERE dating = 'open' AND device IN (SELECT device FROM taps) GROUP BY 1, 2 ORDER BY 1, 4"""
    )
    return [Undated(*row) for row in rows]


def date_scans(file: Connection, device: str, boot: str | None, start: float | None) -> bool:
    """Say when the first of a boot's undated scans was taken, or with None that nobody knows.

    If it has none, the scans that were dated in this way before are dated anew. Return whether
    there were any. The device's taps must then be labelled again.
    """
    which = "device = ?1 AND boot IS ?2 AND seen NOT NULL AND dating "
    is_open = file.value(f"SELECT 1 FROM scans WHERE {which} = 'open' LIMIT 1", device, boot)
    which += "= 'open'" if is_open else "NOT NULL"
    clock = "coalesce(monotonic, time, seen)"
    first = file.value(f"SELECT min({clock}) FROM scans WHERE {which}", device, boot)
    file.rows(
        f"""UPDATE scans SET dating = iif(?3 IS NULL, 'left', 'given'),
        seen = coalesce({clock} - ?4 + ?3, seen) WHERE {which}""",
        *(device, boot, start, first),
    )
    return first is not None
