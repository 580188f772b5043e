"""The options that choose algorithms and their settings."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click

from collector import algorithms
from surveydb.errors import UserError

F = TypeVar("F", bound=Callable[..., Any])

MAX_AVERAGE = 1000

ALGORITHMS = ", ".join(algorithms.names())


def algorithm_name(text: str) -> str:
    """A registered name as it is; `module:Class` or `file.py:Class` is loaded and registered."""
    if ":" not in text:
        return text
    from collector.estimators import plug_in

    return plug_in(text)


def setting_options(command: F) -> F:
    """Adds the parameters `preset`, `changes` and `average`."""
    options = [
        click.option("--preset", type=click.Choice(["paper"]), help="Use the published settings."),
        click.option(
            "--set",
            "changes",
            multiple=True,
            metavar="[NAME.]KEY=VALUE",
            help="Change a setting, of every algorithm that has it or of the one named.",
        ),
        click.option(
            "--average",
            type=click.IntRange(1, MAX_AVERAGE),
            default=1,
            metavar="N",
            help="Make each fix from the mean of its device's last N scans.",
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def tracking_options(command: F) -> F:
    """Adds the parameters `track` and `smooth`."""
    track = click.option("--track", is_flag=True, help="Follow each device from scan to scan.")
    smooth = click.option("--smooth", is_flag=True, help="Track a finished log, with hindsight.")
    return track(smooth(command))


def settings_for(
    names: Sequence[str], changes: Sequence[str], preset: str | None = None
) -> dict[str, dict[str, str]]:
    """Share out `--set` among the algorithms named (all, if none is), by their proper names."""
    kinds = {kind.name: kind for kind in map(algorithms.find, names or algorithms.names())}
    if preset and not any(kind.paper for kind in kinds.values()):
        raise UserError(f"{', '.join(kinds)} has no published settings. Leave out --preset.")
    fields = {name: kind.defaults.__struct_fields__ for name, kind in kinds.items()}
    chosen: dict[str, dict[str, str]] = {name: {} for name in kinds}
    given: dict[tuple[str, str], str] = {}
    for change in changes:
        target, equals, value = (part.strip() for part in change.partition("="))
        if not equals:
            raise UserError(f"--set {change} has no value. Write it as --set k=5.")
        owner, _, key = target.rpartition(".")
        key = key.replace("-", "_").lower()
        takers = [name for name in kinds if key in fields[name] and owner in ("", name)]
        if not takers:
            offered = "; ".join(f"{name} has {', '.join(keys)}" for name, keys in fields.items())
            raise UserError(f"there is no setting {target}: {offered}.")
        if given.setdefault((owner, key), value) != value:
            raise UserError(f"--set gives {target} twice. To compare values, run once with each.")
        for name in takers:  # One algorithm's own setting holds, in whichever order they come.
            chosen[name][key] = given.get((name, key), value)
    return chosen
