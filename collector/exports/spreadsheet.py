"""Keep users' text from being run by a spreadsheet."""

import re

from surveydb.tables.cells import FORMULA

_FORMULA = re.compile(FORMULA)


def as_text(name: str) -> str:
    """Put an apostrophe before a name that looks like a formula. Importing takes it off again."""
    return f"'{name}" if _FORMULA.match(name) else name
