"""What the two commands share: subcommands loaded on demand, and one-line errors."""

import importlib
import os
import sys
from pathlib import Path
from typing import Any

import click

from surveydb.errors import UserError
from surveydb.text import printable


class Commands(click.Group):
    """The subcommands are the modules of a package, each with a ``command`` in it.

    Modules that begin with an underscore are helpers. A trailing one is dropped (``import_``).
    """

    def __init__(self, *args: Any, package: str, **options: Any) -> None:
        options["context_settings"] = {"help_option_names": ["-h", "--help"], "show_default": True}
        super().__init__(*args, **options)
        self._package = package

    def _modules(self) -> dict[str, str]:
        folder = Path(sys.modules[self._package].__path__[0])
        return {path.stem.rstrip("_"): path.stem for path in folder.glob("[a-z]*.py")}

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(self._modules())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        module = self._modules().get(cmd_name)
        return importlib.import_module(f"{self._package}.{module}").command if module else None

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
        except ModuleNotFoundError as error:  # As in an install of the agent alone.
            message = f"this needs {error.name}. Install wifiloc with its dependencies."
            raise click.ClickException(message) from None
        except BrokenPipeError:
            raise  # The reader has had enough; click ends quietly.
        except OSError as error:
            _discard_unwritable_output()
            where = f"{os.fsdecode(error.filename)}: " if error.filename else ""
            raise click.ClickException(printable(f"{where}{error.strerror or error}.")) from None


def _discard_unwritable_output() -> None:
    """Keep Python from reporting the same failure again as it exits."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
