"""The radio map, as programs use it."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Self

import msgspec
import numpy as np

from collector import algorithms
from collector.algorithms.base import Algorithm
from collector.arrays import Array
from collector.files import StrPath, is_database
from collector.maps import mapfile
from collector.maps.fingerprints import Fingerprints
from collector.maps.fixes import Fix, Fixes
from collector.maps.locator import Locator
from collector.maps.queries import Queries
from collector.maps.training import Training
from collector.progress import Progress, quietly
from collector.scans.joining import Completer, completed
from collector.scans.table import Scans
from collector.trust.calibration import Calibration
from collector.workers import ALONE, Workers
from surveydb.errors import UserError
from surveydb.jsonform import convert_scan, tidy
from surveydb.records import Reading, Scan
from surveydb.site import Site

if TYPE_CHECKING:
    from collector.formats import Options

ScanLike = Scan | Mapping[str, Any]
"""A record, its JSON form as a dict, or just {BSSID: dBm}."""


class RadioMap:
    """A surveyed site. Threads may share one.

    `algorithm` is a name (None for the default); `preset="paper"` takes the published settings,
    and further keywords change single ones. Other settings than the map was built with are
    fitted and calibrated from its own points, once, on first use.
    """

    def __init__(self, training: Training, digests: Array | None = None) -> None:
        self.training = training
        self.digests = np.empty(0, np.uint64) if digests is None else digests
        self._fitted: dict[str, mapfile.Fitted] = {}
        self._locators: dict[Hashable, Locator] = {}

    @classmethod
    def build(
        cls,
        survey: StrPath,
        progress: Progress = quietly,
        reading: "Options | None" = None,
        workers: Workers = ALONE,
        watch: Callable[[Iterable[Scans]], Iterable[Scans]] = iter,
        prepare: Iterable[str] | None = None,
    ) -> Self:
        """Build from a survey file, or from any file that can be imported with these `reading`
        options. The scans pass through `watch`."""
        from collector.formats import open_source
        from collector.maps.gathering import gather, gather_survey
        from collector.maps.screening import screen

        progress("Reading the survey", 0.0)
        if workers != ALONE and is_database(survey):
            training, digests = gather_survey(survey, workers)
        else:
            source = open_source(survey, reading)
            training, digests = gather(watch(source.scans()), source.site())
        return cls(screen(training), digests).prepare(prepare, progress, workers)

    @classmethod
    def from_scans(
        cls,
        chunks: Iterable[Scans],
        site: Site | None = None,
        progress: Progress = quietly,
        prepare: Iterable[str] | None = None,
    ) -> Self:
        """Build from labelled scans, and prepare the algorithms named (by default, all)."""
        from collector.maps.gathering import gather
        from collector.maps.screening import screen

        training, digests = gather(chunks, site)
        return cls(screen(training), digests).prepare(prepare, progress)

    def prepare(
        self,
        names: Iterable[str] | None = None,
        progress: Progress = quietly,
        workers: Workers = ALONE,
    ) -> Self:
        """Tune, fit and calibrate now, so that a saved map answers at once."""
        kinds = list(map(algorithms.find, algorithms.names() if names is None else names))
        fits = workers.map(_fit, self.training, kinds)
        for done, kind in enumerate(kinds, 1):
            progress(f"Fitting {kind.name}", done / (len(kinds) + 1))
            self._fitted[kind.name] = next(fits)
        return self

    @classmethod
    def load(cls, path: StrPath) -> Self:
        contents = mapfile.read(path)
        radio_map = cls(contents.training, contents.digests)
        radio_map._fitted = contents.fitted
        return radio_map

    def save(self, path: StrPath) -> None:
        """Write the map. A file that is there is replaced only by a whole one."""
        mapfile.write(path, mapfile.Contents(self.training, self.digests, self._fitted))

    @property
    def fingerprints(self) -> Fingerprints:
        return self.training.fingerprints

    @property
    def site(self) -> Site:
        return self.training.site

    def locate(
        self,
        scan: ScanLike,
        algorithm: str | None = None,
        preset: str | None = None,
        **settings: Any,
    ) -> Fix:
        return self.locate_many([scan], algorithm, preset, **settings)[0]

    def locate_many(
        self,
        scans: Iterable[ScanLike] | Scans,
        algorithm: str | None = None,
        preset: str | None = None,
        **settings: Any,
    ) -> Fixes:
        """One fix for each scan, in order. Partial scans are completed from those before them."""
        locator = self.locator(algorithm, preset, **settings)
        if isinstance(scans, Scans):
            return locator.locate(next(completed([scans])))
        listed: list[Any] = list(scans)
        if all(type(scan) is dict and "readings" not in scan for scan in listed):
            return locator.locate(Queries.of_mappings(self.fingerprints.aps, listed))
        return locator.locate(Scans.of(map(Completer(), map(_record, listed))))

    def explain(
        self,
        scan: ScanLike,
        algorithm: str | None = None,
        preset: str | None = None,
        **settings: Any,
    ) -> dict[str, Any]:
        """Which APs matched, what each step of the algorithm kept, and the fix."""
        return self.locator(algorithm, preset, **settings).explain(Completer()(_record(scan)))

    def locator(
        self, algorithm: str | None = None, preset: str | None = None, **settings: Any
    ) -> Locator:
        key = algorithm, preset, *settings.items()
        if key not in self._locators:
            self._locators[key] = self._locator(algorithm or algorithms.DEFAULT, preset, settings)
        return self._locators[key]

    def _locator(self, name: str, preset: str | None, changes: dict[str, Any]) -> Locator:
        if preset not in (None, "paper"):
            raise UserError(f"there is no preset {preset!r}. The only one is 'paper'.")
        kind = algorithms.find(name)
        changes = {**(kind.paper if preset else {}), **changes}
        kind.configured(changes)  # A mistake shows before any slow work.
        if kind.name not in self._fitted:
            self._fitted[kind.name] = _fit(self.training, kind)
        fitted = self._fitted[kind.name]
        settings = kind.configured(fitted.settings | changes)
        if settings == kind.configured(fitted.settings):
            return Locator(kind(self.training, settings, fitted.state), fitted.calibration)
        algorithm = kind(self.training, settings)
        return Locator(algorithm, Calibration.fit(algorithm))


def _fit(training: Training, kind: type[Algorithm[Any]]) -> mapfile.Fitted:
    algorithm = kind(training, kind.configured(kind.tune(training)))
    settings = msgspec.structs.asdict(algorithm.settings)
    return mapfile.Fitted(settings, algorithm.state, Calibration.fit(algorithm))


def _record(scan: ScanLike) -> Scan:
    if isinstance(scan, Scan):
        return scan
    if not isinstance(scan, Mapping):
        raise UserError(f"a scan is a record or a dict of BSSID to dBm, not {type(scan).__name__}.")
    if "readings" in scan:
        return convert_scan(scan)
    heard = ((ap, float(dbm)) for ap, dbm in scan.items() if dbm is not None)
    return tidy(Scan([Reading(str(ap), dbm) for ap, dbm in heard if not np.isnan(dbm)]))
