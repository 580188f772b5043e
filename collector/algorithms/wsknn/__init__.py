"""WSKNN: selected weighted KNN, refined on fitted distance curves.

See docs/reference/algorithms.md.
"""

from collector.algorithms.wsknn.algorithm import Wsknn
from collector.algorithms.wsknn.baselines import ElsCf, GlsCf

__all__ = ["ElsCf", "GlsCf", "Wsknn"]
