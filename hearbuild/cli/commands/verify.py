from pathlib import Path
from typing import Annotated

import typer

from hearbuild.cli import options
from hearbuild.cli.verifying import regate_and_report, verify_and_report


def command(
    release: Annotated[Path, typer.Argument(metavar="DIR/release")],
    regate: Annotated[
        bool, typer.Option("--regate", help="Also run the gates again on the shipped audio.")
    ] = False,
    plugins: options.Plugins = None,
    assignments: options.Assignments = None,
) -> None:
    """Check a release: hashes, columns, answers, pairs, twins' audio and gate scores."""
    verify_and_report(release, plugins or ())
    if regate:
        regate_and_report(release, assignments or ())
