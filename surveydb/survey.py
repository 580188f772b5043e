"""The survey file: scans in, scans out."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain, compress, repeat
from os import PathLike
from pathlib import Path
from typing import Any, Self

import msgspec
from msgspec.structs import astuple

from surveydb.batch import Batch
from surveydb.connection import Connection, Mode
from surveydb.places import Places
from surveydb.records import Point, Scan, Waypoint, new_id
from surveydb.site import Georeference, Plan, Room, Site
from surveydb.visits import Visits
from surveydb.walks import place_on_walk

BATCH_SCANS = 8192

_IN_LIST = "IN (SELECT value FROM json_each(?))"


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()


@lru_cache(maxsize=4096)
def _frequencies(text: str | None) -> tuple[int, ...] | None:
    return None if text is None else tuple(msgspec.json.decode(text))


class Survey:
    """A survey file, open for one thread at a time. Every change is committed as it is made,
    unless it is inside ``with survey.file.transaction():``.

    `mode` is "read", "write" (the file must exist) or "create" (it is made if need be).

    >>> from surveydb.survey import Survey
    >>> with Survey("survey.db") as survey:
    ...     first = next(survey.scans())
    ...     points = survey.places.points()
    >>> first.point == points[0].point
    True
    """

    def __init__(self, path: str | PathLike[str], mode: Mode = "read") -> None:
        self.file = Connection(Path(path), mode)
        self.places = Places(self.file)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.file.close()

    def __len__(self) -> int:
        return int(self.file.value("SELECT count(*) FROM scans"))

    def add(self, scans: Iterable[Scan] | Batch) -> list[bool]:
        """Store scans and return which were new. A scan with no id is given one.

        Consecutive scans of a device at one point make a visit, unless they name their own.
        A known scan is left as it is, except that an unlabelled one takes a label.
        """
        batch = scans if isinstance(scans, Batch) else Batch.of(scans)
        for head in batch.heads:
            head.id = head.id or new_id()
        Visits().assign(batch.heads)
        with self.file.transaction():
            sql = f"SELECT uid, visit FROM scans WHERE uid {_IN_LIST}"
            known = dict(self.file.rows(sql, _json([head.id for head in batch.heads])))
            visits = self._visit_keys(batch.heads, known)
            new, labels = [], []
            for head, visit in zip(batch.heads, visits, strict=True):
                new.append(head.id not in known)
                if known.setdefault(head.id, visit) is None and visit is not None:
                    labels.append((visit, head.id))
            self.file.db.executemany("UPDATE scans SET visit = ? WHERE uid = ?", labels)
            self._insert(batch, visits, new)
        return new

    def _visit_keys(self, heads: list[Scan], known: dict[Any, int | None]) -> list[int | None]:
        begun: dict[str, tuple[str | None, Point | None]] = {}
        walks: dict[tuple[str, str | None], set[Waypoint]] = {}
        for head in heads:
            if head.visit and head.waypoints:
                walks.setdefault((head.visit, head.device), set()).update(head.waypoints)
            if head.visit and not known.get(head.id):
                begun.setdefault(head.visit, (head.device, None if head.waypoints else head.point))
        keys = self.places.add_visits(begun)
        for (visit, device), waypoints in walks.items():
            self.places.add_waypoints(visit, device, waypoints)
        return [keys.get(head.visit or "") for head in heads]

    def _insert(self, batch: Batch, visits: list[int | None], new: list[bool]) -> None:
        def sparse(values: list[Any]) -> list[Any] | None:
            return values if values.count(None) < len(values) else None

        heads = list(compress(batch.heads, new))
        first = self.last_key() + 1
        keys = range(first, first + len(heads))
        self.file.insert_columns(
            "scans",
            {
                "id": keys,
                "uid": [head.id for head in heads],
                "device": sparse([head.device for head in heads]),
                "time": sparse([head.time for head in heads]),
                "boot": sparse([head.boot for head in heads]),
                "monotonic": sparse([head.monotonic for head in heads]),
                "frequencies": sparse(
                    [None if h.frequencies is None else _json(h.frequencies) for h in heads]
                ),
                "visit": sparse(list(compress(visits, new))),
            },
        )
        ap_keys = self._ap_keys(batch.aps, batch.ssids)
        columns: dict[str, Any] = {
            "ap": [ap_keys[index] for index in batch.ap],
            "rssi": batch.rssi,
            "frequency": batch.frequency,
            "age": batch.age,
        }
        if not all(new):
            keep = list(chain.from_iterable(map(repeat, new, batch.counts)))
            columns = {k: v if v is None else list(compress(v, keep)) for k, v in columns.items()}
        columns["scan"] = list(chain.from_iterable(map(repeat, keys, compress(batch.counts, new))))
        self.file.insert_columns("readings", columns)

    def _ap_keys(self, aps: list[str], ssids: list[str | None]) -> list[int]:
        sql = """SELECT aps.id, ssid FROM json_each(?) AS wanted
            LEFT JOIN aps ON bssid = wanted.value ORDER BY wanted.key"""
        stored = self.file.rows(sql, _json(aps))
        changed = [
            (bssid, ssid)
            for bssid, ssid, (key, old) in zip(aps, ssids, stored, strict=True)
            if key is None or (ssid and ssid != old)
        ]
        if changed:
            self.file.db.executemany(
                """INSERT INTO aps (bssid, ssid) VALUES (?, ?)
                ON CONFLICT (bssid) DO UPDATE SET ssid = coalesce(excluded.ssid, ssid)""",
                changed,
            )
            stored = self.file.rows(sql, _json(aps))
        return [key for key, _ in stored]

    def last_key(self) -> int:
        """The key of the newest scan. Keys rise in order of arrival and are never used twice."""
        return self.file.value("SELECT seq FROM sqlite_sequence WHERE name = 'scans'") or 0

    def scans(self) -> Iterator[Scan]:
        """The scans as records, in order of arrival."""
        return chain.from_iterable(self.batches())

    def batches(self, size: int = BATCH_SCANS) -> Iterator[Batch]:
        """The scans that are there now, in order of arrival."""
        after, last = 0, self.last_key()
        while after < last:
            batch, after = self.read(after, size)
            if not batch.heads:
                return
            yield batch

    def batches_in(self, building: str | None) -> Iterator[Batch]:
        """The scans of the visits to one building, in order of arrival."""
        rows = self.file.rows(
            """SELECT id FROM scans WHERE visit IN (
                SELECT visits.id FROM visits JOIN points ON points.id = point WHERE building IS ?
                UNION SELECT visit FROM waypoints WHERE building IS ?
            ) ORDER BY id""",
            building,
            building,
        )
        for start in range(0, len(rows), BATCH_SCANS):
            keys = [key for (key,) in rows[start : start + BATCH_SCANS]]
            yield self._read(f"scans.id {_IN_LIST}", _json(keys), len(keys))[0]

    def read(self, after: int, limit: int) -> tuple[Batch, int]:
        """Up to `limit` scans with keys above `after`, and the key to go on from."""
        batch, last = self._read("scans.id > ?", after, limit)
        return batch, max(last, after)

    def _read(self, condition: str, parameter: object, limit: int) -> tuple[Batch, int]:
        with self.file.transaction("DEFERRED"):
            rows = self.file.rows(
                f"""SELECT scans.id, scans.uid, scans.device, time, boot, monotonic, frequencies,
                    visits.id, (SELECT count(*) FROM readings WHERE scan = scans.id)
                FROM scans NOT INDEXED
                LEFT JOIN visits ON visits.id = scans.visit AND NOT visits.dropped
                WHERE {condition} ORDER BY scans.id LIMIT ?""",
                parameter,
                limit,
            )
            labels = self._labels({row[7] for row in rows})
            heads = []
            for _, uid, device, time, boot, monotonic, frequencies, visit_key, _ in rows:
                visit, point, waypoints = labels.get(visit_key, (None, None, None))
                listened = _frequencies(frequencies)
                head = Scan([], uid, device, time, boot, monotonic, listened, point, visit)
                if waypoints:
                    place_on_walk(head, waypoints)
                heads.append(head)
            columns = self._readings([row[0] for row in rows])
        return Batch(heads, [row[8] for row in rows], *columns), rows[-1][0] if rows else 0

    def _labels(self, keys: set[int | None]) -> dict[int, tuple[str, Point | None, list[Waypoint]]]:
        rows = self.file.rows(
            f"""SELECT visits.id, uid, point, name, x, y, floor, building, zone
            FROM visits LEFT JOIN points ON points.id = point WHERE visits.id {_IN_LIST}""",
            _json(keys),
        )
        return {
            key: (uid, Point(*point), []) if stay else (uid, None, self.places.waypoints(uid))
            for key, uid, stay, *point in rows
        }

    def _readings(self, keys: list[int]) -> tuple[Any, ...]:
        # Whole columns come over as JSON, far quicker than a tuple for each reading.
        ap, rssi, frequency, age = self.file.rows(
            f"""SELECT json_group_array(ap), json_group_array(rssi),
                iif(count(frequency), json_group_array(frequency), 'null'),
                iif(count(age), json_group_array(age), 'null')
            FROM readings WHERE scan {_IN_LIST}""",
            _json(keys),
        )[0]
        ap = msgspec.json.decode(ap)
        aps = self.file.rows(f"SELECT id, bssid, ssid FROM aps WHERE id {_IN_LIST}", _json(set(ap)))
        index = {row[0]: at for at, row in enumerate(aps)}
        return (
            [row[1] for row in aps],
            [row[2] for row in aps],
            [index[key] for key in ap],
            *map(msgspec.json.decode, (rssi, frequency, age)),
        )

    def site(self) -> Site:
        with self.file.transaction("DEFERRED"):
            plans = self.file.rows("SELECT * FROM plans")
            rooms = self.file.rows("SELECT * FROM rooms")
            aps = self.file.rows("SELECT bssid, x, y, floor, building FROM aps WHERE x NOT NULL")
            tie = self.file.rows("SELECT * FROM georeference")
        return Site(
            [Plan(*row) for row in plans],
            [
                Room(name, floor, building, tuple(map(tuple, msgspec.json.decode(outline))))
                for name, floor, building, outline in rooms
            ],
            {bssid: Point(None, *place) for bssid, *place in aps},
            Georeference(*tie[0]) if tie else None,
        )

    def add_site(self, site: Site) -> None:
        """Store what `site` holds, each part in place of its namesake. The rest stays."""
        run = self.file.rows
        with self.file.transaction():
            for plan in site.plans:
                run(
                    "DELETE FROM plans WHERE floor IS ? AND building IS ?",
                    plan.floor,
                    plan.building,
                )
                run("INSERT INTO plans VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *astuple(plan))
            for room in site.rooms:
                name = room.name, room.floor, room.building
                run("DELETE FROM rooms WHERE name = ? AND floor IS ? AND building IS ?", *name)
                run("INSERT INTO rooms VALUES (?, ?, ?, ?)", *name, _json(room.outline))
            aps = self._ap_keys(list(site.ap_positions), [None] * len(site.ap_positions))
            for key, point in zip(aps, site.ap_positions.values(), strict=True):
                sql = "UPDATE aps SET (x, y, floor, building) = (?, ?, ?, ?) WHERE id = ?"
                run(sql, point.x, point.y, point.floor, point.building, key)
            if site.georeference:
                run("DELETE FROM georeference")
                run(
                    "INSERT INTO georeference VALUES (?, ?, ?, ?, ?, ?)",
                    *astuple(site.georeference),
                )
