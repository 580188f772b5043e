"""What `report` and `plot` share: from a map, a test and the chosen algorithms to a study."""

import click

from collector.cli._choice import ALGORITHMS, F, algorithm_name, setting_options, settings_for
from collector.cli._maps import load_or_build
from collector.formats import Options, open_source
from collector.progress import Progress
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
    reading: Options,
    progress: Progress,
    names: tuple[str, ...],
    preset: str | None,
    changes: tuple[str, ...],
    average: int,
) -> Study:
    settings = settings_for(names, changes, preset)
    radio_map = load_or_build(subject, reading, progress)
    scans = open_source(test, reading).scans() if test is not None else None
    return Study(radio_map, scans, settings, preset, average)
