"""How long jobs say how far they are."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Is told what is being done, and the share of the whole job that is done."""


def quietly(step: str, done: float) -> None:
    """The :data:`Progress` that shows nothing."""
