"""Rooms with only a name.

No public set here has rooms. So each floor is cut into squares, each square becomes a name, and the
coordinates are dropped. The figures are the share of test scans that get the right name, from
`blend` and from scikit-learn's random forest of 100 trees. The last two columns are what `blend`
said of itself.

[table]

Independence: held back, as under [accuracy](#accuracy). Every test scan comes from another visit
than the survey's. The rooms are made up, and have no walls.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import msgspec
import numpy as np
from sklearn.ensemble import RandomForestClassifier

from benchmarks.common import baselines, dense, load, print_table
from collector.evaluation.crossval import cross_validate
from collector.maps.radiomap import RadioMap
from collector.scans.table import Scans
from surveydb.records import Point

ROOM_ERRORS = 3
"""A square's side, as a multiple of the nearest neighbour's mean error on that set."""


def as_rooms(scans: Scans, side: float) -> tuple[Scans, list[str]]:
    points = [head.point for head in scans.heads]
    names = [f"{p.building}/{p.floor}/{p.x // side:.0f}/{p.y // side:.0f}" for p in points]
    heads = [
        msgspec.structs.replace(head, point=Point(name), visit=f"{head.device} {head.point}")
        for head, name in zip(scans.heads, names, strict=True)
    ]
    return replace(scans, heads=heads), names


def rows() -> Iterator[Sequence[object]]:
    shares = []
    for name, peer in baselines().items():
        side = round(ROOM_ERRORS * peer["nearest_m"])
        (train, taught), (test, truth) = (as_rooms(load(name, p), side) for p in ("train", "test"))
        site = RadioMap.from_scans([train], prepare=())
        fixes = site.locate_many(test)
        known, asked = (dense(scans, train.aps, train.rssi.min() - 1) for scans in (train, test))
        forest = RandomForestClassifier(100, random_state=0).fit(known, taught).predict(asked)
        shares.append(
            (
                np.mean(forest == truth),
                np.mean([fix.point == room for fix, room in zip(fixes, truth, strict=True)]),
                np.nanmean(fixes.probability),
                cross_validate(site.locator()).accuracy,
            )
        )
        yield name, side, len(set(taught)), *(f"{share:.0%}" for share in shares[-1])
    yield "mean", "", "", *(f"{share:.1%}" for share in np.mean(shares, axis=0))


if __name__ == "__main__":
    stated = "blend's mean probability", "cross-validation expects"
    print_table(("set", "side, m", "rooms", "forest", "blend", *stated), rows())
