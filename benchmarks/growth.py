"""Growth.

The wall time and peak memory of whole commands, on a simulated campus of 1, 10 and 100 buildings.
Each has 1,000 points, 200 APs and 30 scans a point. The run takes about ten minutes and 10 GB of
disk.

[table]

`export` and `locate` stream, so only the map grows in `locate`. `build` keeps sums for each visit,
and 8 bytes for each scan.

Independence: simulated, but for the last column.
"""

import sys
from itertools import chain
from pathlib import Path

from benchmarks import campus, common
from benchmarks.speed import ALGORITHMS
from collector import RadioMap
from surveydb.survey import Survey

TEST_SCANS = 2000


def measure(count, folder):
    """Return {what: text}."""
    survey, test, site = folder / "survey.db", folder / "test.db", folder / "site.map"
    campus.write_survey(survey, count)
    scans = list(chain.from_iterable(campus.test_scans(count, TEST_SCANS // count)))
    with Survey(test, "create") as file:
        file.add(scans)
    table = folder / "survey.parquet"
    commands = {
        "`export` to Parquet": ["export", survey, "--format", "parquet", "-o", table],
        "`import` of that": ["import", table, "--db", folder / "copy.db"],
        "`build`": ["build", survey, "-o", site],
        "`build --jobs 2` (memory of the largest process)": ["build", survey, "-o", site, "-j", 2],
        "`locate`, every scan of the survey": ["locate", site, survey, "--format", "csv"],
        f"`evaluate`, {TEST_SCANS:,} scans, every algorithm": ["evaluate", site, test],
        "`report` of the same": ["report", site, test, "-o", folder / "report.html"],
    }
    results = {}
    for what, arguments in commands.items():
        seconds, megabytes = common.run("-m", "collector", *arguments)
        results[what] = f"{seconds:.1f} s, {megabytes:,.0f} MB"
        print(count, what, results[what], file=sys.stderr)
    results["survey file, map file"] = ", ".join(
        f"{path.stat().st_size / 2**20:,.0f} MB" for path in (survey, site)
    )
    return results | single_scans(RadioMap.load(site), scans[::10])


def single_scans(radio_map, scans):
    scans = [{reading.bssid: reading.rssi for reading in scan.readings} for scan in scans]

    def microseconds(name):
        seconds = common.best_time(lambda: [radio_map.locate(scan, name) for scan in scans])
        return f"{seconds / len(scans) * 1e6:.0f} µs"

    return {f"one scan, `{name}`": microseconds(name) for name in ALGORITHMS}


def main():
    columns = {}
    for count in map(int, sys.argv[1:] or (1, 10, 100)):
        with common.scratch() as folder:
            title = f"{count * 1000:,} points, {count * 1000 * campus.SAMPLES:,} scans"
            columns[title] = measure(count, Path(folder))
    rows = next(iter(columns.values()))
    columns["uji1"] = single_scans(common.build("uji1"), list(common.load("uji1", "test"))[::5])
    common.print_table(
        ["", *columns], ([what, *(c.get(what, "") for c in columns.values())] for what in rows)
    )


if __name__ == "__main__":
    main()
