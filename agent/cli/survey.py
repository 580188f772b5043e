"""``agent survey``"""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from agent import radios
from agent.cli import _options
from agent.cli._session import record, ring, say, signals_as_ctrl_c, start_upload
from agent.guided import points as plans
from agent.guided.guide import Guide
from agent.recording import Recording, open_survey
from surveydb.records import Point


@click.command("survey")
@click.argument("points", type=_options.FILE, required=False)
@click.option("--grid", metavar="WxD", help="Instead of POINTS, cover this many metres from 0,0.")
@click.option("--step", type=float, metavar="METRES", help="The grid's spacing.  [default: 2]")
@_options.storey
@click.option(
    "--samples",
    type=click.IntRange(min=1),
    default=_options.DEFAULT_SAMPLES,
    metavar="N",
    help="How often to hear each channel at each point.",
)
@_options.db
@_options.upload
@_options.radio
def command(
    points: Path | None,
    grid: str | None,
    step: float | None,
    floor: int | None,
    building: str | None,
    samples: int,
    db: Path | None,
    upload: str | None,
    device: str | None,
    **card: Any,
) -> None:
    """Walk a list or a grid of points, a key press each.

    POINTS is a table with the columns point, x, y, floor, building and zone, or some of them.
    Run the same command again to resume.

    \b
    agent survey points.csv
    agent survey --grid 20x12 --step 2 --floor 1
    """
    if points and step is not None:
        raise click.UsageError("--step goes with --grid.")
    if points and grid is None:
        wanted = plans.read_point_list(points, floor, building)
    elif grid and not points:
        wanted = plans.grid(grid, 2.0 if step is None else step, floor, building)
    else:
        raise click.UsageError("Give either a file of points or --grid.")

    with signals_as_ctrl_c(), ExitStack() as stack:
        radio = stack.enter_context(radios.open_radio(notify=say, **card))
        radio.device = device or radio.device
        survey = stack.enter_context(open_survey(db or _options.DEFAULT_DB))
        uploaders = start_upload(upload, survey, radio, stack)

        def visit(point: Point) -> Recording:
            recording = Recording(radio, survey, point)
            recording.listeners += uploaders
            try:
                record(recording, samples)
            finally:
                ring()
            return recording

        Guide(survey, wanted, samples, say).run(_read_key, visit)


def _read_key() -> str:
    """One key, without those pressed during a recording; from a pipe, one line."""
    try:
        return (click.getchar() if sys.stdin.isatty() else input()).strip().lower()
    except EOFError:
        return "q"
