"""A survey file of ours."""

from collections.abc import Iterator

from collector.formats.base import NotASurveyError, Reader
from collector.formats.files import InputFile
from collector.formats.options import Options
from collector.scans.table import Scans
from surveydb.connection import APPLICATION_ID
from surveydb.errors import UserError
from surveydb.identify import DAMAGED, application_id, is_database
from surveydb.motion import Samples
from surveydb.site import Site
from surveydb.survey import Survey


class SurveyFile(Reader):
    name = "survey file"

    @classmethod
    def recognises(cls, file: InputFile) -> bool:
        return is_database(file.path) or file.magic.startswith(b"SQLite format 3\0")

    def __init__(self, file: InputFile, options: Options) -> None:
        super().__init__(file, options)
        if (mark := application_id(file.path)) not in (APPLICATION_ID, DAMAGED, None):
            raise NotASurveyError("it is not a wifiloc survey file. Export its table as CSV.")
        if mark is None and file.packed:
            raise UserError("a survey file cannot be read while it is gzipped. Unpack it first.")

    def scans(self) -> Iterator[Scans]:
        with Survey(self.file.path) as survey:
            yield from map(Scans.of, survey.batches())

    def samples(self) -> Iterator[Samples]:
        with Survey(self.file.path) as survey:
            yield from survey.samples()

    def site(self) -> Site:
        with Survey(self.file.path) as survey:
            return survey.site()
