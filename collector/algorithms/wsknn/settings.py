"""The parameters of WSKNN, in the order of its steps."""

from typing import Annotated, Literal

from msgspec import Meta

from collector.algorithms.distances import (
    Count,
    Dbm,
    DistanceSettings,
    Epsilon,
    Metres,
    Power,
    Share,
)

Step = Annotated[float, Meta(ge=0.001, le=1e12)]


class WsknnSettings(DistanceSettings, frozen=True, kw_only=True):
    """A map widens the metres if its points are far apart."""

    unheard: Dbm = -99.0
    by_share: bool = True
    min_share: Share = 0.35

    zones: bool = True
    """Take the survey's zones and rooms as subareas, where it has them."""
    subarea_points: Annotated[int, Meta(ge=1)] = 20
    degree: Annotated[int, Meta(ge=1, le=5)] = 2
    min_points: Count = 4
    """A curve needs an AP heard at this many of a subarea's points, and at more than `degree`."""

    match_subarea: bool = True
    subarea_distance: Literal["euclidean", "manhattan", "sorensen"] = "sorensen"
    favour: Annotated[float, Meta(ge=1, le=1e6)] | None = 1.5
    """How much more points weigh on the matched subarea's floor. None looks on that floor alone."""

    k: Count = 8
    epsilon: Epsilon = 1.0
    power: Power = 8.0
    """Weights are 1 / (E + epsilon) ** power."""

    selection: bool = True
    square_m: Metres = 18.0
    subarea: Literal["start", "matched"] = "start"
    """Search the subarea that holds the start, or clamp the start into that of step 1."""

    min_aps: Count = 3
    by_variance: bool = True
    """Divide each term of J by the residual variance of its curve."""
    stretch: bool = True
    """Least squares shrinks a curve towards its mean by R², which draws every fix to the middle
    of the subarea. Undo that, and weigh the term by R²."""
    anchor: Annotated[float, Meta(ge=0, le=1000)] = 2.0
    """Add to J the squared distance from the start, weighing this much more than all the APs."""
    reach_m: Metres | None = 1.5
    """How far the searches may go from the start. None is the whole subarea."""

    gradient: bool = True
    tolerance_m: Step = 0.3
    """Of each step's length; a shorter step is the last. The exhaustive search does the rest."""
    max_steps: Count = 10

    exhaustive: Literal["local", "whole", "none"] = "local"
    step_m: Step = 0.1


PAPER = {
    "distance": "euclidean",
    "by_share": False,
    "min_share": 0.0,
    "subarea_points": 12,
    "by_variance": False,
    "stretch": False,
    "anchor": 0.0,
    "subarea_distance": "euclidean",
    "favour": None,
    "reach_m": None,
    "tolerance_m": 0.01,
    "max_steps": 100,
    "step_m": 0.1,
}
"""What ``--preset paper`` changes for WSKNN and its two curve-fitting baselines alike."""
