from typing import Any

import click

from collector.cli._effort import paced, worker_options
from collector.cli._input import input_options
from collector.cli._terminal import progress_bar, say
from surveydb.text import counted


@click.command("build")
@click.argument("survey", default="survey.db")
@click.option("--output", "-o", default="site.map", metavar="FILE", help="The map to write.")
@worker_options
@input_options
def command(survey: str, output: str, jobs: int, scheduler: str | None, reading: Any) -> None:
    """Build a radio map from a survey, or from any file that can be imported.

    The map serves every algorithm, and its settings are chosen from the survey alone.

    \b
      collector build survey.db -o site.map
    """
    from collector.files import check_output
    from collector.maps.radiomap import RadioMap
    from collector.maps.screening import notes
    from collector.workers import Workers

    check_output(output, survey)
    with progress_bar() as progress:
        radio_map = RadioMap.build(survey, progress, reading, Workers(jobs, scheduler), paced)
        radio_map.save(output)
    for note in notes(radio_map.training):
        say(note)
    points = radio_map.fingerprints
    sizes = {
        "scan": points.scans.sum(dtype=int),
        "point": len(points),
        "AP": len(points.aps),
        "floor": len({level[:2] for level in points.levels}),
    }
    say(f"Saved {output}: {', '.join(counted(size, noun) for noun, size in sizes.items())}.")
