"""Import, build and evaluate uji1, with nothing compiled yet and then again."""

import os
from pathlib import Path

from benchmarks import common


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


def main():
    with common.scratch() as folder:
        os.environ["NUMBA_CACHE_DIR"] = folder
        rows = ([name, *pipeline(Path(folder))] for name in ("first run", "later runs"))
        common.print_table(["", "import", "build", "evaluate", "together", "peak memory"], rows)


if __name__ == "__main__":
    main()
