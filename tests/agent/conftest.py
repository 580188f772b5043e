import pytest
from click.testing import CliRunner

from agent.cli import main
from tests.agent.simulated import SimulatedRadio, steady


@pytest.fixture
def agent(tmp_path, monkeypatch):
    """Run the command in an empty folder. A `status` of None stands for any failure."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, input=None, status=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), input, catch_exceptions=False)
        assert result.exit_code == status or (status is None and result.exit_code), result.output
        return result

    return run


@pytest.fixture
def radio(monkeypatch):
    """The simulated radio that the commands get."""
    simulated = SimulatedRadio(steady([2412, 2437, 5180], per_channel=2))
    monkeypatch.setattr("agent.radios.open_radio", lambda **options: simulated)
    return simulated
