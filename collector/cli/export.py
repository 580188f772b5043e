"""collector export"""

import gzip
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO, cast

import click

from collector.cli._input import ReadingCommand, input_options
from collector.exports.survey import export
from collector.files import replacing
from collector.formats import Options, open_source
from collector.outputs import check_output
from surveydb.errors import UserError

FORMATS = ["wide", "csv", "long", "jsonl", "parquet", "geojson", "aps"]


@click.command(cls=ReadingCommand)
@click.argument("survey")
@click.option(
    "--format",
    type=click.Choice(FORMATS, case_sensitive=False),
    help="wide (or csv): a row a scan. long: a row a reading. aps: AP positions. "
    "[default: by the output's extension, or else wide]",
)
@click.option("-o", "--output", metavar="FILE", help="Instead of standard output; .gz compresses.")
@click.option("--anonymize", is_flag=True, help="Replace BSSIDs, SSIDs, device names and ids.")
@click.option("--key", metavar="SECRET", help="Anonymize with this secret instead of your own.")
@click.option("--local", is_flag=True, help="Write GeoJSON in the site's metres.")
@input_options
def command(
    survey: str,
    format: str | None,
    output: str | None,
    anonymize: bool,
    key: str | None,
    local: bool,
    reading: Options,
) -> None:
    """Write a survey, or any file that can be imported, in a form that other tools read.

    \b
      collector export survey.db --format long > readings.csv
      collector export survey.db --anonymize -o public.csv.gz
    """

    output = None if output == "-" else output
    name = (output or "").lower()
    extension = Path(name.removesuffix(".gz")).suffix[1:]
    if not format and extension in ("xlsx", "json", "tsv", "db"):
        raise UserError(f"there is no format {extension}. Give --format: {', '.join(FORMATS)}.")
    format = format or (extension if extension in FORMATS else "wide")
    if format == "parquet" and (name.endswith(".gz") or (not output and sys.stdout.isatty())):
        raise UserError("Parquet is binary and compressed already. Give -o NAME.parquet.")
    source = open_source(survey, reading)
    with ExitStack() as stack:
        file = sys.stdout.buffer
        if output:
            inputs = [path for r in source.readers for path in (r.file.path, *r.companions())]
            check_output(output, *inputs, kind="scans")
            file = stack.enter_context(replacing(output))
        if name.endswith(".gz"):
            file = cast(BinaryIO, stack.enter_context(gzip.GzipFile("", "wb", 6, file, mtime=0)))
        kind = "wide" if format == "csv" else format
        export(source, file, kind, anonymize=key or anonymize, local=local)
