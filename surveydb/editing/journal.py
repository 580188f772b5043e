"""The journal: each edit once, with the state before and after it of all that it changed.

Edits can be undone in any order, since each puts back only what it changed itself. If one of those
things has been changed again since, the edit is left as it is.
"""

import math
import time
from collections.abc import Sequence
from functools import reduce
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, field

from surveydb.editing.changes import AnyChange, Change, Topic
from surveydb.editing.frames import Move, Placed, moves_since
from surveydb.errors import FileError, UserError
from surveydb.records import Text, new_id
from surveydb.revision import current_frame
from surveydb.survey import Survey

KEPT_EDITS = 1000
"""Older ones can no longer be undone. Their ids stay, so they are still never made twice."""

_decode = msgspec.msgpack.Decoder(list[tuple[AnyChange, AnyChange]]).decode


class Sender(Struct):
    """What a request says of its edit."""

    edit: Text = field(default_factory=new_id)
    """Its id. An edit whose id is known is not made again."""
    author: Annotated[str, Meta(max_length=64)] = ""
    frame: Annotated[int, Meta(ge=0, le=2**53)] | None = None
    """The frame that its places are stated in, if that may not be today's."""


class Entry(Struct):
    id: str
    topic: Topic
    label: str
    undone: bool


class Journal:
    """Use it inside a transaction."""

    def __init__(self, survey: Survey, sender: Sender) -> None:
        self.survey, self._file, self._sender = survey, survey.file, sender
        self._moves = moves_since(self._file, sender.frame)

    def has(self, edit: str) -> bool:
        return bool(self._file.value("SELECT 1 FROM journal WHERE uid = ?", edit))

    def entries(self) -> list[Entry]:
        """The author's edits that can be undone or redone, oldest first."""
        sql = """SELECT uid, topic, label, undone FROM journal
            WHERE author = ? AND label NOT NULL ORDER BY id"""
        rows = self._file.rows(sql, self._sender.author)
        return [Entry(uid, topic, label, bool(undone)) for uid, topic, label, undone in rows]

    def carry(self, thing: Placed) -> Placed:
        """Bring what the sender stated into today's frame."""
        for move in self._moves:
            thing = move.carry(thing)
        return thing

    def current(self, change: Change) -> Change:
        """Likewise for a change."""
        return _carried(change, self._moves)

    def make(self, label: str, *changes: Change) -> None:
        """Make the sender's edit. The changes are in today's frame."""
        steps = []
        for change in changes:
            if not _alike(before := change.reverse(self.survey), change):
                change.apply(self.survey)
                steps.append((before, change))
        self.record(self._sender.edit, label, steps)

    def record(self, edit: str, label: str, steps: Sequence[tuple[Change, Change]]) -> None:
        """Note an edit that has been made. As in any editor, that is the end of redoing."""
        author, topic = self._sender.author, steps[0][1].topic if steps else None
        self._close("author = ? AND topic = ? AND undone", author, topic)
        key = self._file.value(
            """INSERT INTO journal (uid, time, author, topic, label, frame, changes)
            VALUES (?, ?, ?, ?, ?, ?, ?) RETURNING id""",
            *(edit, time.time(), author, topic, label if steps else None),
            *(current_frame(self._file), msgspec.msgpack.encode(steps)),
        )
        self._close("id <= ?", key - KEPT_EDITS)

    def _close(self, condition: str, *parameters: object) -> None:
        sql = "UPDATE journal SET label = NULL, changes = NULL WHERE label NOT NULL AND "
        self._file.rows(sql + condition, *parameters)

    def set_undone(self, edit: str, undone: bool) -> bool:
        """Undo or redo an edit. If that can no longer be done, close it and return False."""
        sql = "SELECT undone, frame, changes FROM journal WHERE uid = ?"
        ((was_undone, frame, changes),) = self._file.rows(sql, edit)
        if was_undone == undone:
            return True
        if changes is None:
            return False
        steps = _decode(changes)
        if undone:
            steps = [(after, before) for before, after in reversed(steps)]
        moves = moves_since(self._file, frame)
        try:
            with self._file.savepoint():
                for expected, wanted in steps:
                    self._step(_carried(expected, moves), _carried(wanted, moves))
        except FileError:
            raise
        except UserError:
            self._close("uid = ?", edit)
            return False
        self._file.rows("UPDATE journal SET undone = ? WHERE uid = ?", undone, edit)
        return True

    def _step(self, expected: Change, wanted: Change) -> None:
        found = wanted.reverse(self.survey)
        if _alike(found, expected):
            wanted.apply(self.survey)
        elif not _alike(found, wanted):
            raise UserError("it has been changed since.")


def _carried(change: Change, moves: list[Move]) -> Change:
    return reduce(lambda each, move: each.carried(move), moves, change)


def _alike(a: Any, b: Any) -> bool:
    """Equal, but for the rounding of moves. Those leave latitude and longitude alone."""
    if isinstance(a, Struct) and type(a) is type(b):
        a, b = msgspec.structs.asdict(a), msgspec.structs.asdict(b)
    if isinstance(a, dict) and isinstance(b, dict):
        exact = "latitude", "longitude"
        return all(a[key] == b[key] if key in exact else _alike(a[key], b[key]) for key in a)
    if isinstance(a, tuple) and isinstance(b, tuple):
        return len(a) == len(b) and all(map(_alike, a, b))
    if isinstance(a, float) and isinstance(b, float):
        return math.isclose(a, b, rel_tol=0, abs_tol=1e-4)
    return bool(a == b)
