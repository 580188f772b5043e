"""``agent upload``"""

import math
import time
from contextlib import closing
from pathlib import Path

import click

from agent.cli import _options
from agent.cli._session import say
from agent.upload.link import Link, Unreachable, pauses
from agent.upload.outbox import Outbox
from surveydb.survey import Survey
from surveydb.text import counted


@click.command("upload")
@click.argument("url")
@_options.db
@click.option(
    "--wait",
    type=click.FloatRange(min=0),
    default=10.0,
    metavar="SECONDS",
    help="How long to keep trying a collector that does not answer; inf is for ever.",
)
@click.option("--all", "again", is_flag=True, help="Send everything again.")
@_options.prune
def command(url: str, db: Path | None, wait: float, again: bool, prune: bool) -> None:
    """Send a collector the scans that it does not have yet. The token is in COLLECTOR_TOKEN.

    URL is the address that `collector serve` prints, with its pin if it has one.

    \b
    COLLECTOR_TOKEN=... agent upload 'https://laptop:8000#pin=...'
    """
    if math.isnan(wait):
        raise click.BadParameter("give a number of seconds.", param_hint="--wait")
    with closing(Link(url)) as link, Survey(db or _options.DEFAULT_DB, "write") as survey:
        outbox = Outbox(survey, link, say, again=again)
        answered, waits = time.monotonic(), pauses()
        try:
            while True:
                try:
                    if not outbox.step():
                        break
                    answered, waits = time.monotonic(), pauses()
                except Unreachable:
                    if (left := answered + wait - time.monotonic()) <= 0:
                        raise
                    time.sleep(min(next(waits), left))
        finally:
            if outbox.sent:
                known = outbox.sent - outbox.stored
                had = f"; it had {known:,} of them already" if known else ""
                say(f"Uploaded {counted(outbox.sent, 'scan')} to {link.url}{had}.")
        if not outbox.sent:
            say(f"No scans are waiting: {link.url} has them all.")
        if prune:
            say(f"Removed {counted(outbox.prune(), 'unlabelled scan')} from {survey.file.path}.")
