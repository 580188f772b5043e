"""The papers' own figures.

Neither paper's data is public. We simulate test beds of the same sizes and counts, with walls, AP
positions and signals of our own. So compare the order of the methods, not the metres. Each
simulated figure pools five seeds, locates single scans, and leaves out any that get no position. A
cell gives the mean error and, where the paper does, the standard deviation, the median and the 67th
percentile.

WKNN-SAP's bed is 55 × 35 m. It has 160 points 2 m apart with 30 scans each, 77 test points with 10
scans each, and 19 APs on seven floors, with more outside.

[table]

WSKNN's bed is a corridor with 5 APs, 312 points 0.6 m apart with 100 scans each, and 60 test scans.

[table]

The simulations agree with the papers that WKNN-SAP beats WKNN, and that WSKNN is a little better
than GLS-CF. With the presets, they do not show WKNN-SAP ahead of K-means, the printed RFD ahead of
the filled distance, or WSKNN ahead of KNN.

Independence: simulated. Our defaults were chosen partly on simulated buildings.
"""

import numpy as np

from benchmarks.common import print_table
from benchmarks.steps import BEDS, PAPER, Cases, Changes, simulated, trials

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
    print_table(["metres", "published", "simulated, preset", "simulated, defaults"], rows)


if __name__ == "__main__":
    for each in BEDS:
        print_published(each)
