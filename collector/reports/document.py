"""The report: one HTML file that needs no network and runs no script."""

from collections.abc import Iterable, Iterator, Mapping
from importlib.metadata import version
from importlib.resources import files

from collector.files import StrPath, replacing
from collector.maps.radiomap import RadioMap
from collector.progress import Progress, quietly
from collector.reports import tables, verdict
from collector.reports.drawing import COLUMN_IN, NothingToDraw, encode
from collector.reports.figures import FIGURES, MOST_FLOORS, draw
from collector.reports.intervals import CONFIDENCE
from collector.reports.markup import Html, image, table, tag, with_code
from collector.reports.study import Study
from collector.reports.summary import of_map
from collector.reports.words import metres, percent
from collector.scans.table import Scans
from surveydb.text import counted

DPI = 190
POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"

_CAPTIONS = {
    "cdf": ("How large the errors are", "Higher and further left is better."),
    "radius": ("How well the radius holds", "At or under the dashed line is as promised."),
    "probability": ("How well the probability holds", "At or over the dashed line is as promised."),
    "floors": (
        "Which floors are mistaken",
        "In per cent of each row's scans. The diagonal is right.",
    ),
    "rooms": (
        "Which rooms are mistaken",
        "In per cent of each row's scans. The diagonal is right.",
    ),
    "errors": (
        "Where the errors are",
        "An arrow leads from a true place to the fix of one scan taken there. "
        "Where places are many, a random sample is drawn.",
    ),
    "expected-error": (
        "Expected error",
        "Each part of the survey was located on the rest. Blank areas were not surveyed.",
    ),
    "points": (
        "Points and APs",
        "An estimate marks where an AP's signal seems to come from. The AP itself may be on "
        "another floor, or next door. Of many APs, the loudest are marked.",
    ),
    "coverage": ("Coverage", "The BSSIDs of one radio count once. Under 3 is thin."),
    "signal": (
        "Signal of single APs",
        "Some of the loudest. For any other: `collector plot signal MAP --ap BSSID`.",
    ),
    "fingerprints": ("What each room hears", "Rooms whose rows look alike are hard to tell apart."),
    "similarity": (
        "How alike the sets of heard APs are",
        "1 means that two scans heard the same APs. The less the two histograms overlap, the more "
        "the set alone says of the place.",
    ),
    "wknn-sap": (
        "WKNN-SAP",
        "It takes the points nearest in signal, drops those that stand alone, clusters the rest, "
        "and averages the best of one cluster, the delegate.",
    ),
    "wsknn": (
        "WSKNN",
        "It averages the nearest points within a square for a start, then descends to where the "
        "distances that the signals imply fit the APs best. Darker is a better fit.",
    ),
    "wsknn-curves": (
        "WSKNN's curves",
        "Those distances are read off curves fitted within the subarea, here of the loudest APs.",
    ),
}


def write_report(
    subject: RadioMap | Study,
    path: StrPath,
    test: Iterable[Scans] | None = None,
    title: str = "Site report",
    progress: Progress = quietly,
) -> Study:
    """Write the report of a study, or of a map and its `test`, and return the study."""
    study = subject if isinstance(subject, Study) else Study(subject, test)
    page = _Report(study, progress).page(title)
    with replacing(path) as file:
        file.write(page.encode())
    return study


def report_html(subject: RadioMap | Study, title: str = "Site report") -> str:
    return _Report(subject if isinstance(subject, Study) else Study(subject), quietly).page(title)


