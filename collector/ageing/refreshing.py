"""Bring a map up to date from scans whose places are not known."""

from collections.abc import Iterable

import numpy as np

from collector import algorithms
from collector.ageing.adoption import adopted
from collector.ageing.changes import Changes, Kind, described
from collector.ageing.comparison import Comparison
from collector.ageing.sampling import Recent
from collector.ageing.twins import with_twins
from collector.arrays import Bools
from collector.fingerprints.catalogue import compacted, mapped, only, relisted
from collector.fingerprints.screening import screen
from collector.fingerprints.training import Training
from collector.maps.locator import Locator
from collector.maps.radiomap import RadioMap
from collector.progress import Progress, quietly
from collector.scans.table import Scans
from surveydb.errors import UserError

LEAST_SCANS = 30
LEAST_FITTING = 0.7
"""Unless this share of the located scans fits the map's remaining APs, they are from elsewhere."""
WORST_STRAY_DB = 9.0
"""They are also from elsewhere if the median AP's readings are off by this much."""
ROUNDS = 3
"""How often the scans are located again with the new APs, and those learnt again."""


def refresh(
    radio_map: RadioMap,
    chunks: Iterable[Scans],
    progress: Progress = quietly,
    prepare: Iterable[str] = algorithms.PREPARED,
) -> tuple[RadioMap, Changes]:
    """Retire the APs that vanished, learn again those that moved, and adopt those that appeared.

    Every other AP keeps its surveyed levels, so refreshing again and again does not drift. The map
    given is not altered; if nothing changed, it is the one returned.

    >>> new, changes = refresh(RadioMap.load("site.map"), open_source("recent.csv").scans())
    >>> gone = changes.of("vanished")
    """
    progress("Comparing the scans with the map", 0.0)
    recent = Recent.of(radio_map.fingerprints.aps, chunks)
    locator, old = radio_map.locator(), relisted(radio_map.training, recent.aps)
    known = mapped(old)
    vanished, moved, found = _judge(locator, old, recent)
    wanted = found.steady() & (~known | moved)
    learnt = wanted & found.surrounded(found.new)
    new = screen(_adopt(locator, only(old, found.trusted), found, learnt))
    kept = mapped(new)
    kinds: dict[Kind, Bools] = {"vanished": vanished, "moved": moved, "appeared": kept & ~known}
    changes = Changes(
        described(kinds, old.fingerprints, new.fingerprints),
        recent.seen,
        int(found.used.sum()),
        float(found.visited.mean()),
        int((wanted & ~learnt & ~known).sum()),
    )
    if not changes.aps:
        return radio_map, changes
    # What the survey left out stays listed, so that it stays ignored. Passing hotspots do not.
    kept |= np.array([ap in recent.aps.left_out for ap in recent.aps.ids])
    return RadioMap(compacted(new, kept), radio_map.digests).prepare(prepare, progress), changes


def _judge(locator: Locator, old: Training, recent: Recent) -> tuple[Bools, Bools, Comparison]:
    """The APs that vanished, those that moved, and the scans located by the rest."""
    known = trusted = mapped(old)
    for _ in range(2):  # APs that are gone mislead the first fixes, so the second round decides.
        found = Comparison(locator, old, recent, trusted, strict=False)
        if (located := found.used.sum()) < LEAST_SCANS:
            raise UserError(
                f"of {recent.seen:,} scans, {located:,} heard an AP that the map knows, and it "
                f"takes {LEAST_SCANS}. Walk through the surveyed area with `agent scan`."
            )
        vanished = found.vanished()
        trusted = known & ~vanished
    found = Comparison(locator, old, recent, trusted, strict=True)
    if (moved := found.moved() & trusted).any():
        found = Comparison(locator, old, recent, trusted & ~moved, strict=True)
    if found.used.sum() < LEAST_FITTING * located or found.usual_stray_db > WORST_STRAY_DB:
        raise UserError(
            f"most of the {located:,} scans do not fit the map, even on the APs that remain. "
            "If they are from the surveyed area, too much has changed: survey it again."
        )
    return vanished, moved, found


def _adopt(locator: Locator, rest: Training, found: Comparison, aps: Bools) -> Training:
    """Locate the scans and learn the levels in turn, as expectation–maximisation does."""
    rest = with_twins(rest, found.recent.scans, aps, found.trusted)
    if not (others := aps & ~mapped(rest)).any():
        return rest
    usable = found.trusted | aps
    for _ in range(ROUNDS):
        draft = adopted(rest, found.new, others)
        found = Comparison(locator, draft, found.recent, usable, strict=True)
    return adopted(rest, found.new, others, locator.algorithm)
