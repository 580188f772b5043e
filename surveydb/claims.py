"""Visits that are claimed as a span of time, before or after their scans arrive.

Labels follow from the claims and `scans.seen` alone, so the order of arrival does not matter.
"""

import math
from itertools import groupby
from statistics import median
from typing import NamedTuple

import msgspec
from msgspec.structs import astuple, replace

from surveydb.errors import UserError
from surveydb.records import Point, Waypoint
from surveydb.survey import Survey

AGENT_GAP_S, PHONE_GAP_S = 15.0, 150.0
"""A longer silence ends a stay, as the surveyor may have left. Android allows four scans in two
minutes; its scans are those without a boot id."""

# A walk across a reboot is one visit for each boot, since waypoints are on the boot's clock.
_VISITS = "SELECT id FROM visits WHERE uid = ?1 OR uid > ?1 || '+' AND uid < ?1 || ','"
_decode_marks = msgspec.json.Decoder(list[Waypoint]).decode


class Claim(NamedTuple):
    """All times are on the server's clock, those of `marks` too."""

    id: str
    device: str
    start: float
    stop: float | None
    samples: int | None
    """None for a walk."""
    marks: list[Waypoint]
    settled: float | None = None
    broken: bool = False


class Progress(NamedTuple):
    claim: Claim
    point_key: int | None
    point: Point | None
    until: float | None
    """When it was stopped, or the device's next visit began."""
    scans: int
    aps: int


class _Candidate(NamedTuple):
    key: int
    seen: float
    boot: str | None
    clock: float
    heard: bool
    listened: bool


