"""Guided surveys and walks, on a simulated card."""

from pathlib import Path
from queue import Queue

import pytest

from agent.guided.points import grid
from agent.guided.walk import Route, Walk
from agent.radios.base import RadioError
from agent.recording import Recording
from surveydb.survey import Survey
from tests.agent.simulated import steady


def survey_grid(agent, *keys):
    typed = "".join(f"{key}\n" for key in keys)
    return agent("survey", "--grid", "4x0", "--samples", 2, input=typed).stderr


def scans_by_point():
    with Survey("survey.db") as survey:
        return {entry.point.label: entry.scans for entry in survey.places.points() if entry.scans}


def test_a_grid_runs_back_and_forth():
    labels = [point.label for point in grid("0.3 X 0.1", 0.1, None, None)]
    assert labels == ["0,0", "0.1,0", "0.2,0", "0.3,0", "0.3,0.1", "0.2,0.1", "0.1,0.1", "0,0.1"]


def test_skip_and_resume(agent, radio):
    assert "2 of 3 points done" in survey_grid(agent, "", "s", "")
    assert scans_by_point() == {"0,0": 2, "4,0": 2}
    shown = survey_grid(agent, "", "")
    assert "[3/3] Go to 2,0" in shown
    assert "3 of 3 points done" in shown
    assert scans_by_point() == {"0,0": 2, "2,0": 2, "4,0": 2}


def test_redo_replaces_a_visit_and_undo_steps_back_even_after_a_restart(agent, radio):
    assert "No point has been done" in survey_grid(agent, "u", "", "r", "", "?", "q")
    assert scans_by_point() == {"0,0": 2, "2,0": 2}
    assert "[2/3] Go to 2,0" in survey_grid(agent, "u")
    assert scans_by_point() == {"0,0": 2}
    with Survey("survey.db") as survey:
        assert len(survey) == 6  # Nothing is ever deleted.


def test_a_point_that_heard_too_little_is_flagged_at_once(agent, radio):
    radio.card.air = steady([2412])
    shown = survey_grid(agent, "")
    assert shown.index("Only 1 access point heard at 0,0") < shown.index("Go to 2,0")
    assert "Press r" in shown


@pytest.mark.parametrize("fault", [RadioError("sim0 is gone."), KeyboardInterrupt()])
def test_a_point_that_was_cut_short_comes_up_again(agent, radio, fault):
    def fail():
        raise fault

    radio.card.before = fail
    assert "0 of 3 points done" in survey_grid(agent, "")
    radio.card.before = lambda: None
    assert "[1/3] Go to 0,0" in survey_grid(agent)


def test_a_list_of_points_must_agree_with_the_survey(agent, radio):
    Path("points.csv").write_text("Point;X;Y\nhall;0;0\nlab;2,5;1\nstore;5;1\n")
    command = "survey", "points.csv", "--floor", 3, "--samples", 2
    agent(*command, input="\n\n")
    assert "[3/3] Go to store, floor 3 (5,1)" in agent(*command, input="").stderr
    agent("points", "move", "hall", "1,1")
    assert "hall, floor 3 with other coordinates" in agent(*command, status=1).stderr


def walk(radio, path, route, typed):
    """Walk, entering `typed[n]` just after the nth scan. Returns each scan's x."""
    keyboard, messages = Queue(), []

    def lines():
        while True:
            yield keyboard.get()
            keyboard.task_done()

    def press(_):
        if recording.scans in typed:
            keyboard.put(typed[recording.scans])
            keyboard.join()

    list(radio.scans(duration=5))
    radio.card.channels = {2412, 2437, 5180}  # So that each scan takes the same time.
    with Survey(path / "walk.db", "create") as survey:
        recording = Recording(radio, survey, walk=True)
        with Walk(
            recording, Route.read(route, None, None), messages.append, lines(), radio.clock.now
        ):
            recording.listeners.append(press)
            recording.run(duration=20)
        return [scan.point and round(scan.point.x, 1) for scan in survey.scans()], messages


def test_scans_lie_between_the_waypoints_of_a_path(radio, tmp_path):
    xs, _ = walk(radio, tmp_path, "0,0 8,0 0,0", {2: "", 6: "", 8: "s", 10: ""})
    assert [x for x in xs if x is not None][-8:-1] == [2, 4, 6, 8, 8, 8, 4]
    assert (xs[0], xs[-1], len(xs)) == (None, None, 11)


def test_waypoints_can_be_typed_on_the_way(radio, tmp_path):
    xs, messages = walk(radio, tmp_path, "", {1: "1,0", 2: "nowhere", 5: "5,0", 6: "q"})
    assert xs[1:4] == [2, 3, 4]
    assert any("does not know where nowhere is" in message for message in messages)


def test_a_walk_without_two_waypoints_labels_nothing(radio, tmp_path):
    xs, messages = walk(radio, tmp_path, "0,0 8,0", {2: ""})
    assert set(xs) == {None}
    assert "needs two waypoints" in messages[-1]
