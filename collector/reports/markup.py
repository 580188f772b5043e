"""HTML in which every string is text, unless it was made here."""

import base64
import html
from collections.abc import Iterable, Sequence

from surveydb.text import printable


class Html(str):
    """Markup that is already safe."""


def tag(name: str, *children: object, **attributes: str) -> Html:
    """Children that are not Html are escaped. Write `class_` for class."""
    listed = "".join(f' {key.rstrip("_")}="{html.escape(v)}"' for key, v in attributes.items())
    inside = "".join(c if isinstance(c, Html) else html.escape(printable(c)) for c in children)
    return Html(f"<{name}{listed}>" + ("" if name in ("img", "meta") else f"{inside}</{name}>"))


def with_code(sentence: str) -> Html:
    """Set what stands between backticks as code."""
    parts = enumerate(sentence.split("`"))
    return tag("span", *(tag("code", part) if at % 2 else part for at, part in parts))


def table(header: Sequence[str], rows: Iterable[Sequence[object]], texts: int = 1) -> Html:
    """The first `texts` columns are words and the rest numbers. Empty columns are left out."""
    body = list(rows)
    kept = [at for at in range(len(header)) if any(row[at] not in (None, "") for row in body)]

    def line(cell: str, values: Sequence[object]) -> Html:
        cells = (
            tag(
                cell,
                "–" if values[at] is None else values[at],
                **{"class": "t"} if at < texts else {},
            )
            for at in kept
        )
        return tag("tr", *cells)

    rows_ = tag("tbody", *(line("td", row) for row in body))
    return tag(
        "div",
        tag("table", tag("thead", line("th", header)), rows_),
        class_="scroll" + " few" * (len(kept) < 6),
    )


def image(data: bytes, media_type: str, about: str, inches: float) -> Html:
    """As a data address: a picture that is loaded so can run no script, even if it is SVG."""
    address = f"data:{media_type};base64,{base64.b64encode(data).decode()}"
    return tag("img", src=address, alt=about, style=f"width:{inches * 8.2:.1f}rem")
