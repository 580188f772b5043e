"""The one interface of all radios."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Self

from surveydb.errors import UserError
from surveydb.records import Scan

Notify = Callable[[str], object]
"""Takes a sentence for the user about something that does not end the run."""

PATIENCE_S = 60.0
"""A run of a given length gives up after this long without a sample. An endless one never does."""


class CardError(UserError):
    """Something is wrong with a card. `agent doctor` shows the problem and its fix apart."""

    def __init__(self, problem: str, fix: str = "") -> None:
        super().__init__(f"{problem} {fix}".strip())
        self.problem, self.fix = problem, fix


class RadioError(CardError):
    """The radio cannot listen now. Once a run has started, it waits for this to pass."""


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

        With `sweep`, a visit does not end before it has listened on every channel.

        >>> for scan in radio.scans(duration=10):  # doctest: +SKIP
        ...     print(scan.readings)
        """

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.resources.close()
