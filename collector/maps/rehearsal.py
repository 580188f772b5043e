"""Shorten the first build after installing, most of which is spent on compiling.

Numba compiles one kernel at a time. So while a build works on the default algorithm, a second
process runs the others on a tiny map, which leaves their kernels in the cache.
"""

import gc
import os
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from collector import algorithms, jit
from collector.algorithms.base import Algorithm
from collector.fingerprints.gathering import gather
from collector.fingerprints.queries import Queries
from collector.scans.table import Scans
from surveydb.records import Point, Reading, Scan


@contextmanager
def rehearsing(names: Iterable[str]) -> Iterator[None]:
    """Compile the papers' algorithms, if they are among `names`, for as long as this lasts."""
    kinds = [algorithms.find(name) for name in names if name in algorithms.PAPERS]
    waiting = [kind.name for kind in kinds if awaits_compiling(kind)]
    if not waiting or (os.cpu_count() or 1) < 2:
        yield
        return
    quiet = subprocess.DEVNULL  # If it fails, the build compiles for itself.
    command = [sys.executable, "-P", "-m", __name__, *waiting]
    with subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet) as process:
        try:
            yield
        finally:
            process.kill()


def awaits_compiling(kind: type[Algorithm[Any]]) -> bool:
    """Whether one of the algorithms that a build fits has kernels that are not in the cache."""
    package = kind.__module__.rpartition(".")[0]
    return kind.name in algorithms.PREPARED and jit.awaits_compiling(package)


def _rehearse(names: Iterable[str]) -> None:
    scans = Scans.of(Scan([Reading("a", -50.0 - x)], point=Point(x=x, y=0.0)) for x in (0.0, 5.0))
    training = gather([scans])[0]
    for kind in map(algorithms.find, names):
        kind(training, kind.defaults).locate(Queries.of(training.fingerprints.aps, scans))


if __name__ == "__main__":
    gc.disable()
    _rehearse(sys.argv[1:])
