"""The algorithms, by name. Each is imported when it is first asked for."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, TypeVar

from surveydb.errors import UserError

if TYPE_CHECKING:
    from collector.algorithms.base import Algorithm

A = TypeVar("A", bound="type[Algorithm[Any]]")

DEFAULT = "blend"
PAPERS = "wknn-sap", "wsknn"
PREPARED = DEFAULT, *PAPERS
"""A build fits these. The others are fitted when they are first asked for."""

_registry: "dict[str, str | type[Algorithm[Any]]]" = {
    "blend": "collector.algorithms.blend:Blend",
    "wknn-sap": "collector.algorithms.sap:WknnSap",
    "wsknn": "collector.algorithms.wsknn:Wsknn",
    "wknn": "collector.algorithms.neighbours:Weighted",
    "knn": "collector.algorithms.neighbours:Unweighted",
    "nn": "collector.algorithms.neighbours:Nearest",
    "kmeans-wknn": "collector.algorithms.sap:KMeansWknn",
    "gls-cf": "collector.algorithms.wsknn:GlsCf",
    "els-cf": "collector.algorithms.wsknn:ElsCf",
}


def names() -> list[str]:
    return list(_registry)


def register(algorithm: A) -> A:
    """Add an algorithm under its `name`. It also works as a class decorator.

    >>> from collector.algorithms.neighbours import Weighted
    >>> register(Weighted).name in names()
    True
    """
    _registry[algorithm.name] = algorithm
    return algorithm


def find(name: str) -> "type[Algorithm[Any]]":
    if (found := _registry.get(name.lower()) or _registry.get(name)) is None:
        raise UserError(f"there is no algorithm {name!r}. Choose from {', '.join(names())}.")
    return resolve_name(found) if isinstance(found, str) else found
