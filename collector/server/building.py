"""Build a map in a process of its own, so that the server keeps answering.

It prints a line of JSON for each step, with `notes` or `error` in the last one.
"""

import json
import os
import sys

from collector.ageing import rebuild
from surveydb.errors import UserError


def _report(**news: object) -> None:
    try:
        print(json.dumps(news), flush=True)
    except BrokenPipeError:  # The server was killed, and its successor may be building by now.
        os._exit(1)


def main(survey_path: str, map_path: str) -> None:
    if hasattr(os, "nice"):
        os.nice(10)
    try:
        _, notes = rebuild(survey_path, map_path, lambda step, done: _report(step=step, done=done))
        _report(step="Loading the map", done=1.0, notes=notes)
    except UserError as error:
        _report(error=str(error))


if __name__ == "__main__":
    main(*sys.argv[1:])