class _Report:
    def __init__(self, study: Study, progress: Progress) -> None:
        self.study, self.summary = study, of_map(study.map)
        self._progress, self._steps = progress, 0

    def _step(self, doing: str) -> None:
        self._progress(doing, self._steps / (len(self.study.names) + len(FIGURES)))
        self._steps += 1

    def page(self, title: str) -> str:
        for name in self.study.names if self.study.scored else ():
            self._step(f"Scoring {name}")
            self.study.trial(name)
        sections = {
            "Accuracy": [*self._accuracy()],
            "Signals": [*self._signals()],
            "How a scan is located": [*self._examples()],
            "The survey": [*self._survey()],
        }
        shown = {name: name.lower().replace(" ", "-") for name in sections if sections[name]}
        summary = self.summary
        buildings = len({floor.building for floor in summary.floors})
        counts = {"building": buildings} if buildings > 1 else {}
        counts |= {"floor": len(summary.floors), "point": summary.points, "AP": len(summary.aps)}
        head = tag(
            "head",
            tag("meta", charset="utf-8"),
            tag("meta", name_="viewport", content="width=device-width, initial-scale=1"),
            tag("meta", **{"http-equiv": "Content-Security-Policy"}, content=POLICY),
            tag("title", title),
            tag("style", Html(files(__package__).joinpath("report.css").read_text("utf-8"))),
        )
        body = tag(
            "body",
            tag("h1", title),
            _quiet(" · ".join(counted(count, noun) for noun, count in counts.items())),
            tag("nav", *(tag("a", name, href=f"#{anchor}") for name, anchor in shown.items())),
            *self._verdict(),
            *(tag("section", tag("h2", s), *sections[s], id=anchor) for s, anchor in shown.items()),
            _quiet(f"Made by wifiloc {version('wifiloc')}."),
        )
        return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"

    def _verdict(self) -> Iterator[Html]:
        study = self.study
        if study.scored:
            yield tag("div", *self._tiles(), class_="tiles")
        yield tag("p", " ".join(verdict.accuracy(study)), class_="lead")
        yield _quiet(" ".join(verdict.basis(study)))
        if weak := verdict.weaknesses(study):
            rows = ((what, with_code(remedy)) for what, remedy in weak)
            yield tag("div", table(["What is weak", "What to do"], rows, texts=2), class_="prose")
        else:
            yield tag("p", "No weakness stands out.")
        if study.large:
            yield _quiet(
                "The site is too large for this report to judge single points. For those that may "
                "be mislabelled, and where to survey next, run `collector evaluate MAP -a blend`."
            )
        if study.suggestions:
            yield tag("h3", "Where to survey next")
            yield tables.suggestions(study)
        if study.suspects:
            yield _folded("Points that may be mislabelled", tables.suspects(study))

    def _tiles(self) -> Iterator[Html]:
        study, scores = self.study, self.study.scores[self.study.name]
        tiles = {"median": "Median error", "mean": "Mean error", "p95": "95% are within"}
        shares = {"point_accuracy": "Right room"} if not study.metric else {}
        if len({storey.floor for storey in study.floor_confusion.places}) > 1:
            shares["floor_accuracy"] = "Right floor"
        if study.test is not None:
            shares["radius_coverage"] = "Within their radius"
        for key, name in (tiles | shares).items():
            if key in scores:
                value, interval = tables.stated(scores[key], percent if key in shares else metres)
                yield tag("div", name, tag("b", value), interval)

    def _accuracy(self) -> Iterator[Html]:
        study = self.study
        if not study.scored:
            return
        yield tables.metrics(study)
        yield _quiet(
            "Errors are horizontal metres, right floor or not. IPIN is the 75th percentile "
            "(Hazen's) once 15 m is added for each floor missed. "
            * study.metric
            + f"Small print gives {CONFIDENCE:.0%} confidence intervals, from resampling places: "
            "the scans taken at one place are not independent."
        )
        charts = ["cdf", "radius", "rooms"] if study.metric else ["rooms", "probability"]
        plans = ["errors", *["expected-error"] * study.advised]
        yield from self._figures(*charts, "floors", *plans)

    def _signals(self) -> Iterator[Html]:
        if len(self.study.floors) > MOST_FLOORS:
            yield _quiet(
                f"The {MOST_FLOORS} largest floors are drawn. For another: "
                "`collector plot FIGURE MAP --building NAME --floor N`."
            )
        yield from self._figures("points", "coverage", "signal", "fingerprints", "similarity")

    def _examples(self) -> Iterator[Html]:
        study = self.study
        names = ["wknn-sap"] * ("wknn-sap" in study.names)
        names += ["wsknn", "wsknn-curves"] * ("wsknn" in study.names)
        if study.scored and (figures := [*self._figures(*names)]):
            yield _quiet(
                "Each published method, on a scan that it located with about its median error."
            )
            yield from figures

    def _survey(self) -> Iterator[Html]:
        study, summary = self.study, self.summary
        yield _definitions(summary.facts())
        if summary.notes:
            yield tag("ul", *(tag("li", note) for note in summary.notes), class_="quiet")
        floors = tables.floors(study, summary)
        yield _folded("Floors", floors) if len(summary.floors) > MOST_FLOORS else floors
        most = f" (the {tables.MOST_ROWS} most often heard)" * (len(summary.aps) > tables.MOST_ROWS)
        yield _folded(f"APs{most}", tables.aps(study, summary))
        settings = {
            name: " ".join(f"{key}={value}" for key, value in study.locator(name).settings.items())
            for name in study.names
        }
        yield _folded("Settings", _definitions(settings))

    def _figures(self, *names: str) -> Iterator[Html]:
        """Those that make sense for the site. Plans are too busy to be kept as vectors."""
        drawn = []
        for name in names:
            self._step(f"Drawing {name}")
            try:
                figure = draw(self.study, name)
            except NothingToDraw:
                continue
            heading, caption = _CAPTIONS[name]
            pixels = "floor" in FIGURES[name].options or any(axes.images for axes in figure.axes)
            kind, media = ("webp", "image/webp") if pixels else ("svg", "image/svg+xml")
            inches = figure.get_figwidth()
            picture = image(encode(figure, kind, DPI), media, FIGURES[name].about, inches)
            text = tag("figcaption", tag("b", heading), with_code(caption))
            drawn.append(tag("figure", text, picture, class_="half" * bool(inches <= COLUMN_IN)))
        if drawn:
            yield tag("div", *drawn, class_="figures")


def _quiet(text: str) -> Html:
    return tag("p", with_code(text), class_="quiet")


def _folded(title: str, content: Html) -> Html:
    return tag("details", tag("summary", title), content)


def _definitions(terms: Mapping[str, str]) -> Html:
    return tag("dl", *(Html(tag("dt", term) + tag("dd", text)) for term, text in terms.items()))
