"""Array types, and operations on ragged rows: row `i` is entries `starts[i]:starts[i + 1]`."""

from collections.abc import Hashable, Iterable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Array = NDArray[Any]

H = TypeVar("H", bound=Hashable)


def starts_of(counts: ArrayLike) -> Ints:
    counts = np.asarray(counts, np.int64)
    starts = np.zeros(len(counts) + 1, np.int64)
    counts.cumsum(out=starts[1:])
    return starts


def rows_of(starts: Ints) -> Ints:
    """The row of each entry."""
    return np.repeat(np.arange(len(starts) - 1), np.diff(starts))


def take_rows(starts: Ints, rows: Array) -> tuple[Ints, Ints]:
    """The starts of the chosen rows (indices or a mask), and the indices of their entries."""
    first = starts[:-1][rows]
    counts = starts[1:][rows] - first
    taken = starts_of(counts)
    return taken, np.repeat(first - taken[:-1], counts) + np.arange(taken[-1])


def keep_entries(starts: Ints, keep: Bools) -> Ints:
    """The starts once only the entries in `keep` are left."""
    return starts_of(keep)[starts]


def sum_by_key(keys: Ints, *columns: Array) -> tuple[Array, ...]:
    """The distinct keys in order, then each column summed by key."""
    distinct, group = np.unique(keys, return_inverse=True)
    return distinct, *(np.bincount(group, column, len(distinct)) for column in columns)


def numbered(values: Iterable[H]) -> tuple[Ints, list[H]]:
    """Number values in order of first appearance; return the numbers and the distinct values."""
    index: dict[H, int] = {}
    numbers = np.array([index.setdefault(value, len(index)) for value in values], np.int32)
    return numbers, list(index)
