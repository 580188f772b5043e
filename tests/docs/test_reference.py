"""The reference, the results and the links cannot drift from the code."""

import importlib
import inspect
import re

import click
import pytest

from benchmarks import results
from collector import algorithms
from tests.docs import manual
from tests.docs.manual import MANUAL, PAGES, ROOT, commands, name_of, prose

COMMANDS = ROOT / "docs/reference/commands.md"
READING = "Options for reading files"
INTRODUCTION = """# Commands

<!-- Generated from the commands' help by `REWRITE=1 pytest tests/docs/test_reference.py`. -->

Results go to standard output, and messages to standard error. A mistake gets one line and a status
other than 0. Add `--help` to any command for examples.
"""


def options(command):
    """Each option as its line of the reference, and its long name."""
    context = click.Context(command, show_default=True)
    for option in command.params:
        if isinstance(option, click.Option) and not option.hidden:
            names, text = option.get_help_record(context)
            text = re.sub(r" \[\S*[<>]=?\S*\]$|; \S*[<>]=?[^]]*", "", " ".join(text.split()))
            yield f"- `{names}`: {text}".removesuffix(": "), max(option.opts, key=len)


def reference():
    """An option is described where it first comes, and later commands point there."""
    every = {name: command for name, command in commands() if " " in name}
    build, info = (dict(options(every[f"collector {name}"])) for name in ("build", "info"))
    reading = [line for line in build if line in info]
    sections, described = [INTRODUCTION], {}
    for name, command in every.items():
        pieces = command.collect_usage_pieces(click.Context(command))
        usage = " ".join([name, *(piece for piece in pieces if piece != "[OPTIONS]")])
        usage = f"`{usage}`: " if usage != name else ""
        about = " ".join(inspect.cleandoc(command.help).partition("\b")[0].split())
        own, lines, elsewhere = dict(options(command)), [], {}
        reads = len(own.keys() & reading) > len(reading) / 2
        for line, option in own.items():
            if reads and line in reading:
                continue
            if (home := described.setdefault(line, name)) == name:
                lines.append(line)
            else:
                elsewhere.setdefault(home, []).append(f"`{option}`")
        for home, names in elsewhere.items():
            lines.append(f"- {', '.join(names)}: as in [{home}](#{results.anchor(home)}).")
        lines += [f"- The [{READING.lower()}](#{results.anchor(READING)})."] * reads
        sections.append(f"## {name}\n\n{usage}{about}\n\n" + "\n".join(lines))
    sections.append(f"## {READING}\n\n" + "\n".join(reading))
    return "\n\n".join(section.strip() for section in sections) + "\n"


def test_every_command_and_option_is_in_the_reference():
    if manual.REWRITE:
        COMMANDS.write_text(reference(), "utf-8")
    assert COMMANDS.read_text("utf-8") == reference(), "run this test with REWRITE=1"


@pytest.mark.parametrize("name", [name for name, _ in commands() if name.count(" ") == 1])
def test_every_command_has_an_example_in_its_help_and_in_the_manual(name):
    assert name in dict(commands())[name].help
    assert any(name in page.read_text("utf-8") for page in MANUAL if page != COMMANDS)


@pytest.mark.parametrize("name", algorithms.names())
def test_every_setting_is_in_the_reference(name):
    text = "".join(prose(COMMANDS.with_name(page)) for page in ("algorithms.md", "blend.md"))
    settings = algorithms.find(name).defaults.__struct_fields__
    assert [key for key in (name, *settings) if not re.search(f"`{key}[`=]", text)] == []


def links(page):
    """Yield the file and the anchor of each link within the project."""
    for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    return set(map(results.anchor, re.findall(r"(?m)^#+ (.*)", prose(page))))


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    assert [path for path, _ in links(page) if not path.exists()] == []
    assert [link for link in links(page) if link[1] and link[1] not in anchors(link[0])] == []


def test_the_readme_lists_every_page_and_every_picture_is_shown():
    assert set(MANUAL[1:]) - {path for path, _ in links(MANUAL[0])} == set()
    shown = {path for page in PAGES for path, _ in links(page)}
    assert set(ROOT.glob("docs/images/*")) - shown == set()


def test_the_source_names_only_pages_that_exist():
    files = (
        path for name in ("agent", "collector", "surveydb") for path in (ROOT / name).rglob("*.py")
    )
    named = {
        page for path in files for page in re.findall(r"docs/\S+\.md", path.read_text("utf-8"))
    }
    assert [page for page in named if not (ROOT / page).exists()] == []


def test_the_results_page_has_the_benchmarks_words():
    page = results.PAGE.read_text("utf-8")
    assert page == results.rewritten(page, {}), "run `python -m benchmarks`"


def test_new_figures_replace_only_their_own_section():
    page = results.PAGE.read_text("utf-8")
    new = {"rooms": results.Figures("Measured here.", ["| a \\1 |\n|---|\n| 1 |"])}
    assert results.figures_in(results.rewritten(page, new)) == results.figures_in(page) | new


@pytest.mark.parametrize("name", results.NAMES)
def test_a_benchmark_loads_and_says_how_independent_it_is(name):
    words = importlib.import_module(f"benchmarks.{name}").__doc__
    assert "\n[table]\n" in words
    assert "\nIndependence: " in words
