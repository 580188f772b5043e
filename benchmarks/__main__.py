import os
import subprocess
import sys

import click

from benchmarks.results import NAMES, PAGE, ROOT, Figures, rewritten, stamp, tables_in

ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
RIG = "tests/rig/radio-vm", "--timeout", "900", "--"


def measure(name: str) -> Figures:
    """Run a benchmark in a process of its own, and show its output as it comes."""
    command = [*RIG * name.endswith("_rig"), sys.executable, "-m", f"benchmarks.{name}"]
    measured_on, lines = stamp(), []
    environment = os.environ | ONE_THREAD
    with subprocess.Popen(command, cwd=ROOT, env=environment, stdout=subprocess.PIPE) as process:
        for line in process.stdout:
            click.echo(line, nl=False)
            lines.append(line.decode().rstrip())
    tables = tables_in("\n".join(lines))
    if process.returncode or not tables:
        raise click.ClickException(f"{name} failed, so its section is as it was.")
    return Figures(measured_on, tables)


def save(new: dict[str, Figures]) -> None:
    PAGE.write_text(rewritten(PAGE.read_text("utf-8"), new), "utf-8")


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(NAMES))
def main(names: tuple[str, ...]) -> None:
    """Run these benchmarks, and rewrite their sections of docs/results.md.

    With no name, only copy each benchmark's docstring into the page.
    """
    save({})
    for name in names:
        save({name: measure(name)})


if __name__ == "__main__":
    main()
