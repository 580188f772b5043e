"""Speed beside FAISS.

The peer is the exact `IndexFlatL2` over the training scans, then the mean of five neighbours,
weighted by inverse distance. Both sides start from `{BSSID: dBm}` dicts, on one thread. The peer
ends with x and y, and `blend` with whole fixes: floor, point, probability, radius and status.

[table]

The peer's approximate `IndexHNSWFlat`, with 32 links, in a batch:

[table]

Independence: the code was profiled on these surveys.
"""

from itertools import chain

import numpy as np

from benchmarks import common
from collector.fingerprints.table import xy_of

SINGLES, NEIGHBOURS = 200, 5


class Peer:
    def __init__(self, train, make_index):
        self.column = {ap: at for at, ap in enumerate(train.aps)}
        self.unheard, self.xy = train.rssi.min() - 1, xy_of([h.point for h in train.heads])
        self.index = make_index(len(train.aps))
        self.index.add(common.dense(train, train.aps, self.unheard).astype(np.float32))

    def locate(self, scans):
        """The last column of the table takes the APs that the survey never heard."""
        get, width = self.column.get, len(self.column)
        table = np.full((len(scans), width + 1), self.unheard, np.float32)
        columns = [get(ap, width) for ap in chain.from_iterable(scans)]
        levels = list(chain.from_iterable(scan.values() for scan in scans))
        rows = np.arange(len(scans)).repeat(list(map(len, scans))) if len(scans) > 1 else 0
        table[rows, columns] = levels
        squares, near = self.index.search(table[:, :width], NEIGHBOURS)
        weights = 1 / (np.sqrt(squares) + 1e-6)
        return (weights[:, None] @ self.xy[near])[:, 0] / weights.sum(axis=1, keepdims=True)


def measure(name, faiss):
    """Microseconds a scan for each side, in a batch and singly; then the HNSW index's figures."""
    train, test, ours = common.load(name, "train"), common.load(name, "test"), common.build(name)
    scans = [{reading.bssid: reading.rssi for reading in scan.readings} for scan in test]
    few, truth = scans[:SINGLES], xy_of([head.point for head in test.heads])
    exact, rough = Peer(train, faiss.IndexFlatL2), Peer(train, lambda d: faiss.IndexHNSWFlat(d, 32))
    jobs = (
        (lambda: ours.locate_many(scans), scans),
        (lambda: exact.locate(scans), scans),
        (lambda: [ours.locate(scan) for scan in few], few),
        (lambda: [exact.locate([scan]) for scan in few], few),
        (lambda: rough.locate(scans), scans),
    )
    times = [1e6 * common.best_time(job) / len(done) for job, done in jobs]
    errors = [np.linalg.norm(peer.locate(scans) - truth, axis=1).mean() for peer in (rough, exact)]
    return [*times, *errors, common.mean_error(ours, common.trial(ours, test))]


def main():
    import faiss  # Only the `bench` extra has it, and the tests load this module.

    faiss.omp_set_num_threads(1)
    results = {name: measure(name, faiss) for name in common.baselines()}
    results["geometric mean"] = list(
        map(common.geometric_mean, zip(*results.values(), strict=True))
    )
    common.print_table(
        [
            "µs a scan",
            "batch: ours",
            "FAISS",
            "times quicker",
            "one: ours",
            "FAISS",
            "times quicker",
        ],
        ([name, a, b, b / a, c, d, d / c] for name, (a, b, c, d, *_) in results.items()),
    )
    common.print_table(
        ["set", "HNSW, µs a scan", "ours, µs", "HNSW's error, m", "the exact index's", "ours"],
        ([name, row[4], row[0], *row[5:]] for name, row in results.items()),
    )


if __name__ == "__main__":
    main()
