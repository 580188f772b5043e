"""The page on the simulated office, with a simulated device that walks through it."""

import secrets
import shutil
import sys
import threading
import time
import webbrowser
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from collector.server.running import Server, Settings
from collector.simulation.building import Building
from collector.simulation.office import stroll
from surveydb.records import Scan

DEVICE = "simulated walker"


def walk(building: Building) -> Iterator[Scan]:
    """Unlabelled scans, a second apart, of endless strolls on each floor in turn."""
    boot, seconds = secrets.token_hex(8), count()
    for lap in count(1):
        floor = building.floors[(lap - 1) % len(building.floors)]
        for scan in building.survey(stroll(building, floor, seed=lap), seed=lap):
            second = next(seconds)
            yield Scan(scan.readings, f"{boot}-{second}", DEVICE, time.time(), boot, float(second))


def serve_demo(survey_path: Path, map_path: Path, building: Building, port: int = 0) -> None:
    """Serve until Ctrl-C, on a free port by default. It works on copies, with its own token."""
    stop = threading.Event()

    def keep_walking() -> None:
        for scan in walk(building):
            server.feed([scan])
            if stop.wait(1 - time.monotonic() % 1):
                return

    with TemporaryDirectory() as folder:
        survey, site = (Path(shutil.copy(path, folder)) for path in (survey_path, map_path))
        settings = Settings(survey, site, port=port, tokens=Path(folder, "tokens.json"))
        with Server(settings) as server:
            walker = threading.Thread(target=keep_walking, daemon=True)
            walker.start()
            server.announce()
            try:
                if sys.stdout.isatty():
                    webbrowser.open(server.link)
                server.wait()
            finally:
                stop.set()
                walker.join()
