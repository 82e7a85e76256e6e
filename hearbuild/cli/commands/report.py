from pathlib import Path
from typing import Annotated

import typer


def command(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The work folder of a build.")],
    pairs: Annotated[
        int, typer.Option(metavar="N", min=0, max=50, help="Playable pairs. 0 embeds no audio.")
    ] = 4,
) -> None:
    """Write DIR/report.html: funnel, gate scores, counts, audit and a few playable pairs."""
    from hearbuild.review.folder import existing_work_folder
    from hearbuild.review.report.report import write_report

    print(f"Wrote {write_report(existing_work_folder(folder), pairs)}")
