"""Register anyone's algorithm or estimator, to be run beside ours."""

import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from collector import algorithms
from collector.algorithms.base import Algorithm
from collector.estimators.adapter import adapted
from surveydb.errors import UserError


def plug_in(spec: str) -> str:
    """Register ``module:name`` or ``file.py:name``, and return the name to ask for.

    It may be an :class:`Algorithm`, an estimator, or a class or function that makes one. This
    imports and runs the module, so `spec` must come from the user and never from a request.
    """
    where, _, name = spec.rpartition(":")
    folder, module = (
        (Path(where).parent, Path(where).stem) if where.endswith(".py") else ("", where)
    )
    if (path := str(Path(folder).resolve())) not in sys.path:
        sys.path.append(path)
    try:
        found = getattr(import_module(module), name)
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        absent = isinstance(error, ModuleNotFoundError)
        cure = "Install it, or check the name" if absent else "Write module:Class or file.py:Class"
        raise UserError(f"cannot load {spec}: {error}. {cure}.") from None
    if isinstance(found, type) and issubclass(found, Algorithm):
        return _register(found)
    try:
        estimator = found() if callable(found) else found
    except TypeError as error:
        raise UserError(f"{spec} cannot be made without arguments: {error}.") from None
    register_estimator(name, estimator)
    return name


def register_estimator(name: str, estimator: Any) -> None:
    """Add a scikit-learn style regressor or classifier, unfitted, as the algorithm `name`.

    >>> from sklearn.ensemble import RandomForestRegressor
    >>> register_estimator("forest", RandomForestRegressor(10))
    >>> fix = RadioMap.load("site.map").locate({"02:00:00:00:00:01": -61}, "forest")
    """
    if not hasattr(estimator, "fit") or not hasattr(estimator, "predict"):
        raise UserError(f"{name} is neither an Algorithm nor an estimator with fit and predict.")
    _register(adapted(name, estimator))


def _register(kind: type[Algorithm[Any]]) -> str:
    """A map keeps its fits by name, so one of ours must not be taken."""
    if kind.name.lower() in algorithms.names():
        taken = algorithms.find(kind.name)
        if taken is not kind and taken.__module__.startswith(algorithms.__name__):
            raise UserError(f"{kind.name} is the name of a built-in algorithm. Choose another.")
    return algorithms.register(kind).name
