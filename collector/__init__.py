"""Build radio maps from surveys, and locate scans on them.

>>> from collector import RadioMap
>>> site = RadioMap.load("site.map")
>>> fix = site.locate({"02:00:00:00:00:01": -61, "02:00:00:00:00:02": -74})
>>> fix.x, fix.y, fix.floor, fix.radius
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collector.maps.fixes import Fix
    from collector.maps.radiomap import RadioMap
    from surveydb.errors import UserError

__all__ = ["Fix", "RadioMap", "UserError"]

_HOMES = {
    "Fix": "collector.maps.fixes",
    "RadioMap": "collector.maps.radiomap",
    "UserError": "surveydb.errors",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `collector --help` does not wait for NumPy."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
