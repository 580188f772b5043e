"""WSKNN: selected weighted KNN, refined on fitted distance curves. See docs/algorithms.md."""

from collector.algorithms.wsknn.algorithm import ElsCf, GlsCf, Wsknn

__all__ = ["ElsCf", "GlsCf", "Wsknn"]
