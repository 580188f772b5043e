"""The papers' own figures.

Neither paper's data is public. We simulate test beds of the same sizes and counts, with walls, AP
positions and signals of our own. So compare the order of the methods, not the metres. Each
simulated figure pools five seeds, locates single scans, and leaves out any that get no position. A
cell gives the mean error and, where the paper does, the standard deviation, the median and the 67th
percentile.

WKNN-SAP's bed is 55 × 35 m. It has 160 points 2 m apart with 30 scans each, 77 test points with 10
scans each, and 19 APs on seven floors, with more outside. As in the paper, a scan hears about 4
to 22 of them.

[table]

WSKNN's bed is a corridor with 5 APs, 312 points 0.6 m apart with 100 scans each, and 60 test scans.

[table]

Each claim of the papers sets a preset against one of its own baselines. A cell gives the change in
mean error, and says that the claim *holds* if it gains at least a third of what was published. The
public sets are geometric means, and there a scan with no position is put in the middle of the site.
Both papers surveyed one floor.

[table]

Independence: simulated. Our defaults were chosen partly on simulated buildings.
"""

import numpy as np

from benchmarks.common import geometric_mean, print_table
from benchmarks.steps import BEDS, PAPER, Cases, Changes, means, public, simulated, trials

_WKNN_AT_K = {
    "rfd": ("2.50", "2.69", "3.02", "3.13"),
    "common": ("3.28", "3.14", "3.20", "3.33"),
    "filled": ("3.47", "3.45", "3.75", "3.78"),
}
PUBLISHED: dict[str, list[tuple[str, Changes, str]]] = {
    "wknn-sap": [
        ("wknn-sap", {}, "1.85 / 1.43 / 1.43 / 1.93"),
        ("wknn-sap", {"p_coefficient": 0.7}, "1.95"),
        ("wknn-sap", {"p_coefficient": 1.3}, "1.85"),
        ("kmeans-wknn", {}, "2.28 / 1.57 / 1.94 / 2.47"),
        ("kmeans-wknn", {"clusters": 2}, "2.48"),
        ("kmeans-wknn", {"clusters": 4}, "2.58"),
        ("wknn", {}, "2.59 / 2.08 / 1.92 / 2.67"),
        *(
            ("wknn", {"distance": distance, "k": k}, mean)
            for distance, means in _WKNN_AT_K.items()
            for k, mean in zip((2, 4, 6, 8), means, strict=True)
        ),
    ],
    "wsknn": [
        ("wsknn", {}, "2.20 / 1.81"),
        ("gls-cf", {}, "2.37 / 2.07"),
        ("knn", {}, "2.84 / 1.55"),
    ],
}
"""Metres: the mean, then where given the standard deviation, the median and the 67th percentile."""

CLAIMS: list[tuple[str, str, tuple[str, Changes], tuple[str, Changes], float]] = [
    ("wknn-sap", "WKNN-SAP beats WKNN", ("wknn-sap", {}), ("wknn", {}), 1.85 / 2.59),
    ("wknn-sap", "WKNN-SAP beats K-means", ("wknn-sap", {}), ("kmeans-wknn", {}), 1.85 / 2.28),
    *(
        ("wknn-sap", f"the RFD beats `{other}`, at K = 2", ("wknn", {"k": 2}), baseline, 2.5 / mean)
        for other, mean in (("common", 3.28), ("filled", 3.47))
        for baseline in [("wknn", {"k": 2, "distance": other})]
    ),
    ("wsknn", "WSKNN beats KNN", ("wsknn", {}), ("knn", {}), 2.20 / 2.84),
    ("wsknn", "WSKNN beats GLS-CF", ("wsknn", {}), ("gls-cf", {}), 2.20 / 2.37),
]
"""The bed, the claim, the method, its baseline, and the published ratio of their errors."""


def verdict(cases: Cases, pair: list[tuple[str, Changes]], published: float) -> str:
    errors = (means(cases, trials(cases, name, PAPER | changes)) for name, changes in pair)
    change = geometric_mean(np.divide(*errors)) - 1
    return f"{change:+.0%}, {'holds' if change <= (published - 1) / 3 else 'does not hold'}"


def print_claims() -> None:
    single = [case for case in public() if len(case[0].fingerprints.storeys) == 1]
    several = [case for case in public() if len(case[0].fingerprints.storeys) > 1]
    rows = []
    for bed, claim, *pair, ratio in CLAIMS:
        verdicts = (
            verdict(cases, pair, ratio) for cases in (simulated(BEDS[bed]), single, several)
        )
        rows.append([claim, f"{ratio - 1:+.0%}", *verdicts])
    sets = f"{len(single)} public sets of one floor", f"{len(several)} of several floors"
    print_table(["claim", "published", "simulated bed", *sets], rows)


def spread(cases: Cases, name: str, changes: Changes, figures: int) -> str:
    errors = np.concatenate([r.errors[r.located] for r in trials(cases, name, changes)])
    values = errors.mean(), errors.std(), *np.quantile(errors, (0.5, 0.67))
    return " / ".join(f"{value:.2f}" for value in values[:figures])


def print_published(name: str) -> None:
    bed, rows = simulated(BEDS[name]), []
    for algorithm, changes, published in PUBLISHED[name]:
        label = " ".join([algorithm, *(f"{key}={value}" for key, value in changes.items())])
        figures = published.count("/") + 1
        default = "" if changes else spread(bed, algorithm, {}, figures)
        rows.append(
            [f"`{label}`", published, spread(bed, algorithm, PAPER | changes, figures), default]
        )
    print_table(["metres", "published", "simulated, preset", "simulated, tuned variant"], rows)


if __name__ == "__main__":
    for each in BEDS:
        print_published(each)
    print_claims()
