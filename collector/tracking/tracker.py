"""Follow each device through its scans, as they come or with hindsight."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from collector.arrays import Array, Floats
from collector.maps.fixes import Fixes
from collector.maps.locator import Locator
from collector.scans.joining import PerDevice, lags
from collector.scans.table import Scans
from collector.tracking.paths import NOISE, Naming, Path, Sighting
from collector.tracking.switching import Place, places_of
from surveydb.records import Scan

USUAL_GAP_S = 1.0
"""Taken as the time between two scans that have no clock, or the same time."""
LONG_GAP_S = 600.0
"""After this long a device could be anywhere. Longer gaps count as this, and so does a reboot."""

_Answer = tuple[int, complex, float, float]
"""The point, position, probability and radius."""


class Tracker:
    """Stands in for a :class:`Locator`, and remembers each device. One thread at a time.

    >>> tracker = Tracker(RadioMap.load("site.map").locator())
    >>> fixes = tracker.update(next(open_source("scans.csv").scans()))
    """

    def __init__(self, locator: Locator) -> None:
        self.locator = locator
        self._tracks = PerDevice(_Track)

    def update(self, scans: Scans) -> Fixes:
        """One fix for each scan, which must be completed already, from it and those before."""
        fixes = self.locator.locate(scans)
        rows, sightings = _sightings(self.locator, fixes, lags(scans))
        heads = (scans.heads[row] for row in rows)
        answers = [
            self._tracks[head.device].update(head, seen)
            for head, seen in zip(heads, sightings, strict=True)
        ]
        return _revised(fixes, rows, answers)


class _Clock:
    """Seconds between one device's scans."""

    _last = Scan([])

    def elapsed(self, scan: Scan) -> float:
        last, self._last = self._last, scan
        if scan.boot == last.boot and scan.monotonic is not None and last.monotonic is not None:
            gap = scan.monotonic - last.monotonic
        elif scan.time is not None and last.time is not None:
            gap = scan.time - last.time
        else:
            gap = 0.0 if scan.boot == last.boot else LONG_GAP_S
        # A scan that comes late, or a log with the newest first, is as far away in time.
        return min(abs(gap), LONG_GAP_S) or USUAL_GAP_S


class _Track:
    def __init__(self) -> None:
        self._clock, self._place, self._unseen = _Clock(), Place(), 0.0

    def update(self, scan: Scan, seen: Sighting) -> _Answer:
        dt = self._clock.elapsed(scan)
        self._unseen += dt  # Since a scan last chose the current place.
        if self._place.update(seen.place, dt):
            self._path, self._naming, self._unseen = Path.start(seen), Naming(seen), 0.0
        elif seen.place == self._place.current:
            self._path, self._unseen = self._path.then(self._unseen, seen), 0.0
        position, radius = self._path.estimate(self._unseen)
        self._naming.update(dt, seen, position if not self._unseen else np.nan)
        return self._naming.point, position, self._naming.probability, radius


def smooth(locator: Locator, chunks: Iterable[Scans]) -> Fixes:
    """One fix for each completed scan of a finished log, from the scans before and after it.

    >>> fixes = smooth(RadioMap.load("site.map").locator(), open_source("scans.csv").scans())
    """
    nothing = Scans.of([])
    parts, ages, gaps, devices = [locator.locate(nothing)], [lags(nothing)], [], []
    clocks: dict[str | None, _Clock] = defaultdict(_Clock)
    for chunk in chunks:
        parts.append(locator.locate(chunk)[:])
        ages.append(lags(chunk))
        for row in np.flatnonzero(parts[-1].point >= 0).tolist():
            head = chunk.heads[row]
            gaps.append(clocks[head.device].elapsed(head))
            devices.append(head.device)
    fixes = Fixes.joined(parts)
    rows, sightings = _sightings(locator, fixes, np.concatenate(ages))
    logs = defaultdict(list)
    for at, device in enumerate(devices):
        logs[device].append(at)
    answers: list[_Answer] = []
    for log in logs.values():
        answers += _smoothed([gaps[at] for at in log], [sightings[at] for at in log])
    return _revised(fixes, [rows[at] for log in logs.values() for at in log], answers)


def _smoothed(gaps: list[float], sightings: list[Sighting]) -> Iterator[_Answer]:
    """Cut one device's log where it moved to another place, and smooth each path."""
    place, arrivals = Place(), {}
    for at, (dt, seen) in enumerate(zip(gaps, sightings, strict=True)):
        if place.update(seen.place, dt):
            arrivals[at + 1 - place.scans] = place.current
    for start, end in pairwise([*arrivals, len(gaps)]):
        yield from _smoothed_path(arrivals[start], gaps[start:end], sightings[start:end])


def _smoothed_path(place: int, gaps: list[float], sightings: list[Sighting]) -> Iterator[_Answer]:
    times = np.cumsum(gaps)
    here = [at for at, seen in enumerate(sightings) if seen.place == place]
    steps, seen_here = np.diff(times[here]).tolist(), [sightings[at] for at in here]
    positions, radii = (np.interp(times, times[here], c) for c in _both_ways(steps, seen_here))
    naming = Naming(seen_here[0])
    for at, seen in enumerate(sightings):
        position = positions.item(at)
        naming.update(gaps[at], seen, position if seen.place == place else np.nan)
        yield naming.point, position, naming.probability, radii.item(at).real


def _both_ways(steps: list[float], sightings: list[Sighting]) -> Array:
    """Positions and radii from the scans before and after each, as complex numbers."""
    paths = [Path.start(sightings[0])]
    for dt, seen in zip(steps, sightings[1:], strict=True):
        paths.append(paths[-1].then(dt, seen))
    estimates, later = [paths.pop().estimate()], Path.start(sightings[-1])
    for dt, seen in zip(steps[::-1], sightings[-2::-1], strict=True):
        estimates.append(paths.pop().joined(dt, later))
        later = later.then(dt, seen._replace(age=-seen.age))
    return np.array(estimates[::-1]).T


def _sightings(locator: Locator, fixes: Fixes, ages: Floats) -> tuple[list[int], list[Sighting]]:
    """The rows that have a position, and what each says."""
    points, rows = locator.algorithm.points, np.flatnonzero(fixes.point >= 0)
    point = fixes.point[rows]
    own = fixes.x + 1j * fixes.y, NOISE * fixes.radius**2 + 1e-12, fixes.probability, ages
    columns = point, places_of(points, point), points.xy[point] @ (1, 1j), *(c[rows] for c in own)
    return rows.tolist(), list(map(Sighting, *(column.tolist() for column in columns)))


def _revised(fixes: Fixes, rows: Sequence[int], answers: Sequence[_Answer]) -> Fixes:
    if answers:
        point, position, probability, radius = map(np.array, zip(*answers, strict=True))
        fixes.point[rows], fixes.x[rows], fixes.y[rows] = point, position.real, position.imag
        fixes.probability[rows], fixes.radius[rows], fixes.votes = probability, radius, None
    return fixes
