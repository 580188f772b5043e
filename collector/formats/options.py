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
    """Levels that mean unheard, besides the usual ones."""
    decimal: str | None = None
    time_format: str | None = None
    """"s", "ms", "days" (a spreadsheet's) or a pattern for `strptime`."""
    encoding: str = "utf-8-sig"
    sheet: str | None = None
    device: str | None = None
    point: Point | None = None
    """For scans that state none."""
    quality: str | None = None
    """The scale of whereami's signal quality: "percent", "nmcli" or "iwlist"."""
