"""Turn the clocks of devices and pages into the server's."""

import msgspec

from surveydb.connection import Connection
from surveydb.survey import Survey

DRIFT = 2e-4
"""Seconds a second by which two quartz clocks may part."""
JUMP_S = 45.0
"""No request is this long on its way, so one of the clocks was set."""
_WORTH_STORING_S = 0.1


class ClockTable:
    """A request's delay can only make its sender's clock seem further behind, so the least
    difference counts. It is stored, since a boot's scans may arrive after that boot has ended."""

    def __init__(self, file: Connection) -> None:
        self._file = file

    def behind(self, names: list[str]) -> dict[str, tuple[float, float]]:
        """For each clock that is known: the seconds to add to it, and when that was measured."""
        sql = f"SELECT * FROM clocks WHERE name IN ({','.join('?' * len(names))})"
        return {name: (behind, at) for name, behind, at in self._file.rows(sql, *names)}

    def compare(self, readings: list[tuple[str, float, float]]) -> dict[str, float]:
        """Learn from (name, its time, the server's time); return the seconds to add to each."""
        known = self.behind([name for name, _, _ in readings])
        for name, theirs, ours in readings:
            behind = ours - theirs
            if name in known:
                before, measured = known[name]
                if behind - before < JUMP_S:
                    behind = min(behind, before + DRIFT * abs(ours - measured))
                if abs(behind - before) < _WORTH_STORING_S:
                    continue
            known[name] = behind, ours
            self._file.rows("REPLACE INTO clocks VALUES (?, ?, ?)", name, behind, ours)
        return {name: behind for name, (behind, _) in known.items()}


def mark_seen(file: Connection, sent: list[tuple[str | None, float, str | None]]) -> set[str]:
    """Store the server's time of each scan, given as (id, time, device), that has none yet.

    Return their ids. They need not be new to the file: an agent on the server's machine may write
    to the same one, without its token's name in `device`.
    """
    rows = file.rows(
        """UPDATE scans SET seen = moment, device =
            iif(visit IS NULL AND substr(sender, instr(sender, '/') + 1) = device, sender, device)
        FROM (SELECT json_extract(value, '$[0]') AS sent, json_extract(value, '$[1]') AS moment,
            json_extract(value, '$[2]') AS sender FROM json_each(?))
        WHERE uid = sent AND seen IS NULL RETURNING uid""",
        msgspec.json.encode(sent).decode(),
    )
    return {uid for (uid,) in rows}


def last_seen(survey: Survey) -> list[tuple[str, float, int]]:
    """Each device that has uploaded, when it last scanned, and how often."""
    sql = "SELECT device, max(seen), count(*) FROM scans WHERE seen NOT NULL GROUP BY 1 ORDER BY 2"
    return survey.file.rows(sql)
