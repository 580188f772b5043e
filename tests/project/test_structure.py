"""The layout and the manual cannot drift from the code."""

import ast
import re
from pathlib import Path

import click
import pytest

import agent.cli
import collector.cli

ROOT = Path(__file__).parents[2]
GROUPS = {"agent": agent.cli.main, "collector": collector.cli.main}
COMMANDS = [
    (program, name)
    for program, group in GROUPS.items()
    for name in group.list_commands(click.Context(group))
]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("firmware_notes/*.md")]


def imports(package):
    found = set()
    for path in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                found |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                found.add((node.module or "").partition(".")[0])
    return found


def test_the_agent_and_the_collector_meet_only_in_surveydb():
    heavy = {"collector", "numpy", "scipy", "numba", "matplotlib", "starlette", "pyarrow"}
    assert imports("agent") & heavy == set()
    assert imports("surveydb") & {"agent", *heavy} == set()
    assert imports("collector") & {"agent", "pandas", "scapy"} == set()
    assert "surveydb" in imports("agent") & imports("collector")


@pytest.mark.parametrize(("program", "name"), COMMANDS)
def test_every_command_has_an_example_and_is_in_the_manual(program, name):
    group = GROUPS[program]
    assert f"{program} {name}" in group.get_command(click.Context(group), name).help
    assert any(f"{program} {name}" in page.read_text("utf-8") for page in ROOT.glob("docs/*.md"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
