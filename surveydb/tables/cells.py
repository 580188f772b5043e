"""Read one cell. A cell that makes no sense raises ValueError, and the caller adds its line."""

import re
import unicodedata
from collections.abc import Iterable

from surveydb.records import MAX_FLOOR, MAX_TEXT
from surveydb.text import ap_id

MISSING = frozenset(["", "-", "--", "–", "—", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"])
"""What people and programs write for no number."""

SUMMARIES = frozenset(["Total", "TOTAL", "Totals", "Grand Total", "Sum", "Average", "Mean"])
"""What a spreadsheet's last row is called."""

FORMULA = r"'*[=+\-@\t\r]"
"""How text begins that a spreadsheet would run, with any apostrophes that already guard it."""

_FORMULA, _GUARDED = re.compile(FORMULA), re.compile(f"'{FORMULA}")
_STRAY_BYTE = re.compile("[\\ud800-\\udfff]")
_PLAIN = re.compile(r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?", re.ASCII)
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([.,' ])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_FRACTION = re.compile(r"[-+−]?[\d.,]{0,20}\d([.,])\d+")
_NUMERIC = re.compile(r"[-+−]?\d+(?:[.,]\d*)?(?:[eE][-+]?\d+)?(?: ?(?:dBm|%))?")
_ROUNDED = re.compile(r"\d(?:[.,]\d+[eE]\+?|[eE]\+)\d+")
_FLOOR = re.compile(r"(?:(b|basement)|f|fl|floor|l|level|) ?(-?\d+)(?:f|st|nd|rd|th)?(?: floor)?")


class UnclearError(ValueError):
    """A cell can be read in several ways. `option` settles it; skipping its line does not."""

    def __init__(self, option: str, message: str) -> None:
        super().__init__(message)
        self.option = option


def shown(cell: str) -> str:
    """A cell as a message quotes it."""
    return repr(cell if len(cell) <= 40 else cell[:40] + "...")


def decimal_mark(cells: Iterable[str], separator: str) -> str | None:
    """The decimal mark that a sample of a table shows, or None if it shows both."""
    marks = {
        match[1]
        for cell in cells
        if (match := _FRACTION.fullmatch(cell))
        and not _EITHER_WAY.fullmatch(cell)
        and cell.count(match[1]) == 1
    }
    if not marks and separator == ";":  # Such files come from places that write 12,5.
        return "," if any("," in cell for cell in cells) else "."
    return None if len(marks) > 1 else next(iter(marks), ".")


def number(cell: str, decimal: str | None = ".") -> float | None:
    """Read 12.5, 12,5, −61 or 1 234,5. `decimal` settles 1,234; the other mark is not guessed."""
    if decimal == "." and _PLAIN.fullmatch(cell):
        return float(cell)
    plain = unicodedata.normalize("NFKC", cell).strip().removeprefix("'").lower()
    if plain in MISSING:
        return None
    plain = plain.replace("−", "-").replace("–", "-")
    if either := _EITHER_WAY.fullmatch(plain):
        if either[1] != decimal:
            raise UnclearError(
                "--decimal",
                f"{shown(cell)} could be a fraction or thousands. "
                f"Remove thousands separators, or give --decimal '{either[1]}'.",
            )
    elif grouped := _GROUPED.fullmatch(plain):
        plain = plain.replace(grouped[1], "")
    if not _PLAIN.fullmatch(plain := plain.replace(",", ".")):
        check_decoded(cell)
        raise ValueError(f"{shown(cell)} is not a number. Correct it, or empty the cell.")
    return float(plain)


def text(cell: str) -> str | None:
    """Read a name, without the apostrophe that kept a spreadsheet from running it."""
    if cell.isalnum() and cell.isascii() and len(cell) <= MAX_TEXT:  # As ids are, by the thousand.
        return cell
    name = unicodedata.normalize("NFC", cell.replace("\0", "").strip())
    if _GUARDED.match(name):
        name = name[1:]
    if len(name) > MAX_TEXT:
        raise ValueError(f"{shown(name)} is longer than {MAX_TEXT} characters. Shorten it.")
    check_decoded(name)
    return name or None


def check_decoded(cell: str) -> None:
    if not cell.isascii() and _STRAY_BYTE.search(cell):
        raise ValueError(
            f"{shown(cell)} is not UTF-8 text. Save the file as UTF-8, "
            "or give its encoding, such as --encoding cp1252."
        )


def ap(cell: str) -> str | None:
    """Read an AP's id, with any MAC address spelled one way."""
    if _ROUNDED.fullmatch(cell):
        raise ValueError(
            f"{shown(cell)} is a BSSID that a spreadsheet took for a number, and its last digits "
            "are lost. Use the original file, or open it with that column as text."
        )
    return (name := text(cell)) and ap_id(name)


def is_number(cell: str) -> bool:
    return bool(_NUMERIC.fullmatch(cell))


def as_text(name: str) -> str:
    """Put an apostrophe before a name that looks like a formula. :func:`text` takes it off."""
    return f"'{name}" if _FORMULA.match(name) else name


def label(cell: str) -> str | None:
    """Read a name that may be a number, which pandas writes as 2.0 once its column has a gap."""
    whole = re.fullmatch(r"\d{1,15}[.,]0|\d\.\d{6,}e\+0\d", cell)  # The last is NumPy's way.
    return text(f"{float(cell.replace(',', '.')):.15g}" if whole else cell)


def floor(cell: str) -> int | None:
    """Read 2, 2.0, F2, 2nd, B1 (which is −1) or G (which is 0)."""
    plain = unicodedata.normalize("NFKC", cell).strip().lower()
    if plain in ("g", "gf", "ground", "ground floor", "eg", "rdc"):
        return 0
    value: float | None
    if match := _FLOOR.fullmatch(plain):
        value = -abs(float(match[2])) if match[1] else float(match[2])
    else:
        try:
            value = number(cell)
        except ValueError:
            value = 0.5
    if value is not None and not (value.is_integer() and abs(value) <= MAX_FLOOR):
        raise ValueError(f"{shown(cell)} is not a floor. Write a whole number, or B1 for -1.")
    return None if value is None else int(value)
