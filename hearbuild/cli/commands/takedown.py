from pathlib import Path
from typing import Annotated

import typer

from hearbuild.cli.printing import print_notes, print_table


def command(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A build's work folder.")],
    speaker: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="As in the corpus or bank. Repeatable.")
    ] = None,
    recording: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Its name. Repeat for several.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
) -> None:
    """Remove a speaker or recording from the release, the caches and later builds."""
    from hearbuild.pipeline.presets import take_down_in
    from hearbuild.review.decisions import overdue_rejections

    done = take_down_in(folder, speaker or (), recording or (), dry_run)
    print(f"{'Would take' if dry_run else 'Took'} down: {', '.join(done.found) or 'as named'}")
    print_table(
        [
            ("Rows that hold it, with their twins", done.rows_heard),
            ("Rows dropped to keep the balance", done.rows_for_balance),
            ("Rows left", done.rows_left),
            ("Cached and derived files", done.files),
        ]
    )
    if dry_run:
        print("Nothing was changed.")
    elif done.release:
        print(f"Release, version {done.release_version}: {done.release}")
    else:
        print("No release is left.")
    print("Out of reach, and yours to take down or delete:")
    for copy in done.copies:
        print(f"  {copy.kind}: {copy.path}")
    print("  any copy that was made by hand or published, and the Hub's history of it")
    print_notes([*done.notes, *([] if dry_run else overdue_rejections(folder))])
