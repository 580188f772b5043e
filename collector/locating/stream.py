"""From raw chunks of scans to fixes."""

import pickle
import tempfile
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from collector.fingerprints.queries import Queries
from collector.maps.fixes import Fixes
from collector.maps.locator import Locator
from collector.scans.joining import averaged, completed
from collector.scans.table import Scans
from collector.tracking import Tracker, smooth
from collector.workers import ALONE, Workers

Answers = Iterator[tuple[Scans, list[Fixes]]]


@dataclass(frozen=True)
class Method:
    """How each device's scans are combined."""

    average: int = 1
    """Scans for each fix."""
    track: bool = False
    smooth: bool = False
    """Track with hindsight, which needs the whole input first."""


SINGLY = Method()


def locate_stream(
    locators: Sequence[Locator],
    chunks: Iterable[Scans],
    method: Method = SINGLY,
    workers: Workers = ALONE,
) -> Answers:
    """Yield each chunk, completed and averaged, with the fixes of each locator (all of one map).

    A track depends on all that came before it, so it is followed here and not by `workers`.
    """
    return locate_completed(locators, completed(chunks), method, workers)


def locate_completed(
    locators: Sequence[Locator], chunks: Iterable[Scans], method: Method, workers: Workers
) -> Answers:
    """For scans that are already completed. Doing that twice would reach back twice as far."""
    prepared = averaged(chunks, method.average)
    if method.smooth:
        return _smoothed(locators, prepared)
    return _tracked(locators, prepared) if method.track else _singly(locators, prepared, workers)


def _singly(locators: Sequence[Locator], chunks: Iterable[Scans], workers: Workers) -> Answers:
    points = locators[0].algorithm.points
    waiting: deque[Scans] = deque()

    def queries() -> Iterator[Queries]:
        for chunk in chunks:
            waiting.append(chunk)
            yield Queries.of(points.aps, chunk)

    for answers in workers.map(_locate, locators, queries()):
        for fixes in answers:
            fixes.points = points.points
        yield waiting.popleft(), answers


def _locate(locators: Sequence[Locator], queries: Queries) -> list[Fixes]:
    answers = [locator.locate(queries) for locator in locators]
    for fixes in answers:
        fixes.points, fixes.votes = [], None  # Too bulky to send back from a worker.
    return answers


def _tracked(locators: Sequence[Locator], chunks: Iterable[Scans]) -> Answers:
    trackers = [Tracker(locator) for locator in locators]
    for chunk in chunks:
        yield chunk, [tracker.update(chunk) for tracker in trackers]


def _smoothed(locators: Sequence[Locator], chunks: Iterable[Scans]) -> Answers:
    """Hindsight needs the whole input first, so that waits on disk, in a file with no name."""
    with tempfile.TemporaryFile() as file:
        sizes = []
        for chunk in chunks:
            pickle.dump(chunk, file)
            sizes.append(len(chunk))

        def again() -> Iterator[Scans]:
            file.seek(0)
            return (pickle.load(file) for _ in sizes)

        tracks = [smooth(locator, again()) for locator in locators]
        for chunk, end in zip(again(), accumulate(sizes), strict=True):
            yield chunk, [fixes[end - len(chunk) : end] for fixes in tracks]
