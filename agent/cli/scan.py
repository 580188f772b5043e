"""``agent scan``"""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from agent import radios
from agent.cli import _options
from agent.cli._session import record, say, signals_as_ctrl_c, start_upload
from agent.guided.walk import Route, Walk
from agent.radios.capture_file import CaptureFile
from agent.recording import Recording, open_survey
from surveydb.jsonform import dump_scan
from surveydb.records import Point, Scan

MAX_DURATION_S = 1e9


@click.command("scan")
@click.option(
    "--point", metavar="PLACE", help="Where you are: 12.5,3 or kitchen or kitchen=12.5,3."
)
@_options.storey
@click.option("--zone", callback=_options.name, help="The room that the point lies in.")
@click.option(
    "--walk",
    is_flag=False,
    flag_value="",
    metavar="[PATH]",
    help='Record while walking, and mark waypoints: those of a CSV file, of "0,0 10,0 10,5",'
    " or typed on the way.",
)
@click.option(
    "--samples",
    type=click.IntRange(min=1),
    metavar="N",
    help=f"Stop after hearing each channel in use N times.  [default: {_options.DEFAULT_SAMPLES}"
    " at a point]",
)
@click.option("--duration", type=float, metavar="SECONDS", help="Stop after this long.")
@click.option(
    "--interval",
    type=float,
    metavar="SECONDS",
    help="Scan all the channels in use this often, and rest the card in between.",
)
@_options.db
@click.option(
    "--json",
    "as_json",
    is_flag=True,
    help="Print each scan as a line of JSON. Unlabelled ones are then stored only with --db.",
)
@_options.upload
@_options.prune
@_options.radio
@click.option(
    "--from", "capture", metavar="FILE", help="Read a pcap or pcapng capture; - is standard input."
)
def command(
    point: str | None,
    floor: int | None,
    building: str | None,
    zone: str | None,
    walk: str | None,
    samples: int | None,
    duration: float | None,
    db: Path | None,
    as_json: bool,
    upload: str | None,
    prune: bool,
    capture: str | None,
    device: str | None,
    **card: Any,
) -> None:
    """Record scans: at a point, on a walk, or unlabelled.

    \b
    agent scan --point 12.5,3 --floor 2
    agent scan --walk "0,0 20,0 20,8"
    agent scan --from lobby.pcapng --point lobby
    agent scan --json | collector locate site.map -
    """
    labelled = point is not None or walk is not None
    interval = card["interval"]
    for wrong, message in (
        (interval is not None and not 1 <= interval < MAX_DURATION_S, "--interval starts at 1."),
        (interval and labelled, "--interval is not for a point or a walk."),
        (duration is not None and not 0 < duration < MAX_DURATION_S, "--duration must be above 0."),
        (point is not None and walk is not None, "Give either --point or --walk."),
        (not labelled and (floor is not None or building), "--floor and --building need --point."),
        (prune and upload is None, "--prune needs --upload."),
        (zone and point is None, "--zone needs --point."),
        ("" in (capture, upload), "--from or --upload is empty. Give it a value."),
        (capture and (walk is not None or any(card.values())), "--from uses no card and no walk."),
    ):
        if wrong:
            raise click.UsageError(message)
    place = None if point is None else Point.parse(point, floor, building, zone)
    route = Route.read(walk, floor, building) if walk is not None else None
    if place and not (samples or duration or capture):
        samples = _options.DEFAULT_SAMPLES
    if labelled or upload or not as_json:
        db = db or _options.DEFAULT_DB

    with signals_as_ctrl_c(), ExitStack() as stack:
        radio = CaptureFile(capture, say) if capture else radios.open_radio(notify=say, **card)
        stack.enter_context(radio)
        radio.device = device or radio.device
        survey = stack.enter_context(open_survey(db)) if db else None
        recording = Recording(radio, survey, place, walk=walk is not None)
        recording.listeners += start_upload(upload, survey, radio, stack, prune)
        if as_json:
            recording.listeners.append(_print_json)
        if route:
            stack.enter_context(Walk(recording, route, say))
        elif radio.live:
            where = f" at {recording.point}" if place else ""
            say(f"Listening on {radio.name}{where}. Ctrl-C stops and keeps what was recorded.")
        record(recording, samples, duration, bar=walk is None and not as_json)


def _print_json(scan: Scan) -> None:
    sys.stdout.buffer.write(dump_scan(scan))
    sys.stdout.flush()
