"""A slow card.

The mean error in three simulated offices with 12 busy channels, when the card hears all of them
each second, and when it hears 4. Each card makes its own survey. Standing, taking turns costs
little. At 1.1 m/s, a completed scan is over a second old on average, and the fix trails by that
much.

[table]

Independence: the building and the card are simulated. The agent's loop and the collector are the
real ones.
"""

import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from math import dist
from statistics import fmean

from benchmarks.common import print_table
from collector.maps.radiomap import RadioMap
from collector.scans.table import Scans
from collector.simulation.building import Building
from collector.simulation.office import office, stroll
from surveydb.records import Point, Scan, new_id
from surveydb.site import Site
from tests.agent.simulated import TWELVE_CHANNELS, SimulatedRadio

SECONDS_PER_CHANNEL = {"full scans": 0.04, "4 channels a second": 0.21}
ALGORITHMS = ("blend", "wknn", "wknn-sap", "wsknn")
SURVEY_SAMPLES, STAY_S = 10, 30


class Surveyor:
    """Carries a simulated card through a building."""

    def __init__(self, building: Building, seconds_per_channel: float) -> None:
        self._building, self._random = building, random.Random(building.seed)
        self._levels: Callable[[], Sequence[float]] = list
        self._aps: dict[int, list[int]] = {}
        for ap, frequency in enumerate(building.frequencies.tolist()):
            self._aps.setdefault(frequency, []).append(ap)
        passive = max(seconds_per_channel, 0.113)
        self._radio = SimulatedRadio(self._air, active=seconds_per_channel, passive=passive)

    def _air(self, frequency: int) -> list[tuple[str, float, str]]:
        site, levels, heard = self._building, self._levels(), []
        for ap in self._aps.get(frequency, ()):
            dbm = round(self._random.gauss(levels[ap], site.fading_db))
            if dbm > site.sensitivity_dbm and self._random.random() > site.miss_rate:
                heard.append((site.bssids[ap], dbm, "office"))
        return heard

    def stand(self, point: Point, **limit) -> list[Scan]:
        levels, visit = self._building.mean_dbm([point])[0].tolist(), new_id()
        self._levels = lambda: levels
        scans = list(self._radio.scans(**limit))
        for scan in scans:
            scan.point, scan.visit = point, visit
        return scans

    def walk(self, path: list[Point]) -> list[Scan]:
        """`path` has a point for each second."""
        levels, start, visit = self._building.mean_dbm(path), self._radio.clock.now(), new_id()

        def step() -> int:
            return min(int(self._radio.clock.now() - start), len(path) - 1)

        self._levels = lambda: levels[step()]
        scans = []
        for scan in self._radio.scans(duration=len(path)):
            scan.point, scan.visit = path[step()], visit
            scans.append(scan)
        return scans


def errors(
    seed: int, seconds_per_channel: float, algorithms: Sequence[str], stays: int = 100
) -> dict[tuple[str, str], float]:
    """Mean error in metres over every scan, the first ones of a stay too, by algorithm and pace."""
    building = replace(office(floors=1, aps_per_floor=24, seed=seed), channels=TWELVE_CHANNELS)
    surveyor = Surveyor(building, seconds_per_channel)
    visits = [surveyor.stand(p, samples=SURVEY_SAMPLES, sweep=True) for p in building.grid(3)]
    survey = Scans.of(scan for visit in visits for scan in visit)
    site = RadioMap.from_scans([survey], Site(), prepare=())
    points = building.scatter(stays)
    tests = {
        "standing": [scan for point in points for scan in surveyor.stand(point, duration=STAY_S)],
        "walking": surveyor.walk(stroll(building, rooms=stays // 3)),
    }
    return {
        (algorithm, pace): fmean(
            dist((fix.x, fix.y), (scan.point.x, scan.point.y))
            for scan, fix in zip(scans, site.locate_many(scans, algorithm), strict=True)
            if fix.x is not None
        )
        for pace, scans in tests.items()
        for algorithm in algorithms
    }


def main() -> None:
    runs = [[errors(n, s, ALGORITHMS) for n in range(3)] for s in SECONDS_PER_CHANNEL.values()]
    rows = []
    for key in runs[0][0]:
        full, slow = (fmean(run[key] for run in card) for card in runs)
        rows.append([*key, full, slow, f"{slow / full - 1:+.0%}"])
    print_table(["algorithm", "device", *(f"{n}, m" for n in SECONDS_PER_CHANNEL), "change"], rows)


if __name__ == "__main__":
    main()
