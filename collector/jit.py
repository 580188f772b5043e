"""Numba, on demand.

Inner loops are written once, in plain Python. They are compiled on first use and cached on disk.
Importing Numba alone takes longer than locating a few scans in the interpreter, and compiling
takes longer than building a small map there, so a command with little to do can put that off.
"""

import functools
import time
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

P = ParamSpec("P")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])

PATIENCE = 15
"""Compiling a kernel costs about this many start-ups of a command, on any machine."""

_OPTIONS = {"error_model": "numpy", "fastmath": {"reassoc", "nsz", "arcp", "contract"}}
_helpers: dict[Callable[..., Any], bool] = {}  # Whether Numba has been told of each.
_patience_s = 0.0


def small_job(small: bool) -> None:
    """Say whether the work ahead is small. If so, each kernel runs in the interpreter until it
    has spent there what compiling it would cost."""
    global _patience_s
    _patience_s = (_patience_s or PATIENCE * time.process_time()) if small else 0.0


def helper(function: F) -> F:
    """Let kernels call this function. To Python it stays what it is."""
    _helpers[function] = False
    return function


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile a function that Python calls. It releases the GIL, and may call only helpers."""
    compiled: Callable[P, R] | None = None
    spent = 0.0

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        nonlocal compiled, spent
        if compiled is None and spent < _patience_s:
            started = time.thread_time()
            with np.errstate(all="ignore"):
                result = function(*args, **kwargs)
            spent += time.thread_time() - started
            return result
        compiled = compiled or _compile(function)
        return compiled(*args, **kwargs)

    return call


def _compile(function: F) -> F:
    from numba import njit
    from numba.extending import register_jitable

    for known, registered in list(_helpers.items()):
        if not registered:
            # A call could bind to a copy that rounds differently until the cache is warm.
            register_jitable(forceinline=True, **_OPTIONS)(known)
            _helpers[known] = True
    # Numba's cache watches the kernel's own file only: name it after its helpers' files too.
    files = {h.__code__.co_filename for h in _helpers if h.__name__ in function.__globals__}
    sources = (Path(name).read_bytes() for name in sorted(files - {function.__code__.co_filename}))
    function.__qualname__ += f"_{zlib.crc32(b''.join(sources)):x}"
    try:
        return cast(F, njit(function, cache=True, nogil=True, **_OPTIONS))
    except RuntimeError:  # There is no folder in which the cache could be written.
        return cast(F, njit(function, nogil=True, **_OPTIONS))


@helper
def aligned(size: int) -> NDArray[np.float32]:
    """Scratch that starts on a cache line, so that no vector load or store straddles two."""
    room = np.empty(size + 16, np.float32)
    start = (16 - np.int64(room.ctypes.data) // 4 % 16) % 16
    return room[start : start + size]
