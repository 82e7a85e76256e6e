from pathlib import Path
from typing import Annotated

import typer

from hearbuild.cli.printing import print_notes


def command(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A work folder, or a release.")],
    form: Annotated[str, typer.Option("--format", metavar="annotations|harness|training")],
    out: Annotated[Path, typer.Option(metavar="DIR2", help="A new folder, or an earlier export.")],
) -> None:
    """Write a release as open annotations, as input to HEAR's harness, or as chat rows."""
    from hearbuild.release.export.export import export
    from hearbuild.review.decisions import overdue_rejections

    done = export(folder, form, out)
    print_notes([*done.notes, *overdue_rejections(folder)])
    print(f"Exported {done.rows:,} rows: {done.index}")
