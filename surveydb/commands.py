"""What the two commands share: subcommands loaded on demand, and one-line errors."""

import importlib
import os
import sys
from keyword import iskeyword
from typing import Any, cast

import click

from surveydb.errors import UserError
from surveydb.text import printable

_EXTRAS = {"pyarrow": ".[parquet]", "paho": ".[mqtt]", "distributed": ".[cluster]"}


class Commands(click.Group):
    """Each subcommand is the ``command`` of a module in `package`, which is loaded only to run it.

    `summaries` has a line for each, for the help. A module whose name would be a keyword ends in
    an underscore (``import_``).
    """

    def __init__(self, *args: Any, package: str, summaries: dict[str, str], **options: Any) -> None:
        options["context_settings"] = {"help_option_names": ["-h", "--help"], "show_default": True}
        super().__init__(*args, **options)
        self._package, self._summaries = package, summaries

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._summaries)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._summaries:
            return None
        module = f"{self._package}.{cmd_name}{'_' * iskeyword(cmd_name)}"
        return cast(click.Command, importlib.import_module(module).command)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        _refuse_repeats(self, args)
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(self._summaries.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            result = super().invoke(ctx)
            sys.stdout.flush()  # A full disk shows only now.
            return result
        except click.exceptions.NoArgsIsHelpError:
            raise
        except click.UsageError as error:
            where = (error.ctx or ctx).command_path
            message = f"{' '.join(error.format_message().split())} See `{where} --help`."
            raise click.UsageError(printable(message)) from None
        except UserError as error:
            raise click.ClickException(printable(error)) from None
        except ModuleNotFoundError as error:
            library = str(error.name).partition(".")[0]
            command = f'{sys.executable} -m pip install "{_EXTRAS.get(library, ".")}"'
            message = f"this needs {library}. In wifiloc's folder, run: {command}"
            raise click.ClickException(message) from None
        except BrokenPipeError:
            raise  # The reader has had enough; click ends quietly.
        except OSError as error:
            _discard_unwritable_output()
            where = f"{os.fsdecode(error.filename)}: " if error.filename else ""
            raise click.ClickException(printable(f"{where}{error.strerror or error}.")) from None


def _refuse_repeats(command: click.Command, args: list[str]) -> None:
    """Of two values for one option, click would keep the last and say nothing."""
    context = click.Context(command, resilient_parsing=True)
    _, rest, given = command.make_parser(context).parse_args(args.copy())
    for each in given:
        single = isinstance(each, click.Option) and not (each.multiple or each.is_flag)
        if single and given.count(each) > 1:
            raise UserError(f"{max(each.opts, key=len)} is given twice, but takes one value.")
    if isinstance(command, click.Group) and rest and (sub := command.get_command(context, rest[0])):
        _refuse_repeats(sub, rest[1:])


def _discard_unwritable_output() -> None:
    """Keep Python from reporting the same failure again as it exits."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
