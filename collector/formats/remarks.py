"""What the readers say of the files, gathered for a command to show, wherever it reads them."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from surveydb.text import counted

MAX_LISTED = 5
"""Of the files in a folder that hold no scans."""


class Remarks:
    def __init__(self) -> None:
        self.files: dict[str, tuple[dict[str, None], Counter[str]]] = {}
        """The notes of each file that has been read from, and what was skipped in it."""
        self.passed_over: dict[Path, str] = {}

    def lines(self) -> list[str]:
        """A remark that several files share comes once."""
        files: dict[str, list[str]] = {}
        skipped: Counter[str] = Counter()
        for name, (notes, counts) in self.files.items():
            skipped += counts
            for remark in [*notes, *+counts]:
                files.setdefault(remark, []).append(name)
        lines = [
            f"{names[0] if len(names) == 1 else counted(len(names), 'file')}: "
            + (f"skipped {remark}: {skipped[remark]:,}" if remark in skipped else remark)
            for remark, names in files.items()
        ]
        passed = [f"{path}: skipped, as {why}" for path, why in self.passed_over.items()]
        if len(passed) > MAX_LISTED:
            passed[MAX_LISTED:] = [f"{len(passed) - MAX_LISTED:,} more files were skipped."]
        return lines + passed


current: ContextVar[Remarks | None] = ContextVar("remarks", default=None)


@contextmanager
def gathering_remarks() -> Iterator[Remarks]:
    """Every source that is read meanwhile, in this thread, adds to the remarks."""
    token = current.set(remarks := Remarks())
    try:
        yield remarks
    finally:
        current.reset(token)
