"""The guided survey: which point comes next, and what each key does."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from agent.radios.base import Notify, RadioError
from agent.recording import Recording
from surveydb.records import Point
from surveydb.survey import Survey
from surveydb.text import counted

RECORD, SKIP, REDO, UNDO, QUIT = "", "s", "r", "u", "q"


class Guide:
    """Progress is read from the survey itself, so a restart resumes wherever it stopped."""

    def __init__(self, survey: Survey, points: Sequence[Point], samples: int, say: Notify) -> None:
        self._survey, self._say = survey, say
        self.points = list(dict.fromkeys(map(survey.places.resolve, points)))
        stored = {entry.key: entry for entry in survey.places.points() if entry.scans >= samples}
        listed = set(self.points)
        last_visits = {
            stored[visit.point_key].point: visit.id
            for visit in survey.places.visits()
            if visit.point_key in stored and stored[visit.point_key].point in listed
        }
        self._ahead = [point for point in self.points if point not in last_visits]
        self._behind: list[tuple[Point, str | None]] = list(last_visits.items())
        """Each point with its visit, or with None if it was skipped."""

    @property
    def recorded(self) -> int:
        return sum(visit is not None for _, visit in self._behind)

    def run(self, read_key: Callable[[], str], record: Callable[[Point], Recording]) -> None:
        """Lead through the points until they are done or the user quits."""
        self._say("Enter records, s skips, r redoes the last point, u undoes it, q quits.")
        try:
            while True:
                if self._ahead:
                    self._say(self._directions())
                else:
                    self._say("That was the last point. Press Enter to finish.")
                key = read_key()
                if key == QUIT or (key in (RECORD, SKIP) and not self._ahead):
                    return
                try:
                    self._act(key, record)
                except RadioError as error:
                    self._say(f"The point is not done: {error}")
        except KeyboardInterrupt:
            pass
        finally:
            left = len(self.points) - self.recorded
            rest = f" Run the same command again for the other {left:,}." if left else ""
            self._say(f"{self.recorded:,} of {counted(len(self.points), 'point')} done.{rest}")

    def _directions(self) -> str:
        point, number = self._ahead[0], len(self._behind) + 1
        place = (
            f" ({replace(point, name=None).label})" if point.name and point.x is not None else ""
        )
        return f"[{number}/{len(self.points)}] Go to {point}{place} and press Enter."

    def _act(self, key: str, record: Callable[[Point], Recording]) -> None:
        if key in (RECORD, SKIP):
            visit = self._visit(self._ahead[0], record) if key == RECORD else None
            self._behind.append((self._ahead.pop(0), visit))
        elif key not in (REDO, UNDO):
            self._say("Press Enter, s, r, u or q.")
        elif not self._behind:
            self._say("No point has been done yet.")
        else:
            point, old = self._behind[-1]
            if key == REDO:  # The old visit stays until the new one is whole.
                self._behind[-1] = point, self._visit(point, record)
            else:
                self._ahead.insert(0, self._behind.pop()[0])
                self._say(f"Undid {point}.")
            if old:
                self._survey.places.drop_visit(old)

    def _visit(self, point: Point, record: Callable[[Point], Recording]) -> str | None:
        recording = record(point)
        if recording.interrupted:
            raise KeyboardInterrupt
        if recording.warning():
            self._say("Press r to record it again.")
        return recording.visit
