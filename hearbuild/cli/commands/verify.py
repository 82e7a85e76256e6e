from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from hearbuild.api import verify
from hearbuild.cli import options
from hearbuild.cli.printing import print_notes
from hearbuild.errors import HearbuildError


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
        regate_and_report(release, assignments or (), plugins or ())


_MOST_SHOWN = 30


def verify_and_report(release: Path, plugins: Sequence[str] = ()) -> None:
    result = verify(release, plugins)
    _fail_on(result.problems, release)
    print(f"Verified: {result.rows:,} rows and {result.pairs:,} pairs.")


def regate_and_report(release: Path, assignments: Sequence[str], plugins: Sequence[str]) -> None:
    from hearbuild.pipeline.progress import Stages
    from hearbuild.release.reading import find_release
    from hearbuild.release.verify.regate import regate

    with Stages()("Regating") as stage:
        result = regate(
            find_release(release),
            assignments,
            lambda done, total: stage.update(done, total, f"{done} of {total} swaps"),
            plugins,
        )
    _fail_on(result.problems, release)
    both = result.swaps - result.without_reference
    print(f"Regated: {result.swaps:,} swaps pass the word gate, {both:,} the speaker gate too.")
    if result.mixed:
        print_notes([f"{result.mixed:,} swaps were left out: other speakers talk over them."])
    if result.without_reference:
        print_notes(
            [
                f"The speaker gate did not run on {result.without_reference:,} swaps. Their "
                "references are private: it needs the work folder around it, and the corpus."
            ]
        )


def _fail_on(problems: Sequence[str], release: Path) -> None:
    if problems:
        print(*problems[:_MOST_SHOWN], sep="\n")
        shown = f", the first {_MOST_SHOWN} above" if len(problems) > _MOST_SHOWN else ""
        raise HearbuildError(f"{release} failed its checks. Problems: {len(problems):,}{shown}.")
