"""The shipped unit, with the settings that the Pi's notes give it."""

import re
from pathlib import Path

import pytest

from agent.cli.scan import command

NOTES = Path(__file__).parents[2] / "firmware_notes"


@pytest.mark.parametrize(("more", "prunes"), [({}, True), ({"PRUNE": ""}, False)])
def test_the_unit_prunes_unless_told_to_keep_every_scan(more, prunes):
    unit = (NOTES / "wifiloc-agent.service").read_text()
    given = re.findall("^Environment=(.*)", unit, re.MULTILINE)
    given += re.findall("^OPTIONS=.*", (NOTES / "raspberry-pi.md").read_text(), re.MULTILINE)
    values = dict(line.split("=", 1) for line in given) | more
    line = re.search("^ExecStart=.* scan (.*)", unit, re.MULTILINE)[1]
    words = re.sub(r"\$(\w+)", lambda name: values[name[1]], line).split()
    options = command.make_context("scan", words).params
    assert (options["prune"], options["upload"][:8]) == (prunes, "https://")
