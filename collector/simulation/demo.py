"""The whole job on a simulated office: survey, build, compare and report."""

from dataclasses import dataclass
from pathlib import Path

from collector import reports
from collector.evaluation.scoring import Trial
from collector.formats import open_source
from collector.maps.radiomap import RadioMap
from collector.outputs import check_output
from collector.progress import Progress, quietly
from collector.simulation.office import office, office_site
from surveydb.errors import UserError
from surveydb.survey import Survey

SPACING_M, SAMPLES = 3.0, 10
TEST_POINTS, TEST_SAMPLES = 150, 2


@dataclass
class Demo:
    folder: Path

    def __post_init__(self) -> None:
        self.building = office()
        self.survey, self.test = self.folder / "demo-survey.db", self.folder / "demo-test.db"
        self.map, self.report = self.folder / "demo.map", self.folder / "demo-report.html"

    def build(self, progress: Progress = quietly) -> RadioMap:
        """Survey and build. Scans keep their ids, so a second run adds none and loses none."""
        building = self.building
        if self.folder.is_file():
            raise UserError(f"{self.folder} is a file. Name a folder for the demo.")
        self.folder.mkdir(parents=True, exist_ok=True)
        self._check_own()
        progress("Surveying a simulated office", 0.0)
        with Survey(self.survey, "create") as survey:
            if any(survey.add(building.survey(building.grid(SPACING_M), SAMPLES).batch())):
                survey.add_site(office_site(building))
        with Survey(self.test, "create") as test:
            test.add(building.survey(building.scatter(TEST_POINTS), TEST_SAMPLES, seed=1).batch())
        radio_map = RadioMap.build(self.survey, progress)
        radio_map.save(self.map)
        return radio_map

    def _check_own(self) -> None:
        """Refuse to mix simulated scans into real ones, or to replace somebody's own files."""
        check_output(self.map, kind="map")
        check_output(self.report)
        for path in filter(Path.exists, (self.survey, self.test, self.map)):
            if set(reports.summarise(path).devices) - {"simulated"}:
                raise UserError(f"{path} is not the demo's own. Give --out another folder.")

    def compare(self, radio_map: RadioMap, progress: Progress = quietly) -> dict[str, Trial]:
        """Score every algorithm on the test scans, and write the report."""
        test = list(open_source(self.test).scans())
        study = reports.write_report(radio_map, self.report, test, "A simulated office", progress)
        return {name: study.trial(name) for name in study.names}
