"""Reports.

The wall time of the whole `collector report` command with all nine algorithms, and the size of its
file.

[table]

Independence: the office and the campus are simulated, and the rest are public surveys.
"""

from pathlib import Path

from benchmarks import campus
from benchmarks.common import DATA, print_table, run, scratch
from collector.maps.radiomap import RadioMap
from collector.simulation.demo import Demo
from surveydb.survey import Survey

BUILDINGS = 100


def sites(folder):
    """Each site's name, its map, and its test set if it has one."""
    demo = Demo(folder)
    yield "simulated office", demo.build(), demo.test
    for name in ("feng_office", "uji1"):
        yield name, RadioMap.build(DATA / name / "train.csv.gz"), DATA / name / "test.csv.gz"
    yield "mall", RadioMap.build(DATA / "mall"), None
    with Survey(folder / "campus.db", "create") as test:
        for chunk in campus.test_scans(BUILDINGS, 50):
            test.add(chunk.batch())
    surveys = (each.survey(each.grid(3.0), 3) for each in campus.buildings(BUILDINGS))
    yield "simulated campus", RadioMap.from_scans(surveys), folder / "campus.db"


def rows(folder):
    saved, report = folder / "site.map", folder / "report.html"
    command = "-m", "collector", "report", "-o", report, saved
    for name, radio_map, test in sites(folder):
        radio_map.save(saved)
        points = radio_map.fingerprints
        held_out = min(run(*command)[0] for _ in range(2))
        tested = f"{run(*command, test)[0]:.1f}" if test else "-"
        megabytes = f"{report.stat().st_size / 1e6:.1f}"
        yield name, f"{len(points):,}", len(points.storeys), tested, f"{held_out:.1f}", megabytes


if __name__ == "__main__":
    with scratch() as name:
        header = "site", "points", "floors", "with TEST, s", "without, s", "file, MB"
        print_table(header, rows(Path(name)))
