"""WKNN-SAP: AP-set similarity and semi-supervised affinity propagation.

See docs/reference/algorithms.md.
"""

from collector.algorithms.sap.algorithm import KMeansWknn, WknnSap

__all__ = ["KMeansWknn", "WknnSap"]
