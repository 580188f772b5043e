"""Share the gathering of a survey file among workers, a building each."""

from pathlib import Path

from collector.arrays import Array
from collector.files import StrPath
from collector.fingerprints.gathering import Building, by_building, join
from collector.fingerprints.training import Training
from collector.scans.table import Scans
from collector.workers import Workers
from surveydb.survey import Survey


def gather_survey(path: StrPath, workers: Workers) -> tuple[Training, Array]:
    """The result is that of :func:`collector.fingerprints.gathering.gather`."""
    with Survey(path) as survey:
        site, names, seen = survey.site(), survey.places.buildings(), len(survey)
        parts = workers.map(_one_building, Path(path).absolute(), names)
    return join({name: part for name, part in zip(names, parts, strict=True) if part}, seen, site)


def _one_building(path: Path, name: str | None) -> Building | None:
    with Survey(path) as survey:
        return by_building(map(Scans.of, survey.batches_in(name)))[0].get(name)
