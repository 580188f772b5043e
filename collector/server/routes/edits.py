"""Make edits through the journal, and undo and redo them."""

from collections.abc import Callable

import msgspec

from collector.server.endpoints import Call, Endpoint
from collector.server.replies import Refusal
from surveydb.editing.journal import Journal, Sender
from surveydb.records import Text
from surveydb.survey import Survey


def sender(call: Call) -> Sender:
    """From the headers `Wifiloc-Edit`, `Wifiloc-Author` and `Wifiloc-Frame`, all optional."""
    stated = {key: call.request.headers.get(f"wifiloc-{key}") for key in Sender.__struct_fields__}
    try:
        return msgspec.convert({k: v for k, v in stated.items() if v}, Sender, strict=False)
    except msgspec.ValidationError as error:
        raise Refusal(400, f"a Wifiloc header is wrong: {error}.") from None


async def edit(call: Call, job: Callable[[Journal], None]) -> None:
    """Run a job that makes the request's edit, unless the journal has that edit already."""
    stated = sender(call)

    def once(survey: Survey) -> None:
        if not (journal := Journal(survey, stated)).has(stated.edit):
            job(journal)

    await call.service.edit(once)


async def _set_undone(call: Call, id: str, undone: bool) -> None:
    def job(survey: Survey) -> bool:
        if not (journal := Journal(survey, Sender())).has(id):
            raise Refusal(404, "the survey has no such edit. Reload the page.")
        return journal.set_undone(id, undone)

    if not await call.service.edit(job):
        verb = "undone" if undone else "redone"
        raise Refusal(409, f"that cannot be {verb}, as the survey has changed since. It stays.")


async def undo(call: Call, id: Text) -> None:
    """Put back what one edit changed, and nothing else. `/api/site` lists the edits."""
    await _set_undone(call, id, True)


async def redo(call: Call, id: Text) -> None:
    """Make an edit again that was undone."""
    await _set_undone(call, id, False)


endpoints = [
    Endpoint("POST", "/api/edits/{id}/undo", undo),
    Endpoint("POST", "/api/edits/{id}/redo", redo),
]
