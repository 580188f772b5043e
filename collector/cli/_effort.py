"""Fit the machinery to the job: more processes for a large one, no compiler for a small one."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import click

from collector.cli._choice import F

if TYPE_CHECKING:
    from collector.formats import Options
    from collector.maps.radiomap import RadioMap
    from collector.scans.table import Scans

SMALL_SURVEY = 5000
"""Readings from which the interpreter builds a map sooner than Numba compiles."""
SMALL_SEARCH = 200_000
"""Readings times points that the interpreter searches sooner than Numba loads."""


def worker_options(command: F) -> F:
    """Adds the parameters `jobs` and `scheduler`."""
    jobs = click.option(
        "--jobs",
        "-j",
        type=click.IntRange(1, 1024),
        default=1,
        metavar="N",
        help="Processes to use.",
    )
    scheduler = click.option("--scheduler", metavar="ADDRESS", help="Use a Dask cluster's workers.")
    return jobs(scheduler(command))


def paced(chunks: "Iterable[Scans]", radio_map: "RadioMap | None" = None) -> "Iterator[Scans]":
    """Pass chunks on, to be located on a map or built into one, and compile once they are many."""
    small = SMALL_SEARCH // max(len(radio_map.fingerprints), 40) if radio_map else SMALL_SURVEY
    scans = readings = 0
    for chunk in chunks:
        scans, readings = scans + len(chunk), readings + len(chunk.ap)
        _expect(scans == 1 or readings <= small)
        yield chunk


def load_map(path: str, reading: "Options") -> "RadioMap":
    """Load a map, and have `reading` put latitudes and longitudes in its frame."""
    from collector.maps.radiomap import RadioMap

    radio_map = RadioMap.load(path)
    reading.georeference = reading.georeference or radio_map.site.georeference
    _expect(radio_map.training.stays.heard.sum() <= SMALL_SURVEY)  # It may need a refit.
    return radio_map


def _expect(small: bool) -> None:
    """Say so for the rest of this command, which a longer-lived program may have called."""
    from collector.jit import small_job

    context = click.get_current_context()
    if __name__ not in context.meta:
        context.meta[__name__] = context.call_on_close(lambda: small_job(False))
    small_job(small)
