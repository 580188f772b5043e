"""Build a map in a process of its own, so that the server keeps answering.

It prints a line of JSON for each step, and `error` in the last one if it fails.
"""

import json
import os
import sys

from collector.maps.radiomap import RadioMap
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
        radio_map = RadioMap.build(survey_path, lambda step, done: _report(step=step, done=done))
        radio_map.save(map_path)
    except UserError as error:
        _report(error=str(error))


if __name__ == "__main__":
    main(*sys.argv[1:])
