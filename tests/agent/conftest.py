from functools import partial

import pytest

from agent.cli import main
from tests.agent.simulated import SimulatedRadio, steady
from tests.running import invoke


@pytest.fixture
def agent(tmp_path, monkeypatch):
    """Run the command in an empty folder. A `status` of None stands for any failure."""
    monkeypatch.chdir(tmp_path)
    return partial(invoke, main)


@pytest.fixture
def radio(monkeypatch):
    """The simulated radio that the commands get."""
    simulated = SimulatedRadio(steady([2412, 2437, 5180], per_channel=2))
    monkeypatch.setattr("agent.radios.open_radio", lambda **options: simulated)
    return simulated
