"""Import.

The rate is that of `import_files` into a new survey, by CPU time, best of four. pandas reads the
same table and writes scan, AP and level with `to_sql`, with no checks, ids or indexes. The last two
columns are for the whole command, by the clock. Traces are slower because many of their lines are
repeats, which are read but not counted.

[table]

Independence: assume that the readers are tuned on these files. The simulated survey has 60,000
scans; the others are public.
"""

import sqlite3
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.campus import write_survey
from benchmarks.common import DATA, print_table, run, scratch
from collector.exports.survey import export
from collector.formats import open_source
from collector.formats.importing import import_files
from collector.formats.tables.wide import EXPORTED


def with_pandas(path: Path, db: Path) -> None:
    """Read the table and write its readings, with no checks, ids or indexes."""
    table = pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path)
    if "rssi" in table:
        readings = table[["scan", "bssid", "rssi"]]
    else:  # This is several times quicker than melt() and dropna().
        levels = table.drop(columns=list(EXPORTED), errors="ignore").to_numpy(float)
        scan, ap = np.nonzero(~np.isnan(levels))
        readings = pd.DataFrame({"scan": scan, "ap": ap, "rssi": levels[scan, ap]})
    with closing(sqlite3.connect(db)) as connection:
        readings.to_sql("readings", connection, index=False)


def import_row(name: str, path: Path, db: Path) -> list[object]:
    def timed(job) -> float:
        """The least CPU time of four runs, the first of which loads the libraries."""
        times = []
        for _ in range(4):
            db.unlink(missing_ok=True)
            started = time.process_time()
            job(path, db)
            times.append(time.process_time() - started)
        return min(times)

    readings = sum(len(chunk.ap) for chunk in open_source(path).scans())
    ours = timed(import_files)
    ratio = ours / timed(with_pandas) if path.is_file() else "-"
    db.unlink()
    seconds, megabytes = run("-m", "collector", "import", path, "--db", db)
    return [
        name,
        f"{readings:,}",
        f"{round(readings / ours, -3):,.0f}",
        ratio,
        seconds,
        round(megabytes),
    ]


def main() -> None:
    with scratch() as name:
        folder = Path(name)
        write_survey(survey := folder / "campus.db", 2)
        uji1 = DATA / "uji1/train.csv.gz"
        inputs = {f"{n}, wide": DATA / n / "train.csv.gz" for n in ("feng_office", "tut4", "uji1")}
        for source, label, format, extension in (
            (uji1, "uji1, long", "long", "csv"),
            (uji1, "uji1, Parquet", "parquet", "parquet"),
            (survey, "simulated, wide", "wide", "csv"),
            (survey, "simulated, long", "long", "csv"),
        ):
            inputs[label] = folder / f"{len(inputs)}.{extension}"
            with inputs[label].open("wb") as file:
                export(source, file, format)
        inputs["mall, traces"] = DATA / "mall"
        print_table(
            [
                "input",
                "readings",
                "readings a second",
                "time / pandas",
                "command, s",
                "command, MB",
            ],
            (import_row(label, path, folder / "out.db") for label, path in inputs.items()),
        )


if __name__ == "__main__":
    main()
