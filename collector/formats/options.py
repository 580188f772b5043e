"""What the user says about files that do not say it themselves."""

from msgspec import field

from surveydb.records import Point
from surveydb.tables.points import Frame


class Options(Frame, kw_only=True):
    """The options for reading files, named as on the command line.

    >>> source = open_source("scans.csv", Options(units="ft", ignore=("time",)))
    """

    columns: dict[str, str] = field(default_factory=dict)
    """The column's name for a role of :data:`surveydb.tables.columns.ROLES`."""
    ignore: tuple[str, ...] = ()
    """Names of columns to leave out."""
    unheard: tuple[float, ...] = ()
    """Levels that mean unheard, besides the usual ones. With 0 among them, no filler is sought."""
    decimal: str | None = None
    time_format: str | None = None
    """"s", "ms", "days" (a spreadsheet's), an order such as "dmy", or a `strptime` pattern."""
    encoding: str = "utf-8-sig"
    sheet: str | None = None
    """The sheet of a workbook, or the set in a MATLAB file."""
    device: str | None = None
    """Scans that name another device are left out, and those that name none get this one."""
    point: Point | None = None
    """For scans that state none."""
    quality: str | None = None
    """The scale of levels that are given as a quality: a key of `levels.QUALITIES`."""
    skip_bad_lines: bool = False
