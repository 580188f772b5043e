"""Read scans from survey files, tables and other tools' data, each recognised by its content."""

from collector.formats.options import Options
from collector.formats.source import Source, open_source

__all__ = ["Options", "Source", "open_source"]
