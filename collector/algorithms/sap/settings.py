"""The parameters of WKNN-SAP, in the order of its steps."""

from typing import Annotated, Literal

from msgspec import Meta

from collector.algorithms.distances import Count, DistanceSettings, Epsilon, Metres, Power, Share

Margin = Annotated[float, Meta(ge=0, le=1e6)]


class SapSettings(DistanceSettings, frozen=True, kw_only=True):
    """A map widens the metres if its points are far apart."""

    min_share: Share = 0.35

    dynamic: bool = True
    margin: Margin = 0.8
    margin_share: Margin = 0.1
    """Neighbours are kept up to (1 + margin_share) × the least RFD + margin."""
    max_neighbours: Count = 10

    isolation: bool = True
    isolation_m: Metres = 14.0
    min_neighbours: Count = 1

    must_links: bool = True
    link_m: Metres = 5.5

    clustering: Literal["affinity", "kmeans", "none"] = "affinity"
    p_coefficient: Annotated[float, Meta(gt=0, le=1000)] = 2.0
    damping: Annotated[float, Meta(ge=0, lt=1)] = 0.5
    settle: Count = 5
    """The rounds for which the exemplars must stay the same."""
    max_rounds: Count = 40
    clusters: Count = 3
    """For K-means."""

    mending: bool = True

    delegate: bool = True
    size_share: Annotated[float, Meta(ge=0, lt=1)] = 0.5
    """A delegate is larger than this share of the largest cluster."""

    k: Count = 8
    epsilon: Epsilon = 1.0
    power: Power = 8.0
    """Weights are 1 / (RFD + epsilon) ** power."""
