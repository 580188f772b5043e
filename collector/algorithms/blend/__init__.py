"""The default algorithm. ``docs/reference/blend.md`` explains the model."""

from collector.algorithms.blend.algorithm import Blend, BlendSettings

__all__ = ["Blend", "BlendSettings"]
