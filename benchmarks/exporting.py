"""Export.

The wall time and peak memory of the whole command, for the training scans of `uji1` and for 60,000
simulated scans.

[table]

Independence: assume that the writers are tuned on these surveys. One is simulated.
"""

from pathlib import Path

from benchmarks.campus import write_survey
from benchmarks.common import DATA, print_table, run, scratch
from collector.formats.importing import import_files


def main() -> None:
    with scratch() as folder:
        import_files(DATA / "uji1/train.csv.gz", real := Path(folder, "uji1.db"))
        write_survey(simulated := Path(folder, "campus.db"), 2)
        rows = []
        for format in ("wide", "long", "jsonl", "parquet"):
            runs = [
                run("-m", "collector", "export", db, "--format", format) for db in (real, simulated)
            ]
            rows.append([format, *(cell for s, mb in runs for cell in (s, round(mb)))])
        print_table(["format", "uji1, s", "uji1, MB", "simulated, s", "simulated, MB"], rows)


if __name__ == "__main__":
    main()
