"""Our algorithms as scikit-learn estimators, and yours beside ours."""

from collector.estimators.ours import PlaceClassifier, PositionRegressor
from collector.estimators.yours import plug_in, register_estimator

__all__ = ["PlaceClassifier", "PositionRegressor", "plug_in", "register_estimator"]
