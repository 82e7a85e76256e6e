from pathlib import Path
from typing import Annotated

import typer

from hearbuild.api import pack
from hearbuild.cli import options
from hearbuild.cli.printing import quieten_prefect, report


def command(
    out: Annotated[Path, typer.Argument(metavar="DIR", help="The work folder of the partitions.")],
    partial: Annotated[
        bool, typer.Option("--partial", help="Release the finished swaps, and call no model.")
    ] = False,
    workers: options.Workers = None,
    assignments: options.Assignments = None,
) -> None:
    """Make the release from what `build --shard` has stored."""
    quieten_prefect()
    overrides = [*(assignments or ()), *([] if workers is None else [f"workers={workers}"])]
    report(pack(out, partial, overrides))
