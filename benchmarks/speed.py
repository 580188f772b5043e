"""Speed beside scikit-learn.

The peer is `KNeighborsRegressor(5, weights="distance")` on the same public survey, given ready-made
arrays. Our time runs from a `{BSSID: dBm}` dict to a fix with its radius and status. The last
column is the geometric mean of the ratios.

[table]

- The peer of `build` is a 5-fold `GridSearchCV` over 54 settings. It is stopped after 30 s, so that
  ratio is a lower bound.
- The peer of the whole process is a script that imports scikit-learn, loads a fitted model and
  predicts.

Independence: the code was profiled on public surveys, so assume that it is tuned on these.
"""

import pickle
import time
from pathlib import Path

import numpy as np
from sklearn.model_selection import GridSearchCV, KFold, ParameterGrid
from sklearn.neighbors import KNeighborsRegressor

from benchmarks import common
from collector import RadioMap
from surveydb.jsonform import dump_scan

SETS = "uji1", "tut3", "tut4", "dsi1"
ALGORITHMS = "blend", "wknn", "wknn-sap", "wsknn"
SINGLES = 200
GRID = {
    "n_neighbors": [1, 2, 3, 4, 5, 7, 9, 11, 15],
    "weights": ["uniform", "distance"],
    "metric": ["euclidean", "manhattan", "cosine"],
}
GRID_LIMIT_S = 30
PEER_SCRIPT = """
import pickle, sys, numpy, sklearn
model = pickle.load(open(sys.argv[1], "rb"))
print(model.predict(numpy.load(sys.argv[2])))
"""


def command_time(*arguments, repeats=5):
    return min(common.run(*arguments)[0] for _ in range(repeats))


def grid_search(table, places):
    """Seconds for the 54 settings, or for those done within GRID_LIMIT_S: a lower bound."""
    folds, started = KFold(5, shuffle=True, random_state=0), time.perf_counter()
    for setting in ParameterGrid(GRID):
        one = {key: [value] for key, value in setting.items()}
        GridSearchCV(KNeighborsRegressor(), one, cv=folds, refit=False).fit(table, places)
        if time.perf_counter() - started > GRID_LIMIT_S:
            break
    return time.perf_counter() - started


def measure(name, folder):
    """Return {what: (our seconds, the peer's seconds)}."""
    train, test = common.load(name, "train"), common.load(name, "test")
    table, queries = (
        common.dense(scans, train.aps, train.rssi.min() - 1) for scans in (train, test)
    )
    places = np.array([(head.point.x, head.point.y) for head in train.heads])
    peer = KNeighborsRegressor(5, weights="distance").fit(table, places)
    scans = [{reading.bssid: reading.rssi for reading in scan.readings} for scan in test]

    survey, site = folder / f"{name}.db", folder / f"{name}.map"
    common.run("-m", "collector", "import", common.DATA / name / "train.csv.gz", "--db", survey)
    build = command_time("-m", "collector", "build", survey, "-o", site, repeats=2)
    times = {"`collector build`, against a grid search": (build, grid_search(table, places))}

    radio_map = RadioMap.load(site)
    batch = common.best_time(lambda: peer.predict(queries)) / len(scans)
    single = common.best_time(lambda: [peer.predict(row[None]) for row in queries[:SINGLES]], 2)
    for algorithm in ALGORITHMS:
        ours = common.best_time(lambda a=algorithm: list(radio_map.locate_many(scans, a)))
        times[f"`{algorithm}`, a batch, per scan"] = ours / len(scans), batch
    for algorithm in ALGORITHMS:
        ours = common.best_time(
            lambda a=algorithm: [radio_map.locate(s, a) for s in scans[:SINGLES]]
        )
        times[f"`{algorithm}`, one scan"] = ours / SINGLES, single / SINGLES

    (folder / "model").write_bytes(pickle.dumps(peer))
    np.save(folder / "scan.npy", queries[:1])
    (folder / "scan.jsonl").write_bytes(dump_scan(next(iter(test))))
    times["`collector locate`, one scan, whole process"] = (
        command_time("-m", "collector", "locate", site, folder / "scan.jsonl"),
        command_time("-c", PEER_SCRIPT, folder / "model", folder / "scan.npy"),
    )
    return times


def brief(seconds):
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}"


def main():
    with common.scratch() as folder:
        results = [measure(name, Path(folder)) for name in SETS]
    rows = []
    for what in results[0]:
        pairs = [result[what] for result in results]
        ratio = common.geometric_mean([peer / ours for ours, peer in pairs])
        rows.append([what, *(f"{brief(a)} / {brief(b)}" for a, b in pairs), f"{ratio:.1f}"])
    common.print_table(["ours / the peer's", *SETS, "times quicker"], rows)


if __name__ == "__main__":
    main()
