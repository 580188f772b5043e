"""Fixes that draw on a device's other scans. ``docs/reference/tracking.md`` explains the model."""

from collector.tracking.tracker import Tracker, smooth

__all__ = ["Tracker", "smooth"]
