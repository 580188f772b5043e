"""What the benchmarks share: the public surveys, timing and Markdown tables."""

import csv
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np

from collector.arrays import Floats, rows_of
from collector.evaluation.scoring import Trial
from collector.formats import open_source
from collector.maps.radiomap import RadioMap
from collector.scans.table import Scans
from surveydb.site import Site

DATA = Path(os.environ.get("WIFILOC_DATA") or Path(__file__).resolve().parents[2] / "shared/data")
"""One folder for each public survey, and baselines.csv."""

geometric_mean = statistics.geometric_mean


@cache
def baselines() -> dict[str, dict[str, float]]:
    """The peers' results on each of the eleven sets."""
    with (DATA / "baselines.csv").open() as file:
        rows = {row.pop("set"): row for row in csv.DictReader(file)}
    return {name: {key: float(text) for key, text in row.items()} for name, row in rows.items()}


@cache
def load(name: str, part: str) -> Scans:
    """One file of a set, such as ("uji1", "train"), as a single chunk."""
    return Scans.of(chain.from_iterable(open_source(DATA / name / f"{part}.csv.gz").scans()))


def build(name: str, prepare: Iterable[str] = ()) -> RadioMap:
    """The map of a set's training file, with its AP positions where they are known."""
    aps = DATA / name / "aps.csv"
    site = open_source(aps).site() if aps.exists() else Site()
    return RadioMap.from_scans([load(name, "train")], site, prepare=prepare)


def trial(radio_map: RadioMap, test: Scans, algorithm: str | None = None, **settings) -> Trial:
    fixes = radio_map.locate_many(test, algorithm, **settings)
    return Trial([head.point for head in test.heads], fixes)


def mean_error(radio_map: RadioMap, result: Trial) -> float:
    """As the baselines count it: a scan with no position is put in the middle of the survey."""
    middle = np.linalg.norm(result.true_xy - radio_map.fingerprints.xy.mean(axis=0), axis=1)
    return float(np.where(result.located, result.errors, middle).mean())


def dense(scans: Scans, aps: Sequence[str], unheard: float) -> Floats:
    """(scans, aps) in dBm, as scikit-learn takes them."""
    columns = {ap: at for at, ap in enumerate(aps)}
    column = np.array([columns.get(ap, len(aps)) for ap in scans.aps])
    table = np.full((len(scans), len(aps) + 1), unheard, np.float64)
    table[rows_of(scans.starts), column[scans.ap]] = scans.rssi
    return np.ascontiguousarray(table[:, :-1])


def best_time(job: Callable[[], object], repeats: int = 5) -> float:
    """The least wall time in seconds, after one run to warm up."""
    job()
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        job()
        times.append(time.perf_counter() - started)
    return min(times)


def run(*arguments: object) -> tuple[float, float]:
    """Run Python with these arguments; return its wall seconds and peak megabytes."""
    # A child's peak starts from its parent's size, so a small parent starts it and reports.
    parent = (
        "import resource, subprocess, sys, time; t = time.perf_counter();"
        "code = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL);"
        "print(time.perf_counter() - t, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss);"
        "sys.exit(code)"
    )
    command = [sys.executable, "-c", parent, sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    seconds, kilobytes = map(float, done.stdout.split())
    return seconds, kilobytes / 1024


def scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="wifiloc-bench-")


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print Markdown, row by row as it is worked out. Floats get two decimals."""
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        cells = (f"{value:.2f}" if isinstance(value, float) else str(value) for value in row)
        print(f"| {' | '.join(cells)} |", flush=True)
    print()
