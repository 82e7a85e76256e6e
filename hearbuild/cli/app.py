"""The `hearbuild` program."""

import sys
from typing import Annotated

import typer

from hearbuild import __version__
from hearbuild.cli import build, calibrate, corpus, evaluate, listen, release, review, score, setup
from hearbuild.errors import HearbuildError, abridged
from hearbuild.parallel import end_quickly

_MOST_CHARACTERS = 4000

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

app.add_typer(setup.models_app, name="models")
for module in (corpus, calibrate, build, release, listen, evaluate, score, review, setup):
    # Each imports its heavy code inside its commands, so that `--help` is quick.
    for name, command in vars(module).items():
        if name.endswith("_command"):
            app.command(name.removesuffix("_command"))(command)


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
    end_quickly()
    try:
        app(prog_name="hearbuild")
    except HearbuildError as error:
        _fail(str(error), error.exit_status)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        _fail(f"{where}{error.strerror or error}.", 1)


def _fail(message: str, status: int) -> None:
    print(f"Error: {abridged(' '.join(message.splitlines()), _MOST_CHARACTERS)}", file=sys.stderr)
    sys.exit(status)
