"""From raw chunks of scans to fixes."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from collector.maps.fixes import Fixes
from collector.maps.locator import Locator
from collector.maps.queries import Queries
from collector.scans.joining import averaged, completed
from collector.scans.table import Scans
from collector.workers import ALONE, Workers


@dataclass(frozen=True)
class Method:
    """How each device's scans are combined."""

    average: int = 1
    """Scans for each fix."""
    track: bool = False
    smooth: bool = False
    """Track with hindsight, which needs the whole input first."""


def locate_stream(
    locators: Sequence[Locator],
    chunks: Iterable[Scans],
    method: Method = Method(),  # noqa: B008
    workers: Workers = ALONE,
) -> Iterator[tuple[Scans, list[Fixes]]]:
    """Yield each chunk, completed and averaged, with the fixes of each locator (all of one map)."""
    waiting: deque[Scans] = deque()

    def queries() -> Iterator[Queries]:
        for chunk in averaged(completed(chunks), method.average):
            waiting.append(chunk)
            yield Queries.of(locators[0].algorithm.points.aps, chunk)

    for answers in workers.map(_locate, locators, queries()):
        yield waiting.popleft(), answers


def _locate(locators: Sequence[Locator], queries: Queries) -> list[Fixes]:
    return [locator.locate(queries) for locator in locators]
