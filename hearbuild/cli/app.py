"""The `hearbuild` program."""

import sys
from typing import Annotated

import typer

from hearbuild import __version__
from hearbuild.cli import build, corpus, evaluate, release, setup
from hearbuild.errors import HearbuildError, abridged
from hearbuild.parallel import end_quickly

_MOST_CHARACTERS = 4000

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

app.command("plan")(build.plan_command)
app.command("build")(build.build_command)
app.command("pack")(build.pack_command)
app.command("regenerate")(build.regenerate_command)
app.command("demo")(build.demo_command)
app.command("calibrate")(build.calibrate_command)
app.command("download")(corpus.download_command)
app.command("inspect")(corpus.inspect_command)
app.command("analyse")(corpus.analyse_command)
app.command("score")(evaluate.score_command)
app.command("evaluate")(evaluate.evaluate_command)
app.command("listen")(evaluate.listen_command)
app.command("compare")(evaluate.compare_command)
app.command("verify")(release.verify_command)
app.command("audit")(release.audit_command)
app.command("export")(release.export_command)
app.command("publish")(release.publish_command)
app.command("takedown")(release.takedown_command)
app.command("review")(release.review_command)
app.command("report")(release.report_command)
app.command("settings")(setup.settings_command)
app.command("doctor")(setup.doctor_command)
app.command("serve")(setup.serve_command)
app.add_typer(setup.models_app, name="models")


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
