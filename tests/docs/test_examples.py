"""The manual's commands and Python run, page by page. docs/development.md has the rules."""

import ast
import io
import os
import re
import shlex
import subprocess
import textwrap
from contextlib import redirect_stdout
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from tests.docs import manual
from tests.docs.manual import MANUAL, PAGES, PROGRAMS, blocks, name_of, pipelines, subcommands

RELEASED = sorted(Path(__file__).parent.glob("release-*.md"))
NEEDS = {"card", "network", "server", "install", "file"}
NUMBER = r"-?\d(?:[\d,.]*\d)?"


def run_command(text, given):
    """Return what goes down a pipe, and what only a terminal would show. Ours run in-process."""
    program, *words = shlex.split(text)
    if program == "cd":
        os.chdir(*words)
        return b"", b""
    if program not in PROGRAMS:
        done = subprocess.run(text, shell=True, input=given, capture_output=True, check=True)
        return done.stdout, done.stdout + done.stderr
    files = {}
    while words[-2:-1] in (["<"], [">"]):
        *words, arrow, files[arrow] = words
    given = Path(files["<"]).read_bytes() if "<" in files else given
    result = CliRunner().invoke(
        PROGRAMS[program], words, given, catch_exceptions=False, prog_name=program
    )
    assert result.exit_code == 0, f"{text}\n{result.output}"
    if ">" in files:
        Path(files[">"]).write_bytes(result.stdout_bytes)
        return b"", result.stderr_bytes
    return result.stdout_bytes, result.output_bytes


def run_shell(script):
    """Return what the last command of each line shows."""
    screen = b""
    for pipeline in pipelines(script):
        piped = b""
        for command in pipeline:
            piped, shown = run_command(command, piped)
        screen += shown
    return screen.decode()


def run_python(code, names):
    with redirect_stdout(io.StringIO()) as screen:
        exec(code, names)
    return screen.getvalue()


def run_imports(code):
    """Of code that cannot run here."""
    for node in ast.parse(code).body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            exec(ast.unparse(node), {})


def agrees(expected, printed):
    """The words must agree. Numbers and spacing may differ, and `...` stands for anything."""
    expected, printed = (
        " ".join(re.sub(NUMBER, "0", text).split()) for text in (expected, printed)
    )
    parts = (re.escape(part.strip()) for part in expected.split("..."))
    return bool(re.fullmatch(".*".join(parts), printed))


def test_agreement_ignores_only_numbers_spacing_and_gaps():
    assert agrees("Saved 3 scans.\n...\nx  1.5\n", "Saved 1,200 scans.\na\nb\nx -20.25")
    assert not agrees("Saved 3 scans.", "Saved 3 points.")
    assert not agrees("Saved 3 scans.", "Saved 3 scans. And more.")


@pytest.mark.parametrize("page", MANUAL + RELEASED, ids=name_of)
def test_examples_run(page, folder):
    text, names, printed, outputs = page.read_text("utf-8"), {"__name__": "example"}, None, []
    for block in blocks(text):
        code = textwrap.dedent(block.text)
        if "file" in block.marks:
            Path(block.marks["file"]).write_text(code, "utf-8")
        elif "needs" in block.marks:
            assert block.marks["needs"] in NEEDS
            printed = None
            if block.language == "python":
                run_imports(code)
        elif block.language == "sh":
            printed = run_shell(code)
        elif block.language == "python":
            printed = run_python(code, names)
        elif "output" in block.marks:
            assert printed is not None, f"no example has run that could print:\n{code}"
            if manual.REWRITE and "..." not in code:
                outputs.append((block.span, re.sub(r"(?m)[ \r]+$", "", printed)))
            else:
                assert agrees(code, printed), f"The manual has:\n{code}\nIt printed:\n{printed}"
    for (start, end), printed in reversed(outputs):
        text = text[:start] + printed + text[end:]
        page.write_text(text, "utf-8")


def commands_in(text):
    """Yield each of our commands that this text calls, and the words after its name."""
    for call in re.finditer(r"(?:^|[ /(])(agent|collector)(?:\)\")? ([a-z-][^|<>&)]*)", text):
        command, words = PROGRAMS[call[1]], shlex.split(call[2])
        while words and words[0][0].islower() and (below := subcommands(command)):
            assert words[0] in below, f"there is no such command: {text}"
            command = below[words.pop(0)]
        yield command, words


@pytest.mark.parametrize("page", [p for p in PAGES if p.name != "CHANGELOG.md"], ids=name_of)
def test_commands_that_do_not_run_have_real_options(page):
    scripts = [block.text for block in blocks(page.read_text("utf-8")) if block.language == "sh"]
    for text in (each for pipeline in pipelines("\n".join(scripts)) for each in pipeline):
        for command, words in commands_in(text):
            _, extra, _ = command.make_parser(click.Context(command)).parse_args(words)
            assert not extra, text
    prose = manual.prose(page)
    for text in re.findall(r"`((?:agent|collector)\s[^`]*)`", prose):
        for command, words in commands_in(" ".join(text.split())):
            known = {name for option in command.params for name in option.opts} | {"--help"}
            assert {word.partition("=")[0] for word in words if word[:2] == "--"} <= known, text
    assert not re.search(r"(?m)^ {4}(sudo |agent |collector )", prose), "write it in a sh block"
