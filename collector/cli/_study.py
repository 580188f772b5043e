"""What `report` and `plot` share: from a map, a test and the chosen algorithms to a study."""

from typing import TYPE_CHECKING, Any

import click

from collector.cli._choice import ALGORITHMS, F, algorithm_name, setting_options, settings_for
from collector.cli._effort import load_map, paced
from collector.progress import Progress

if TYPE_CHECKING:
    from collector.reports.study import Study


def study_options(command: F) -> F:
    """Adds the parameters `names`, `preset`, `changes` and `average`."""
    about = f"Compare only these; the first is the one described.  [default: {ALGORITHMS}]"
    names = click.option(
        "--algorithm", "-a", "names", multiple=True, type=algorithm_name, metavar="NAME", help=about
    )
    return names(setting_options(command))


def open_study(
    subject: str,
    test: str | None,
    reading: Any,
    progress: Progress,
    names: tuple[str, ...],
    preset: str | None,
    changes: tuple[str, ...],
    average: int,
) -> "Study":
    from collector.formats import open_source
    from collector.maps.mapfile import is_map
    from collector.maps.radiomap import RadioMap
    from collector.reports.study import Study

    settings = settings_for(names, changes)
    if is_map(subject):
        radio_map = load_map(subject, reading)
    else:
        radio_map = RadioMap.build(subject, progress, reading, watch=paced, prepare=())
    scans = paced(open_source(test, reading).scans(), radio_map) if test else None
    return Study(radio_map, scans, settings, preset, average)
