from collections.abc import Mapping
from typing import Any

import click
import msgspec

from collector import algorithms
from collector.cli._choice import (
    ALGORITHMS,
    algorithm_name,
    setting_options,
    settings_for,
    tracking_options,
)
from collector.cli._input import ReadingCommand, input_options
from collector.cli._maps import load_or_build, worker_options
from collector.cli._scores import print_scores
from collector.cli._terminal import progress_bar
from collector.evaluation.testing import cross_scores, evaluate
from collector.formats import Options, open_source
from collector.locating.stream import SINGLY, Method
from collector.workers import Workers
from surveydb.errors import UserError
from surveydb.text import printable

SHOWN_SUSPECTS = 10


@click.command("evaluate", cls=ReadingCommand)
@click.argument("subject", metavar="MAP|SURVEY")
@click.argument("test", required=False)
@click.option(
    "--algorithm",
    "-a",
    "names",
    type=algorithm_name,
    multiple=True,
    metavar="NAME",
    help=f"Score only this one. May be repeated.  [default: {ALGORITHMS}]",
)
@setting_options
@tracking_options
@click.option("--json", "as_json", is_flag=True, help="Print every figure and setting as JSON.")
@worker_options
@input_options
def command(
    subject: str,
    test: str | None,
    names: tuple[str, ...],
    preset: str | None,
    changes: tuple[str, ...],
    average: int,
    track: bool,
    smooth: bool,
    as_json: bool,
    jobs: int,
    scheduler: str | None,
    reading: Options,
) -> None:
    """Measure the error: on TEST, or without one by holding out parts of the survey.

    \b
      collector evaluate site.map test.csv --algorithm wknn-sap --algorithm wsknn
      collector evaluate survey.db
    """

    chosen = settings_for(names, changes, preset)
    method, workers = Method(average, track, smooth), Workers(jobs, scheduler)
    if not test and method != SINGLY:
        raise UserError("--average, --track and --smooth need a TEST: a file of later scans.")
    with progress_bar() as progress:
        radio_map = load_or_build(subject, reading, progress, workers)
        source = open_source(test, reading) if test else None
        radio_map.prepare(chosen, progress, workers)
        locators = {name: radio_map.locator(name, preset, **chosen[name]) for name in chosen}
        progress("Locating", 0.9)
        if source:
            trials = evaluate(radio_map, source.scans(), locators, method, workers)
            scores: dict[str, Any] = {name: trial.metrics() for name, trial in trials.items()}
        else:
            scores = cross_scores(locators, workers)
    for name, locator in locators.items():
        scores[name] |= {"settings": locator.settings, **vars(method)}
    if as_json:
        click.echo(msgspec.json.format(msgspec.json.encode(scores)))
    else:
        changed = [name for name in chosen if preset or chosen[name]]
        _print(scores, changed, several_floors=radio_map.fingerprints.storey.any().item())


def _settings(name: str, row: Mapping[str, Any]) -> str:
    """The settings that were tuned or given, as `--set` takes them."""
    defaults = algorithms.find(name).defaults
    return " ".join(
        f"{key}={'null' if value is None else str(value).lower()}"
        for key, value in row["settings"].items()
        if value != getattr(defaults, key)
    )


def _print(scores: Mapping[str, Any], changed: list[str], several_floors: bool) -> None:
    first = next(iter(scores.values()))
    how = ", smoothed" if first["smooth"] else ", tracked" if first["track"] else ""
    how += f", {first['average']} for each fix" if first["average"] > 1 else ""
    how += f", holding out {first['held_out']}" if "held_out" in first else ""
    click.echo(f"{first['scans']:,} scans{how}\n")
    print_scores(scores, several_floors)
    suspects = first.get("suspects", [])
    more = [f"and {len(suspects) - SHOWN_SUSPECTS} more (--json lists all)"]
    sections = {
        "Caution": [first["caveat"]] if first.get("caveat") else [],
        "Suspect points": suspects[:SHOWN_SUSPECTS] + more * (len(suspects) > SHOWN_SUSPECTS),
        "Where to survey next": first.get("suggestions", []),
        "Settings that differ from the defaults": [
            f"{name}: {text}" for name in changed if (text := _settings(name, scores[name]))
        ],
    }
    for title, lines in sections.items():
        if lines:
            click.echo("\n  ".join([f"\n{title}:", *map(printable, lines)]))
