"""What firmware_notes promises about installing the agent."""

import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.agent.frames import beacon, pcap

ROOT = Path(__file__).parents[2]
REQUIREMENTS = (ROOT / "firmware_notes/agent-requirements.txt").read_text().splitlines()[1:]
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these notes are about Linux")


def link_with_dependencies(line, folder):
    requirement = Requirement(line)
    if requirement.marker and not requirement.marker.evaluate({"extra": ""}):
        return
    installed = distribution(requirement.name)
    for name in {path.parts[0] for path in installed.files} - {"..", "__pycache__"}:
        if not (folder / name).exists():
            (folder / name).symlink_to(installed.locate_file(name))
    for dependency in installed.requires or ():
        link_with_dependencies(dependency, folder)


def test_the_agent_runs_on_its_own_libraries_alone(tmp_path):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert set(REQUIREMENTS) <= set(project["dependencies"])
    for line in REQUIREMENTS:
        link_with_dependencies(line, tmp_path)
    for package in ("agent", "surveydb"):
        (tmp_path / package).symlink_to(ROOT / package)
    (tmp_path / "points.csv").write_text("x,y\n1,2\n")
    program = """
import importlib, importlib.util, pathlib, pkgutil, agent, scapy.arch.linux
assert not importlib.util.find_spec("numpy")
for module in pkgutil.walk_packages(agent.__path__, "agent."):
    if module.name != "agent.__main__":
        importlib.import_module(module.name)
assert agent.guided.points.read_point_list(pathlib.Path("points.csv"), None, None)
agent.cli.main(["scan", "--from", "-", "--point", "hall"])
"""
    command = [sys.executable, "-S", "-E", "-c", program]
    result = subprocess.run(command, input=pcap([(1, beacon())]), cwd=tmp_path, capture_output=True)
    assert b"Saved 1 scan" in result.stderr


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_the_systemd_unit_verifies():
    unit = ROOT / "firmware_notes/wifiloc-agent.service"
    result = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert unit.name not in result.stderr
