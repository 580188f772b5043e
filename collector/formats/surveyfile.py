"""A survey file of ours."""

from collections.abc import Iterator

from collector.files import SQLITE_MAGIC
from collector.formats.base import Reader
from collector.formats.files import InputFile
from collector.scans.table import Scans
from surveydb.errors import UserError
from surveydb.site import Site


class SurveyFile(Reader):
    name = "survey file"

    @classmethod
    def recognises(cls, file: InputFile) -> bool:
        if file.magic.startswith(SQLITE_MAGIC) and file.packed:
            raise UserError("a survey file cannot be read while it is gzipped. Unpack it first.")
        return file.magic.startswith(SQLITE_MAGIC)

    def scans(self) -> Iterator[Scans]:
        from surveydb.survey import Survey

        with Survey(self.file.path) as survey:
            yield from map(Scans.of, survey.batches())

    def site(self) -> Site:
        from surveydb.survey import Survey

        with Survey(self.file.path) as survey:
            return survey.site()
