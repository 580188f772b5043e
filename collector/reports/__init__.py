"""Summaries, figures and the HTML report.

>>> from collector.reports import Study, save_figure, write_report
>>> write_report(radio_map, "report.html")
>>> save_figure(Study(radio_map), "coverage", "coverage.png", floor=2)
"""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collector.reports.document import report_html, write_report
    from collector.reports.figures import draw, save_figure
    from collector.reports.study import Study
    from collector.reports.summary import summarise

__all__ = ["Study", "draw", "report_html", "save_figure", "summarise", "write_report"]

_HOMES = {
    "Study": "study",
    "draw": "figures",
    "save_figure": "figures",
    "report_html": "document",
    "write_report": "document",
    "summarise": "summary",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `collector info` does not wait for Matplotlib."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return resolve_name(f"{__name__}.{_HOMES[name]}:{name}")
