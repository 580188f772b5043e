"""Where to survey next.

A simulated office of two floors, 36 m by 15 m, is surveyed on a 3 m grid with a part left out. Five
points are added: those that the map suggests, or five at random. The figures are mean errors in
metres on 1,000 test scans from another day, over 10 offices. Random points are drawn 3 times for
each, from the whole building. The advice knows the rooms; or a plan and the fixes of 600 unlabelled
scans; or only the points. In brackets: the offices where it beat the random points.

[table]

The points alone cannot show that a wing is missing. On a whole grid, five more change little.

Independence: simulated. The advice never sees the test scans. Its rules were written on the first
office with a missing wing, which is not among these.
"""

import numpy as np

from benchmarks.common import print_table, trial
from collector.evaluation.advice import suggestions
from collector.evaluation.crossval import cross_validate
from collector.maps.radiomap import RadioMap
from collector.simulation.office import office, office_site
from surveydb.site import Site

OFFICES, DRAWS, ADDED, SAMPLES, LIVE = 10, 3, 5, 5, 600
LEFT_OUT = {
    "a wing": lambda point, _: point.x > 24,
    "a hole of 12 by 9 m": lambda point, _: point.floor and 12 < point.x < 24 and 3 < point.y < 12,
    "half, at random": lambda _, random: random.random() < 0.5,
    "nothing": lambda *_: False,
}
KNOWN = "rooms", "plan and live fixes", "points alone"


def errors(seed, left_out):
    """Before, with random points, and with the suggestions of each of KNOWN."""
    building, random = office(seed=seed), np.random.default_rng(seed)
    points = [point for point in building.grid(3.0) if not left_out(point, random)]
    survey, test = building.survey(points, SAMPLES), building.survey(building.scatter(1000), seed=1)

    def error(more):
        added = [building.survey(more, SAMPLES, seed=2)] if more else []
        return np.nanmean(trial(RadioMap.from_scans([survey, *added], prepare=()), test).errors)

    def suggested(site, live):
        radio_map = RadioMap.from_scans([survey], site, prepare=())
        fixes = (
            radio_map.locate_many(building.survey(building.scatter(live, 99), seed=3))
            if live
            else None
        )
        found = suggestions(cross_validate(radio_map.locator()), ADDED, live=fixes)
        return [each.point for each in found]

    drawing = office_site(building)
    known = (drawing, 0), (Site(drawing.plans), LIVE), (Site(), 0)
    drawn = np.mean([error(building.scatter(ADDED, draw)) for draw in range(1, DRAWS + 1)])
    return error([]), drawn, *(error(suggested(*each)) for each in known)


def rows():
    for name, left_out in LEFT_OUT.items():
        table = np.array([errors(seed, left_out) for seed in range(1, OFFICES + 1)])
        wins = (table[:, 2:] < table[:, 1:2]).sum(axis=0)
        before, drawn, *advised = table.mean(axis=0).tolist()
        cells = (f"{error:.2f} ({won})" for error, won in zip(advised, wins, strict=True))
        yield name, before, drawn, *cells


if __name__ == "__main__":
    advised = (f"from {name}" for name in KNOWN)
    print_table(("left out", "before", "random", *advised), rows())
