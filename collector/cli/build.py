import click

from collector.cli._input import ReadingCommand, input_options
from collector.cli._maps import worker_options
from collector.cli._terminal import progress_bar, say
from collector.fingerprints.screening import left_out, reconciled_devices
from collector.formats import Options
from collector.maps.radiomap import RadioMap
from collector.outputs import check_output
from collector.workers import Workers
from surveydb.text import counted


@click.command("build", cls=ReadingCommand)
@click.argument("survey", default="survey.db")
@click.option("--output", "-o", default="site.map", metavar="FILE", help="The map to write.")
@worker_options
@input_options
def command(survey: str, output: str, jobs: int, scheduler: str | None, reading: Options) -> None:
    """Build a radio map from a survey, or from any file that can be imported.

    The map serves every algorithm, and its settings are chosen from the survey alone. Given a map
    in place of a survey, it fits that map's own data again.

    \b
      collector build survey.db -o site.map
    """

    check_output(output, survey, kind="map")
    with progress_bar() as progress:
        radio_map = RadioMap.build(survey, progress, reading, Workers(jobs, scheduler))
        radio_map.save(output)
    for note in [*left_out(radio_map.training), *reconciled_devices(radio_map.training)]:
        say(note)
    points = radio_map.fingerprints
    sizes = {
        "scan": points.scans.sum(dtype=int),
        "point": len(points),
        "AP": len(points.aps),
        "floor": len({storey[:2] for storey in points.storeys}),
    }
    say(f"Saved {output}: {', '.join(counted(size, noun) for noun, size in sizes.items())}.")
