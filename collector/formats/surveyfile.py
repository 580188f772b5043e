"""A survey file of ours."""

from collections.abc import Iterator

from collector.files import SQLITE_MAGIC
from collector.formats.base import NotASurveyError, Reader
from collector.formats.files import InputFile
from collector.formats.options import Options
from collector.scans.table import Scans
from surveydb.errors import UserError
from surveydb.site import Site


class SurveyFile(Reader):
    name = "survey file"

    @classmethod
    def recognises(cls, file: InputFile) -> bool:
        return file.magic.startswith(SQLITE_MAGIC)

    def __init__(self, file: InputFile, options: Options) -> None:
        from surveydb.connection import APPLICATION_ID

        super().__init__(file, options)
        if len(mark := file.magic[68:72]) == 4 and int.from_bytes(mark) != APPLICATION_ID:
            raise NotASurveyError("it is not a wifiloc survey file. Export its table as CSV.")
        if file.packed:
            raise UserError("a survey file cannot be read while it is gzipped. Unpack it first.")

    def scans(self) -> Iterator[Scans]:
        from surveydb.survey import Survey

        with Survey(self.file.path) as survey:
            yield from map(Scans.of, survey.batches())

    def site(self) -> Site:
        from surveydb.survey import Survey

        with Survey(self.file.path) as survey:
            return survey.site()
