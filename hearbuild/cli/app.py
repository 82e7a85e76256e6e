"""The `hearbuild` program: every command, the job it belongs to, and how errors end a run."""

import io
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from hearbuild import __version__
from hearbuild.cli import build, corpus, evaluate, release, setup
from hearbuild.errors import HearbuildError, abridged
from hearbuild.parallel import end_quickly

JOBS = {
    "Get started": ("demo", "doctor", "settings", "models"),
    "Prepare corpora": ("download", "inspect", "analyse"),
    "Build": ("plan", "calibrate", "build", "pack", "regenerate", "serve"),
    "Check a release": ("verify", "audit", "listen", "review", "report", "compare"),
    "Share a release": ("export", "publish", "takedown"),
    "Evaluate a model": ("evaluate", "score"),
}
"""The headings of `--help` and of docs/reference.md, and the commands under each."""

_MOST_CHARACTERS = 4000  # of an error, so that a huge value does not flood the terminal


class _CommandsByJob(TyperGroup):
    """Lists the commands under their jobs, as plain text.

    Typer groups them only in Rich's panels, which are slow to load and read brackets as markup.
    """

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for job, names in JOBS.items():
            with formatter.section(job):
                formatter.write_dl(
                    [(name.ljust(width), summary_of(self.commands[name])) for name in names]
                )


def summary_of(command: Any) -> str:
    """The first line of a command's docstring, by which `--help` lists it."""
    return str(command.help).partition("\n")[0]


app = typer.Typer(
    cls=_CommandsByJob,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

app.command("demo")(build.demo_command)
app.command("doctor")(setup.doctor_command)
app.command("settings")(setup.settings_command)
models_app = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
models_app.command("fetch")(setup.fetch_command)
app.add_typer(models_app, name="models", help="Download the models' weights ahead of a build.")

app.command("download")(corpus.download_command)
app.command("inspect")(corpus.inspect_command)
app.command("analyse")(corpus.analyse_command)

app.command("plan")(build.plan_command)
app.command("calibrate")(build.calibrate_command)
app.command("build")(build.build_command)
app.command("pack")(build.pack_command)
app.command("regenerate")(build.regenerate_command)
app.command("serve")(setup.serve_command)

app.command("verify")(release.verify_command)
app.command("audit")(release.audit_command)
app.command("listen")(evaluate.listen_command)
app.command("review")(release.review_command)
app.command("report")(release.report_command)
app.command("compare")(evaluate.compare_command)

app.command("export")(release.export_command)
app.command("publish")(release.publish_command)
app.command("takedown")(release.takedown_command)

app.command("evaluate")(evaluate.evaluate_command)
app.command("score")(evaluate.score_command)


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
    """Build spoken question-answering datasets in which the answer depends on who spoke.

    Start with `hearbuild demo`. `hearbuild COMMAND --help` lists a command's options.
    """


def main() -> None:
    """Runs the command line. An error that a user can act on is one line, with no traceback."""
    end_quickly()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Output quotes users' text, which a terminal's encoding may not be able to show.
        sys.stdout.reconfigure(errors="backslashreplace")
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
