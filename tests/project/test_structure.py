"""The agent stays apart from the collector and its libraries."""

import ast
from pathlib import Path

ROOT = Path(__file__).parents[2]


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
