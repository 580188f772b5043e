from collections import Counter

import click
import msgspec

from collector import algorithms
from collector.ageing import refresh
from collector.cli._input import ReadingCommand, input_options
from collector.cli._maps import load_map
from collector.cli._terminal import print_table, progress_bar, say
from collector.formats import Options, open_source
from collector.outputs import check_output
from surveydb.errors import UserError


@click.command("refresh", cls=ReadingCommand)
@click.argument("map_path", metavar="MAP")
@click.argument("source", metavar="INPUT")
@click.option("--output", "-o", metavar="FILE", help="The map to write. Without it, only report.")
@click.option("--json", "as_json", is_flag=True, help="Report as JSON.")
@click.option(
    "--all-bands", is_flag=True, help="The scans cover every band, though they do not say so."
)
@input_options
def command(
    map_path: str, source: str, output: str | None, as_json: bool, all_bands: bool, reading: Options
) -> None:
    """Bring a map up to date from recent scans, which need no positions.

    It retires the APs that vanished, learns again those that moved and adopts those that appeared.
    Walk the whole site: an AP is judged only where the scans reach. INPUT may be a server's own
    survey: the scans from before the site changed are passed over.

    \b
      agent scan --db walk.db
      collector refresh site.map walk.db -o new.map
    """

    if (reading.point, reading.floor, reading.building) != (None, None, None):
        raise UserError("refresh needs no positions. Leave out --point, --floor and --building.")
    if output:
        check_output(output, map_path, source, kind="map")
    old = load_map(map_path, reading)
    with progress_bar() as progress:
        chunks = open_source(source, reading).scans()
        prepare = algorithms.PREPARED if output else ()
        new, changes = refresh(old, chunks, progress, prepare, all_bands=all_bands)
        if output:
            new.save(output)
    if as_json:
        click.echo(msgspec.json.encode(changes))
    elif changes.aps:
        header = "change", "bssid", "ssid", "was near", "now near"
        print_table(header, map(msgspec.structs.astuple, changes.aps))
    say(
        f"Used {changes.used:,} of {changes.scans:,} scans, "
        f"which came near {changes.visited:.0%} of the map's points."
    )
    if changes.earlier:
        say(f"Passed over {changes.earlier:,}, from the survey or from before the site changed.")
    if changes.unheard:
        say(
            f"Silent APs kept: {len(changes.unheard):,}. The scans may not cover their band or "
            "channel. Use a device that does or, if this one does, give --all-bands."
        )
    if changes.waiting:
        say(f"New APs not adopted: {changes.waiting:,}. Walk more of the site to learn them.")
    counts = Counter(ap.change for ap in changes.aps)
    found = ", ".join(f"{counts[kind]:,} {kind}" for kind in ("vanished", "moved", "appeared"))
    if changes.rejected:
        saved = f" Saved the map unchanged as {output}." if output else ""
        say(f"Not applied, as the map would be worse: {found}.{saved}")
        say("Walk the whole site once more, or survey it again.")
    elif output:
        say(f"Saved {output}. APs: {found}.")
    else:
        say(f"APs: {found}. Save the map with -o FILE.")
