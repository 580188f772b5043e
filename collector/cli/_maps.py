"""Open the map that a command names."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from collector import algorithms
from collector.cli._terminal import say
from collector.formats import Options
from collector.maps.mapfile import is_map
from collector.maps.radiomap import RadioMap
from collector.progress import Progress
from collector.workers import ALONE, Workers

F = TypeVar("F", bound=Callable[..., Any])


def worker_options(command: F) -> F:
    """Adds the parameters `jobs` and `scheduler`."""
    count = click.IntRange(1, 1024)
    jobs = click.option(
        "--jobs", "-j", type=count, default=1, metavar="N", help="Processes to use."
    )
    scheduler = click.option("--scheduler", metavar="ADDRESS", help="Use a Dask cluster's workers.")
    return jobs(scheduler(command))


def load_map(path: str, reading: Options) -> RadioMap:
    """Load a map, and have `reading` put latitudes and longitudes in its frame."""
    radio_map = RadioMap.load(path)
    reading.georeference = reading.georeference or radio_map.site.georeference
    if not radio_map.fitted.keys() >= set(algorithms.PREPARED):
        say(f"{path} will open faster once it is built again: collector build {path} -o NEW.map")
    return radio_map


def load_or_build(
    path: str, reading: Options, progress: Progress, workers: Workers = ALONE
) -> RadioMap:
    """A map file's map, or that of a survey."""
    if is_map(path):
        return load_map(path, reading)
    return RadioMap.build(path, progress, reading, workers, prepare=())
