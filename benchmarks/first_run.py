"""The first run after installing.

Import, build and evaluate of `uji1`, as whole commands: with nothing compiled yet, and then again.
The first build uses a second core.

[table]

`collector build`, as a whole command, on simulated surveys of growing size. Each is the best of
three runs. A smaller survey should never take longer.

[table]

Independence: the compiler's options were chosen on these same inputs.
"""

import os
from pathlib import Path

from benchmarks import common
from collector.simulation.office import office
from surveydb.survey import Survey


def pipeline(folder):
    survey, site, data = folder / "survey.db", folder / "site.map", common.DATA / "uji1"
    survey.unlink(missing_ok=True)
    runs = [
        common.run("-m", "collector", *arguments)
        for arguments in (
            ["import", data / "train.csv.gz", "--db", survey],
            ["build", survey, "-o", site],
            ["evaluate", site, data / "test.csv.gz", "-a", "wknn-sap", "-a", "wsknn"],
        )
    ]
    seconds, megabytes = zip(*runs, strict=True)
    return [*(f"{value:.1f} s" for value in (*seconds, sum(seconds))), f"{max(megabytes):.0f} MB"]


def small_build(folder, points, aps):
    building, path = office(floors=1, aps_per_floor=aps), folder / f"{points}-{aps}.db"
    with Survey(path, "create") as survey:
        survey.add(building.survey(building.scatter(points), 10).batch())
    command = "-m", "collector", "build", path, "-o", folder / "small.map"
    return f"{min(common.run(*command)[0] for _ in range(3)):.2f} s"


def main():
    with common.scratch() as name:
        os.environ["NUMBA_CACHE_DIR"], folder = name, Path(name)
        rows = ([run, *pipeline(folder)] for run in ("first run", "later runs"))
        common.print_table(["", "import", "build", "evaluate", "together", "peak memory"], rows)
        sizes = 10, 30, 40, 100, 400
        rows = ([aps, *(small_build(folder, each, aps) for each in sizes)] for aps in (4, 15))
        common.print_table(["APs", *(f"{10 * each:,} scans" for each in sizes)], rows)


if __name__ == "__main__":
    main()
