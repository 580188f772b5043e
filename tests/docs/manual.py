"""The manual's pages and code blocks, and the commands that they speak of."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

import click

import agent.cli
import collector.cli

ROOT = Path(__file__).parents[2]
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
PAGES = [*MANUAL, ROOT / "CHANGELOG.md", *sorted(ROOT.glob("firmware_notes/*.md"))]
PROGRAMS = {"agent": agent.cli.main, "collector": collector.cli.main}
REWRITE = bool(os.environ.get("REWRITE"))
"""Write what the commands print into the manual, in place of comparing the two."""

FENCE = re.compile(r"(?ms)^ *```(?P<info>[^\n]*)\n(?P<text>.*?)^ *```$")


@dataclass
class Block:
    language: str
    marks: dict[str, str]
    """The words after the language: `output`, `needs=card`, `file=desks.csv`."""
    text: str
    span: tuple[int, int]


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks(text):
    for fence in FENCE.finditer(text):
        language, *marks = fence["info"].split() or [""]
        marks = dict(mark.partition("=")[::2] for mark in marks)
        yield Block(language, marks, fence["text"], fence.span("text"))


def prose(page):
    return FENCE.sub("", page.read_text("utf-8"))


def pipelines(script):
    """Each command line of a shell script, as a list of the commands that pipes join."""
    lines = re.sub(r"(?m)(^|\s)#.*", "", script).replace("\\\n", " ").splitlines()
    return [line.strip().split(" | ") for line in lines if line.strip()]


def subcommands(command):
    if not isinstance(command, click.Group):
        return {}
    context = click.Context(command)
    return {name: command.get_command(context, name) for name in command.list_commands(context)}


def commands(tree=PROGRAMS, prefix=""):
    """Every command and subcommand, with its full name."""
    for name, command in tree.items():
        yield prefix + name, command
        yield from commands(subcommands(command), f"{prefix}{name} ")
