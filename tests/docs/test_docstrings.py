"""The `>>>` examples in the source run, each docstring in a fresh copy of the example folder."""

import doctest
import importlib
from pathlib import Path

import pytest

from collector import RadioMap
from collector.formats import open_source

ROOT = Path(__file__).parents[2]
MODULES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for package in ("agent", "collector", "surveydb")
    for path in sorted((ROOT / package).rglob("*.py"))
    if b">>>" in path.read_bytes()
]
GIVEN = {"RadioMap": RadioMap, "open_source": open_source}
DOCSTRINGS = [
    docstring
    for name in MODULES
    for docstring in doctest.DocTestFinder().find(importlib.import_module(name), extraglobs=GIVEN)
    if docstring.examples
]


class Checker(doctest.OutputChecker):
    """An example that shows no output need only run."""

    def check_output(self, want, got, optionflags):
        return not want or super().check_output(want, got, optionflags)


@pytest.mark.parametrize("docstring", DOCSTRINGS, ids=lambda docstring: docstring.name)
def test_example(docstring, folder):
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    report = []
    runner = doctest.DocTestRunner(Checker(), verbose=False, optionflags=flags)
    assert not runner.run(docstring, out=report.append).failed, "".join(report)
