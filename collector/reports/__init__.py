"""Summaries, figures and the HTML report."""

from typing import TYPE_CHECKING

from collector.lazy import on_first_use

if TYPE_CHECKING:
    from collector.reports.document import report_html, write_report
    from collector.reports.figures import draw, save_figure
    from collector.reports.study import Study
    from collector.reports.summary import summarise

__all__ = ["Study", "draw", "report_html", "save_figure", "summarise", "write_report"]

_HOMES = {
    "Study": "collector.reports.study",
    "draw": "collector.reports.figures",
    "save_figure": "collector.reports.figures",
    "report_html": "collector.reports.document",
    "write_report": "collector.reports.document",
    "summarise": "collector.reports.summary",
}
__getattr__ = on_first_use(__name__, _HOMES)  # So `collector info` does not wait for Matplotlib.
