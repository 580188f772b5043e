"""The one interface of all radios."""

import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Self

from agent.clock import now
from surveydb.errors import UserError
from surveydb.records import Scan

Notify = Callable[[str], object]
"""Takes a sentence for the user about something that does not end the run."""

PATIENCE_S = 60.0
"""A run of a given length gives up after this long without a sample. An endless one never does."""
LEAST_SLEEP_S = 3.0


class CardError(UserError):
    """Something is wrong with a card. `agent doctor` shows the problem and its fix apart."""

    def __init__(self, problem: str, fix: str = "") -> None:
        super().__init__(f"{problem} {fix}".strip())
        self.problem, self.fix = problem, fix


class RadioError(CardError):
    """The radio cannot listen now. Once a run has started, it waits for this to pass."""


class SleepWatch:
    """Tells whether the machine has been suspended, and so perhaps carried somewhere else."""

    def __init__(self) -> None:
        self._before = _asleep_s()

    @property
    def slept(self) -> bool:
        return _asleep_s() - self._before > LEAST_SLEEP_S

    def check(self) -> None:
        if self.slept:
            raise RadioError(
                "the machine was suspended, so it may no longer be at the point.",
                "The scans made before that are kept. Scan there again for more.",
            )


def _asleep_s() -> float:
    """The boot clock counts suspend, and the monotonic one does not."""
    return now() - time.monotonic()


class Radio(ABC):
    """A source of scans: Wi-Fi cards, the system's own scans, or a capture file."""

    live = True
    """Whether scans come as they are heard, so that somebody can stand or walk meanwhile."""

    def __init__(self, name: str, device: str, skipped: Counter[str], notify: Notify) -> None:
        self.name, self.device, self.notify = name, device, notify
        self.skipped = skipped
        """What was heard but left out, by reason."""
        self.samples = 0
        """The samples of this visit so far. One sample hears every channel in use."""
        self.elapsed_s = self.sweep_s = 0.0
        """How long a live visit has taken: its regular scans, and its sweeps of all channels."""
        self.resources = ExitStack()

    @abstractmethod
    def scans(
        self, samples: int | None = None, duration: float | None = None, *, sweep: bool = False
    ) -> Iterator[Scan]:
        """Make one visit: yield scans until either limit is reached, or for ever.

        `sweep` is for a visit to a point: it does not end before it has listened on every channel,
        and fails if the machine is suspended meanwhile.

        >>> for scan in radio.scans(duration=10):  # doctest: +SKIP
        ...     print(scan.readings)
        """

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.resources.close()
