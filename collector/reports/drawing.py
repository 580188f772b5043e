"""What all figures share: their look, harmless labels, and the way into a file."""

import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.ticker import MaxNLocator

from surveydb.errors import UserError
from surveydb.text import printable

PAGE_IN, COLUMN_IN = 7.2, 3.5
"""The widths of a paper's page and of one of its two columns."""
INK, GREY, PALE = "#1c2530", "#6b7683", "#d5dae0"
BLUE, RED, GREEN, ORANGE, PURPLE = "#0072b2", "#d1342f", "#009e73", "#e69f00", "#8e4fa8"
SERIES = BLUE, "#d55e00", GREEN, PURPLE, ORANGE, "#56b4e9", "#cc79a7", GREY, INK
"""Mostly Okabe and Ito's colours, which colour-blind readers can tell apart."""

WEBP: dict[str, Any] = {"quality": 82, "method": 1}

_OTHER_SCRIPTS = {"Noto Sans CJK JP", "Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic"}
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # An SSID may hold dollar signs.
    "text.usetex": False,
    "font.size": 7.5,
    "font.family": ["sans-serif", *sorted(_OTHER_SCRIPTS & set(fontManager.get_font_names()))],
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "text.color": INK,
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 7.5,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,  # Spares a costly search for a free place.
    "axes.titlepad": 3.5,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-9, 9),
    "axes.formatter.use_mathtext": False,
    "axes.axisbelow": True,
    "grid.color": "#e8ebee",
    "grid.linewidth": 0.6,
    "lines.linewidth": 1.1,
    "legend.frameon": False,
    "legend.fontsize": 7,
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
    "svg.fonttype": "none",
    "svg.hashsalt": "wifiloc",
    **{f"{axis}tick.{key}": v for axis in "xy" for key, v in (("color", GREY), ("labelsize", 6.5))},
}
_lock = threading.RLock()


class NothingToDraw(UserError):
    """The figure makes no sense for this site. A report goes without it."""


@contextmanager
def styled() -> Iterator[None]:
    """Matplotlib's settings belong to the whole process, so one thread draws at a time."""
    with _lock, matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def label(text: object, width: int = 28) -> str:
    """Users' text as one short line. The two characters replaced are not allowed in SVG."""
    line = printable(text).replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd")
    return line if len(line) <= width else line[: width - 1] + "…"


def chart(x: str, y: str) -> tuple[Figure, Axes]:
    """A figure for one column of a paper, with these labels on its axes."""
    figure = Figure((COLUMN_IN, 2.7))
    axes = figure.add_axes((0.15, 0.15, 0.82, 0.81), xlabel=x, ylabel=y)
    axes.grid()
    return figure, axes


def grid_chart(rows: list[str], columns: list[str], cell: float) -> tuple[Figure, Axes]:
    """Axes with a square of `cell` inches for each named row and column."""
    left, below = (0.35 + 0.06 * max(map(len, names)) for names in (rows, columns))
    slanted = below - 0.35 > cell
    below = 0.75 * below + 0.2 if slanted else 0.42
    left = max(left, below - 0.3)
    width, height = cell * len(columns), cell * len(rows)
    figure = Figure((left + max(width + 0.1, 1.7), below + height + 0.05))
    wide, high = figure.get_size_inches()
    axes = figure.add_axes((left / wide, below / high, width / wide, height / high), frame_on=False)
    slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(np.arange(len(columns)) + 0.5, columns, **(slant if slanted else {}))
    axes.set_yticks(np.arange(len(rows)) + 0.5, rows)
    axes.tick_params(length=0, labelcolor=INK)
    axes.set(xlim=(0, len(columns)), ylim=(len(rows), 0))
    return figure, axes


def rounded(most: int) -> MaxNLocator:
    """Up to this many ticks, at round numbers."""
    return MaxNLocator(most, steps=[1, 2, 5, 10])


def encode(figure: Figure, kind: str, dpi: float) -> bytes:
    """The same figure gives the same bytes."""
    options: dict[str, dict[str, Any]] = {
        "svg": {"metadata": dict.fromkeys(("Date", "Creator", "Format", "Type"))},
        "pdf": {"metadata": {"CreationDate": None}},
        "webp": {"pil_kwargs": dict(WEBP)},
    }
    file = io.BytesIO()
    with styled():
        figure.savefig(file, format=kind, dpi=dpi, **options.get(kind, {}))
    return file.getvalue()
