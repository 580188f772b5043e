"""`wknn-sap`, and its paper's baseline `kmeans-wknn`."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from collector.algorithms import search
from collector.algorithms.base import Algorithm, Votes
from collector.algorithms.distances import Distance, widened
from collector.algorithms.neighbours import EPSILON
from collector.algorithms.sap import steps
from collector.algorithms.sap.settings import SapSettings
from collector.algorithms.sap.similarity import Signals
from collector.arrays import Array, Floats, Ints, numbered
from collector.fingerprints.queries import Queries
from collector.fingerprints.training import Training

_PAPER_DISTANCE = {"distance": "rfd", "form": "printed", "p": 1.0, "q": 2.0, "min_share": 0.0}
_PAPER_POSITION = {"size_share": 0.5, "k": 3, "epsilon": EPSILON, "power": 1.0}


class WknnSap(Algorithm[SapSettings]):
    """Cluster the points nearest in RFD, and average the best of the most convincing cluster."""

    name = "wknn-sap"
    defaults = SapSettings()
    paper: ClassVar[Mapping[str, Any]] = {
        **_PAPER_DISTANCE,
        "margin": 0.4,
        "margin_share": 0.0,
        "max_neighbours": 200,
        "isolation_m": 4.0,
        "min_neighbours": 1,
        "link_m": 2.0,
        "p_coefficient": 1.0,
        "settle": 15,
        "max_rounds": 200,
        **_PAPER_POSITION,
    }

    @classmethod
    def tune(cls, training: Training) -> dict[str, Any]:
        return widened(cls.defaults, training, "isolation_m", "link_m")

    @cached_property
    def _prepared(self) -> tuple[Distance, Signals, steps.Rules]:
        s = self.settings
        rules = steps.Rules(
            metric=search.ADDITIVE if s.form == "additive" else search.PRINTED,
            p=float(s.p),
            q=float(s.q),
            margin=float(s.margin) if s.dynamic else math.inf,
            margin_share=float(s.margin_share),
            isolation_m=float(s.isolation_m),
            min_neighbours=s.min_neighbours if s.isolation else 0,
            link_m=float(s.link_m) if s.must_links else -1.0,
            affinity=s.clustering == "affinity",
            p_coefficient=float(s.p_coefficient),
            damping=float(s.damping),
            settle=s.settle,
            max_rounds=s.max_rounds,
            mending=s.mending,
            delegate=s.delegate,
            size_share=float(s.size_share),
            k=s.k,
            epsilon=float(s.epsilon),
            power=float(s.power),
        )
        distance = Distance(self.points, s)
        return distance, Signals.of(distance.points), rules

    def _run(self, queries: Queries) -> tuple[Ints, Floats, Floats, Ints]:
        """Each scan's nearest points, their RFD, their weights and the trace."""
        distance, signals, rules = self._prepared
        rows, rfd = distance.nearest(queries, self.settings.max_neighbours)
        trace = np.zeros((len(rows), len(steps.TRACED), rows.shape[1]), np.int16)
        points = self.points.storey, self.points.xy
        clusters = self.settings.clusters if self.settings.clustering == "kmeans" else None
        weights = steps.run_steps(rows, rfd, *points, signals, rules, clusters, trace)
        return rows, rfd, weights, trace

    def locate(self, queries: Queries) -> Votes:
        rows, _, weights, _ = self._run(queries)
        return Votes(rows, weights)

    def explain(self, query: Queries) -> dict[str, Any]:
        rows, rfd, weights, trace = (each[0] for each in self._run(query))
        reached = trace[steps.REACHED]
        slots = np.flatnonzero(reached >= steps.CLUSTERED)
        chain, cluster, mended = trace[[steps.CHAIN, steps.CLUSTER, steps.MENDED], : len(slots)]
        # Clusters are numbered from 1, in the order of their nearest points.
        counted, labels = numbered(cluster.tolist())
        number = np.zeros(len(slots), int)
        number[cluster] = counted + 1

        def listed(chosen: Ints, **columns: Array) -> list[dict[str, Any]]:
            return self.describe(rows[chosen], distance=rfd[chosen], **columns)

        clusters = {
            label: {"cluster": at, "size": len(members), "mean_distance": members.mean().item()}
            for at, label in enumerate(labels, 1)
            if len(members := rfd[slots[mended == label]])
        }
        final = np.flatnonzero(weights)
        return {
            "neighbours": listed(np.flatnonzero(reached > steps.TOO_FAR)),
            "other_floors": listed(np.flatnonzero(reached == steps.OTHER_STOREY)),
            "isolated": listed(np.flatnonzero(reached == steps.ISOLATED)),
            "clustered": listed(
                slots,
                chain=numbered(chain.tolist())[0] + 1,
                before_mending=number[cluster],
                cluster=number[mended],
            ),
            "converged": steps.UNSETTLED not in reached,
            "clusters": list(clusters.values()),
            "delegate": clusters.get(trace[steps.DELEGATE, 0].item()),
            "final_points": listed(final, weight=weights[final] / weights.sum()),
        }


class KMeansWknn(WknnSap):
    """K-means on the coordinates of the 13 nearest points, then the same steps 6 and 7."""

    name = "kmeans-wknn"
    defaults = SapSettings(
        dynamic=False,
        max_neighbours=13,
        isolation=False,
        must_links=False,
        clustering="kmeans",
        k=3,
        epsilon=EPSILON,
        power=1.0,
    )
    paper: ClassVar[Mapping[str, Any]] = _PAPER_DISTANCE | _PAPER_POSITION

    @classmethod
    def tune(cls, training: Training) -> dict[str, Any]:
        return {}
