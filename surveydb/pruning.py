"""Remove unlabelled scans, which are a history of where someone has been."""

from surveydb.survey import Survey

STEP_SCANS = 2000
"""Scans looked at in one transaction, so that uploads are never held up for long."""


def prune_step(
    survey: Survey, after: int, before: float | None, device: str | None
) -> tuple[int, int | None]:
    """Among the scans that follow key `after`, remove the unlabelled ones of `device` taken
    `before` a Unix time (None: any). Return how many, and the key to go on from if there is one."""
    file = survey.file
    doomed = """SELECT id FROM scans NOT INDEXED WHERE id > ?1 AND id <= ?2 AND visit IS NULL
        AND (?3 IS NULL OR coalesce(seen, time) < ?3) AND (?4 IS NULL OR device = ?4)"""
    file.rows("PRAGMA secure_delete = ON")
    with file.transaction():
        sql = "SELECT max(id) FROM (SELECT id FROM scans WHERE id > ? ORDER BY id LIMIT ?)"
        last = file.value(sql, after, STEP_SCANS)
        span = after, last, before, device
        file.rows(f"DELETE FROM readings WHERE scan IN ({doomed})", *span)
        return len(file.rows(f"DELETE FROM scans WHERE id IN ({doomed}) RETURNING 1", *span)), last


def prune(survey: Survey, before: float | None = None, device: str | None = None) -> int:
    """Take every :func:`prune_step`, and return how many scans went."""
    total = 0
    after: int | None = 0
    while after is not None:
        removed, after = prune_step(survey, after, before, device)
        total += removed
    return total
