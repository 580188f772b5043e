"""Run the same tasks in this process, in local processes or on a Dask cluster."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from surveydb.errors import UserError

C = TypeVar("C")
T = TypeVar("T")
R = TypeVar("R")

CONNECT_TIMEOUT_S = 10
WORKER_TIMEOUT_S = 60

_Submit = Callable[[Any], Any]
_context: Any = None
"""In a local worker process, what all its tasks share."""


@dataclass(frozen=True)
class Workers:
    jobs: int = 1
    scheduler: str | None = None
    """The address of a Dask scheduler whose workers have wifiloc installed."""

    def map(self, task: Callable[[C, T], R], context: C, items: Iterable[T]) -> Iterator[R]:
        """Yield `task(context, item)` in order. Each worker is sent `context` once, and only a
        few items are under way at a time, so memory stays flat."""
        if self == ALONE:
            yield from (task(context, item) for item in items)
            return
        pool = self._cluster if self.scheduler else self._processes
        with pool(task, context) as (submit, width):
            pending: deque[Any] = deque()
            for item in items:
                pending.append(submit(item))
                if len(pending) > 2 * width:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()

    @contextmanager
    def _processes(
        self, task: Callable[..., Any], context: object
    ) -> Iterator[tuple[_Submit, int]]:
        from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
        from multiprocessing import get_context

        pool = ProcessPoolExecutor(self.jobs, get_context("spawn"), _keep, (context,))
        try:
            yield (lambda item: pool.submit(_run, task, item)), self.jobs
        except BrokenProcessPool:
            raise UserError("a worker process died, perhaps out of memory. Lower --jobs.") from None
        finally:
            pool.shutdown(cancel_futures=True)

    @contextmanager
    def _cluster(self, task: Callable[..., Any], context: object) -> Iterator[tuple[_Submit, int]]:
        from distributed import Client, KilledWorker  # It is optional.

        try:
            client = Client(self.scheduler, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
        except (OSError, ValueError) as error:
            raise UserError(f"cannot reach the Dask scheduler {self.scheduler}: {error}.") from None
        with client:
            try:
                client.wait_for_workers(1, WORKER_TIMEOUT_S)
            except TimeoutError:
                raise UserError(
                    f"no workers: start one with `dask worker {self.scheduler}`."
                ) from None
            # As a task's result, not scattered data, the context outlives any worker that dies.
            shared = client.submit(_Boxed.open, _Boxed(context), pure=False)
            try:
                yield (
                    lambda item: client.submit(_run_boxed, task, shared, _Boxed(item), pure=False),
                    sum(client.nthreads().values()),
                )
            except KilledWorker:
                raise UserError("the same task killed several workers. See their logs.") from None


ALONE = Workers()


class _Boxed:
    """Keeps Dask from searching a value for tasks of its own."""

    def __init__(self, value: object) -> None:
        self._value = value

    def open(self) -> Any:
        return self._value


def _run_boxed(task: Callable[..., R], context: object, item: _Boxed) -> R:
    return task(context, item.open())


def _keep(context: object) -> None:
    global _context
    _context = context


def _run(task: Callable[..., R], item: object) -> R:
    return task(_context, item)
