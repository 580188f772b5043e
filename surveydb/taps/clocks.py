"""Turn the clocks of devices and pages into the server's."""

from surveydb.connection import IN_LIST, Connection, as_json

DRIFT = 2e-4
"""Seconds a second by which two quartz clocks may part."""
JUMP_S = 45.0
"""No request is this long on its way, so one of the clocks was set."""
_WORTH_STORING_S = 0.1

ClockName = tuple[str, str]
"""The name of the token that reports a clock, and the id of the boot or the tap that has it."""


class ClockTable:
    """A request's delay can only make its sender's clock seem further behind, so the least
    difference counts. It is stored, since a boot's scans may arrive after that boot has ended."""

    def __init__(self, file: Connection) -> None:
        self._file = file

    def behind(self, names: list[ClockName]) -> dict[ClockName, tuple[float, float]]:
        """For each clock that is known: the seconds to add to it, and when that was measured."""
        boots = as_json({boot for _, boot in names})
        rows = self._file.rows(f"SELECT * FROM clocks WHERE boot {IN_LIST}", boots)
        return {(owner, boot): (behind, at) for owner, boot, behind, at in rows}

    def compare(self, readings: list[tuple[ClockName, float, float]]) -> dict[ClockName, float]:
        """Learn from (name, its time, the server's time); return the seconds to add to each."""
        known = self.behind([name for name, _, _ in readings])
        for name, theirs, ours in readings:
            behind = ours - theirs
            if name in known:
                before, measured = known[name]
                if behind - before < JUMP_S:
                    behind = min(behind, before + DRIFT * abs(ours - measured))
                if abs(behind - before) < _WORTH_STORING_S:
                    continue
            known[name] = behind, ours
            self._file.rows("REPLACE INTO clocks VALUES (?, ?, ?, ?)", *name, behind, ours)
        return {name: behind for name, (behind, _) in known.items()}