class Claims:
    def __init__(self, survey: Survey) -> None:
        self._file, self._places = survey.file, survey.places

    def _select(self, condition: str, *parameters: object) -> list[Claim]:
        rows = self._file.rows(f"SELECT * FROM claims WHERE {condition}", *parameters)
        return [Claim._make((*row[:5], _decode_marks(row[5]), *row[6:])) for row in rows]

    def put(self, claim: Claim, point: Point | None) -> None:
        """Make or change a claim: a stay at `point`, or else a walk."""
        with self._file.transaction():
            known = self._select("uid = ?", claim.id)
            if known and (known[0].device, not known[0].samples) != (claim.device, not point):
                raise UserError(f"{claim.id} is the id of another visit. Make a new id.")
            if not known:
                if self._file.value(_VISITS, claim.id):
                    raise UserError(f"{claim.id} is the id of another visit. Make a new id.")
                self._places.add_visit(claim.id, claim.device, point)
            if claim.marks:  # Only now may a missing floor be an error: uploads must not fail.
                self._places.add_waypoints(claim.id, claim.device, claim.marks)
            self.store(claim)
            start = min(c.start for c in [claim, *known])
            for other in self._around(claim.device, start - 1e-3, math.inf):
                self._label(other)

    def store(self, claim: Claim) -> None:
        row = *claim[:5], msgspec.json.encode(claim.marks).decode(), *claim[6:]
        self._file.rows("REPLACE INTO claims VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *row)

    def drop(self, visit: str, dropped: bool) -> bool:
        """Undo a visit, claimed or not, or bring it back. Return whether there is one."""
        found = self._file.rows(f"SELECT uid FROM visits WHERE id IN ({_VISITS})", visit)
        for (uid,) in found:
            self._places.drop_visit(uid, dropped)
        return bool(found)

    def walks(self) -> list[Claim]:
        return self._select("samples IS NULL")

    def label(self, spans: dict[str, tuple[float, float]]) -> bool:
        """Label the scans that have arrived for these devices and spans of time, if any claim
        wants them. Return whether one did."""
        sql = f"SELECT DISTINCT device FROM claims WHERE device IN ({','.join('?' * len(spans))})"
        changed = False
        for (device,) in self._file.rows(sql, *spans):
            for claim in self._around(device, *spans[device]):
                if claim.settled is None or claim.settled >= spans[device][0]:
                    changed |= self._label(claim)
        return changed

    def _around(self, device: str, first: float, last: float) -> list[Claim]:
        """The claims that may hold scans of a span, earliest first."""
        before = "SELECT max(start) FROM claims WHERE device = ?1 AND start <= ?2"
        condition = f"device = ?1 AND start BETWEEN coalesce(({before}), ?2) AND ?3 ORDER BY start"
        return self._select(condition, device, first, last)

    def _until(self, claim: Claim) -> float | None:
        sql = "SELECT min(start) FROM claims WHERE device = ? AND start > ?"
        ends = claim.stop, self._file.value(sql, claim.device, claim.start)
        return min((end for end in ends if end is not None), default=None)

    def _label(self, claim: Claim) -> bool:
        until = self._until(claim)
        last = math.inf if until is None else until
        if claim.samples is None:
            last = min(last, claim.marks[-1].monotonic if claim.marks else claim.start)
        # Scans that a neighbouring claim holds count too: its span may just have shrunk.
        rows = self._file.rows(
            """SELECT scans.id, seen, boot, coalesce(monotonic, time, seen),
                EXISTS (SELECT 1 FROM readings WHERE scan = scans.id), frequencies NOT NULL
            FROM scans INDEXED BY scans_by_seen LEFT JOIN visits ON visits.id = visit
            WHERE scans.device = ? AND seen >= ? AND seen < ? AND (visit IS NULL
                OR substr(visits.uid, 1, instr(visits.uid || '+', '+') - 1)
                    IN (SELECT uid FROM claims))
            ORDER BY seen LIMIT ?""",
            claim.device,
            claim.start,
            last,
            2 * claim.samples if claim.samples else -1,
        )
        scans = list(map(_Candidate._make, rows))
        if claim.samples:
            scans, settled, broken = _stay(scans, claim.start, claim.samples)
            claim = claim._replace(settled=until if settled is None else settled, broken=broken)
        else:
            claim = claim._replace(settled=last)
        self.store(claim)
        # An empty scan is a failure, unless it says which channels were silent.
        wanted = self._visits(claim, [scan for scan in scans if scan.heard or scan.listened])
        sql = f"SELECT id, visit FROM scans WHERE visit IN ({_VISITS})"
        held = dict(self._file.rows(sql, claim.id))
        changes = [(wanted.get(k), k) for k in held | wanted if wanted.get(k) != held.get(k)]
        self._file.db.conn.executemany("UPDATE scans SET visit = ? WHERE id = ?", changes)
        return bool(changes)

    def _visits(self, claim: Claim, scans: list[_Candidate]) -> dict[int, int]:
        """The key of each scan's visit, whose waypoints are brought up to date."""
        dropped = self._file.value("SELECT dropped FROM visits WHERE uid = ?", claim.id)
        boots = [list(run) for _, run in groupby(scans, lambda s: claim.samples or s.boot)]
        keys: dict[int, int] = {}
        for number, run in enumerate(boots or [[]]):
            visit = f"{claim.id}+{number}" if number else claim.id
            key = self._places.add_visit(visit, claim.device, None)
            keys |= dict.fromkeys((scan.key for scan in run), key)
            if claim.samples is None:
                behind = median([scan.seen - scan.clock for scan in run] or [0.0])
                marks = [replace(m, monotonic=round(m.monotonic - behind, 2)) for m in claim.marks]
                if marks != self._places.waypoints(visit):
                    self._file.rows("DELETE FROM waypoints WHERE visit = ?", key)
                    sql = "REPLACE INTO waypoints VALUES (?, ?, ?, ?, ?, ?)"
                    self._file.db.conn.executemany(sql, [(key, *astuple(m)) for m in marks])
                self._places.drop_visit(visit, bool(dropped))
        return keys

    def recent(self, count: int) -> list[Progress]:
        """The last claims that were not undone, oldest first."""
        kept = "NOT (SELECT dropped FROM visits WHERE uid = claims.uid)"
        claims = self._select(f"{kept} ORDER BY start DESC LIMIT ?", count)
        return [self._progress(claim) for claim in reversed(claims)]

    def progress(self, visit: str) -> Progress:
        return self._progress(self._select("uid = ?", visit)[0])

    def _progress(self, claim: Claim) -> Progress:
        key, *point = self._file.rows(
            """SELECT point, name, x, y, floor, building, zone
            FROM visits LEFT JOIN points ON points.id = point WHERE uid = ?""",
            claim.id,
        )[0]
        scans, aps = self._file.rows(
            f"""SELECT count(DISTINCT scan), count(DISTINCT ap) FROM readings
            WHERE scan IN (SELECT id FROM scans WHERE visit IN ({_VISITS}))""",
            claim.id,
        )[0]
        return Progress(claim, key, key and Point(*point), self._until(claim), scans, aps)


def _stay(
    scans: list[_Candidate], start: float, samples: int
) -> tuple[list[_Candidate], float | None, bool]:
    """The scans of a stay; when it ended, if it has; and whether a gap ended it."""
    previous, heard = start, 0
    for at, scan in enumerate(scans):
        if scan.seen - previous > (AGENT_GAP_S if scan.boot else PHONE_GAP_S):
            return scans[:at], scan.seen, True
        previous, heard = scan.seen, heard + scan.heard
        if samples in (heard, at + 1 - heard):
            return scans[: at + 1], scan.seen, False
    return scans, None, False
