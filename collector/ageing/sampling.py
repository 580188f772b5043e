"""Gather recent scans in a map's terms, with the APs that it does not know added to its list."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from collector.arrays import Ints, numbered
from collector.fingerprints.accesspoints import STRANGER, AccessPoints
from collector.fingerprints.queries import Queries
from collector.scans.joining import completed
from collector.scans.table import Scans

MAX_READINGS = 4_000_000
"""Past this, a random half of the scans is dropped, again and again."""


@dataclass
class Recent:
    aps: AccessPoints
    """The map's, with the channels that they are on now, and then the strangers."""
    scans: Queries
    device: Ints
    declared: bool
    """Whether every scan says which channels it listened on."""
    seen: int
    """How many scans there were before sampling."""

    @classmethod
    def of(cls, aps: AccessPoints, chunks: Iterable[Scans]) -> "Recent":
        parts, seen = _sampled(completed(chunks))
        ids, ssids, numbers = list(aps.ids), list(aps.ssids), []
        strangers: dict[str, int] = {}
        for part in parts:
            number = np.zeros(len(part.aps), np.int32)
            for at in np.unique(part.ap).tolist():
                number[at] = aps.index[name := part.aps[at]]
                if number[at] == STRANGER:
                    number[at] = strangers.setdefault(name.lower(), len(ids))
                    if number[at] == len(ids):
                        ids.append(name)
                        ssids.append(part.ssids[at])
            numbers.append(number[part.ap])
        frequency = np.pad(aps.frequency, (0, len(strangers)))
        for part, ap in zip(parts, numbers, strict=True):
            if part.frequency is not None:
                stated = (ap >= 0) & (part.frequency > 0)
                frequency[ap[stated]] = part.frequency[stated]
        weight = aps.weight and aps.weight + [1.0] * len(strangers)
        aps = replace(aps, ids=ids, ssids=ssids, frequency=frequency, weight=weight)
        heads = [head for part in parts for head in part.heads]
        lists = [head.frequencies for head in heads]
        starts = np.concatenate([[0], *(np.diff(part.starts) for part in parts)]).cumsum()
        readings = np.concatenate(numbers), np.concatenate([part.rssi for part in parts])
        scans = Queries.of_columns(aps, starts, *readings, aps.listened(lists))
        return cls(aps, scans, numbered(h.device for h in heads)[0], None not in lists, seen)


def _sampled(chunks: Iterable[Scans]) -> tuple[list[Scans], int]:
    random = np.random.default_rng(0)
    parts, share, seen, size = [Scans.of([])], 1.0, 0, 0

    def thinned(chunk: Scans, share: float) -> Scans:
        return chunk.take((random.random(len(chunk)) < share) & (np.diff(chunk.starts) > 0))

    for chunk in chunks:
        seen += len(chunk)
        if len(part := thinned(chunk, share)):
            part.heads = [replace(head, readings=[]) for head in part.heads]
            parts.append(part)
            size += len(part.ap)
        while size > MAX_READINGS:
            parts, share = [thinned(part, 0.5) for part in parts], share / 2
            size = sum(len(part.ap) for part in parts)
    return parts, seen
