"""The `hearbuild` program."""

import importlib
import pkgutil
import sys
from typing import Annotated

import typer

from hearbuild import __version__
from hearbuild.cli import commands
from hearbuild.errors import HearbuildError
from hearbuild.parallel import skip_collecting_at_exit

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

for module in pkgutil.iter_modules(commands.__path__):
    command = importlib.import_module(f"{commands.__name__}.{module.name}").command
    if isinstance(command, typer.Typer):
        app.add_typer(command, name=module.name)
    else:
        app.command(module.name)(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"hearbuild {__version__}")
        raise typer.Exit


@app.callback()
def _top_level(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Build spoken question-answering datasets in which the answer depends on who spoke."""


def main() -> None:
    skip_collecting_at_exit()
    try:
        app(prog_name="hearbuild")
    except HearbuildError as error:
        _fail(str(error), error.exit_status)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        _fail(f"{where}{error.strerror or error}.", 1)


def _fail(message: str, status: int) -> None:
    print(f"Error: {' '.join(message.splitlines())}", file=sys.stderr)
    sys.exit(status)
