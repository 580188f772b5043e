from typing import Any

import click

from collector.cli._input import ReadingCommand, input_options
from collector.cli._study import open_study, study_options
from collector.cli._terminal import progress_bar, say
from collector.formats import Options
from collector.outputs import check_output
from collector.reports.figures import FIGURES, file_type, save_figure

_LISTED = "\b\nFigures:\n" + "\n".join(f"  {name:<16}{k.about}" for name, k in FIGURES.items())


@click.command("plot", epilog=_LISTED, cls=ReadingCommand)
@click.argument("figure", type=click.Choice(FIGURES, case_sensitive=False), metavar="FIGURE")
@click.argument("subject", metavar="MAP|SURVEY")
@click.argument("test", required=False)
@click.option("--output", "-o", metavar="FILE", help="PNG, SVG or PDF.  [default: FIGURE.png]")
@click.option("--dpi", type=click.IntRange(30, 1200), default=300, help="Pixels to the inch.")
@click.option("--ap", multiple=True, metavar="ID|SSID", help="The APs that `signal` draws.")
@click.option("--scan", type=int, metavar="N", help="Explain the Nth scan of TEST.")
@study_options
@input_options
def command(
    figure: str,
    subject: str,
    test: str | None,
    output: str | None,
    dpi: int,
    ap: tuple[str, ...],
    scan: int | None,
    reading: Options,
    **choice: Any,
) -> None:
    """Draw one of the report's figures, sized for a paper.

    \b
      collector plot cdf site.map test.csv -o cdf.svg
      collector plot signal site.map --ap 02:00:00:00:00:01 --floor 2
    """

    output = output or f"{figure}.png"
    file_type(output)
    check_output(output, subject, test)
    where = {"floor": reading.floor, "building": reading.building}
    reading.floor = reading.building = None
    with progress_bar() as progress:
        study = open_study(subject, test, reading, progress, **choice)
        save_figure(study, figure, output, dpi, ap=ap, scan=scan, **where)
    say(f"Saved {output}.")


for _option in command.params:  # Here these two choose what is drawn, not how files are read.
    if isinstance(_option, click.Option) and _option.opts[0] in ("--floor", "--building"):
        _option.help = "Draw only this one's plans."
