"""A walk: scans run on while the surveyor marks waypoints. The survey places them in between."""

import sys
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue
from typing import Self

from agent.clock import now
from agent.guided.points import read_point_list
from agent.radios.base import Notify, SleepWatch
from agent.recording import Recording
from surveydb.errors import UserError
from surveydb.records import Point, Scan, Waypoint
from surveydb.text import counted

END, SET_OFF = "q", "s"


@dataclass
class Route:
    """The waypoints planned ahead, which may be none, and the storey of those typed on the way."""

    points: list[Point]
    floor: int | None = None
    building: str | None = None

    @classmethod
    def read(cls, text: str, floor: int | None, building: str | None) -> Self:
        """Read a file of points, or points apart by spaces."""
        if Path(text).suffix.lower() in (".csv", ".tsv", ".txt") or _is_file(text):
            points = read_point_list(Path(text), floor, building)
        else:
            points = [Point.parse(word, floor, building) for word in text.split()]
        if len(points) == 1:
            raise UserError(f'{text} is no file and no path. A path has two points: "0,0 10,0".')
        return cls(points, floor, building)


def _is_file(text: str) -> bool:
    return len(text) < 200 and Path(text).is_file()


def _typed_lines() -> Iterable[str]:
    # Unbuffered, as a thread that waits on a buffered stream would hold its lock at exit.
    with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as keyboard:
        for line in keyboard:
            yield line.decode(errors="replace")


class Walk:
    """Adds waypoints to a recording that runs inside this context.

    A thread takes the time of each line as it is entered; the recording's thread stores it.
    """

    def __init__(
        self,
        recording: Recording,
        route: Route,
        say: Notify,
        lines: Iterable[str] | None = None,
        clock: Callable[[], float] = now,
    ) -> None:
        assert recording.survey is not None and recording.visit
        self._recording, self._route, self._say = recording, route, say
        self._places, self._visit = recording.survey.places, recording.visit
        self._ahead = [self._locate(point) for point in route.points]
        if not route.points:  # Find a missing floor out now, not at the first waypoint.
            self._locate(Point(None, 0, 0, route.floor, route.building))
        self._marked: list[Point] = []
        self._watch = SleepWatch()
        self._entered: SimpleQueue[tuple[float, str]] = SimpleQueue()
        self._keyboard = threading.Thread(
            target=self._listen, args=(lines or _typed_lines(), clock), daemon=True
        )
        recording.listeners.append(self._on_scan)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._store()
        if len(self._marked) < 2:
            self._places.drop_visit(self._visit)
            self._say("Warning: a walk needs two waypoints, so these scans have no positions.")
        else:
            self._say(f"The walk has {counted(len(self._marked), 'waypoint')}.")

    def _listen(self, lines: Iterable[str], clock: Callable[[], float]) -> None:
        try:
            for line in lines:
                self._entered.put((clock(), line.strip()))
        finally:
            self._entered.put((clock(), END))

    def _on_scan(self, _: Scan) -> None:
        if self._keyboard.ident is None:  # The first sweep is over, so the walk may begin.
            self._say(
                f"Walk steadily and in straight lines. After a pause, enter {SET_OFF} as you set"
                f" off; enter {END} to end."
            )
            self._prompt()
            self._keyboard.start()
        self._store()

    def _store(self) -> None:
        if self._watch.slept and not self._recording.stop_wanted:
            self._say("The machine was suspended, so the walk ends at its last waypoint.")
            self._recording.stop_wanted = True
        while not (self._entered.empty() or self._recording.stop_wanted):
            moment, line = self._entered.get()
            if line.lower() == END:
                self._recording.stop_wanted = True
                return
            try:
                self._mark(moment, line)
            except UserError as error:
                self._say(f"Not marked: {error}")
            if self._route.points and not self._ahead:
                self._recording.stop_wanted = True
            else:
                self._prompt()

    def _mark(self, moment: float, line: str) -> None:
        if line.lower() == SET_OFF and self._marked:
            point = self._marked[-1]
        elif line:
            point = self._locate(Point.parse(line, self._route.floor, self._route.building))
        elif self._ahead:
            point = self._ahead.pop(0)
        else:
            raise UserError("type where you are, such as 12.5,3.")
        assert point.x is not None and point.y is not None
        waypoint = Waypoint(moment, point.x, point.y, point.floor, point.building)
        self._places.add_waypoints(self._visit, self._recording.radio.device, [waypoint])
        self._marked.append(point)
        self._say(f"Marked {point}.")

    def _locate(self, wanted: Point) -> Point:
        point = self._places.resolve(wanted)
        if point.x is None:
            raise UserError(f"the survey does not know where {point} is. Give it as x,y.")
        return point

    def _prompt(self) -> None:
        if self._ahead:
            self._say(f"Go to {self._ahead[0]} and press Enter there.")
        else:
            self._say("Type the next waypoint as x,y and press Enter as you reach it.")
