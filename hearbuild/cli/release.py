"""Commands that check a finished release, show it to people, share it, or take a voice out."""

import json
import re
import shlex
import socket
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from hearbuild.api import audit, export, publish, verify
from hearbuild.cli import options
from hearbuild.cli.printing import print_notes, print_table
from hearbuild.errors import HearbuildError, InputError
from hearbuild.pipeline.kinds import take_down_in
from hearbuild.progress import Stages
from hearbuild.release.publish import local_release
from hearbuild.release.reading import Release
from hearbuild.release.verify import regate
from hearbuild.review.decisions import overdue_rejections, standings, summarise, write_table
from hearbuild.review.journal import ReviewFolder, existing_work_folder
from hearbuild.review.queue import ReviewState
from hearbuild.review.report import write_report
from hearbuild.settings.base import is_loopback
from hearbuild.storage.files import expand_home

_MOST_SHOWN = 30
_TOKEN = re.compile(r"[\w.~-]{16,}", re.ASCII)


def verify_command(
    release: options.Release,
    regate: Annotated[
        bool, typer.Option("--regate", help="Also run the gates again on the shipped audio.")
    ] = False,
    plugins: options.Plugins = None,
    assignments: options.Assignments = None,
) -> None:
    """Check a release's files, answers and audio for faults.

    That covers hashes, columns, answers, pairs, the twins' audio and the gates' scores.
    """
    with local_release(release, checked=False) as path:
        verify_and_report(path, plugins or ())
        if regate:
            _regate_and_report(path, assignments or (), plugins or ())


def verify_and_report(release: Path, plugins: Sequence[str] = ()) -> None:
    """Verifies a release and prints the result. Any problem raises an error."""
    result = verify(release, plugins)
    _fail_on(result.problems, release)
    print(f"Verified: {result.rows:,} rows and {result.pairs:,} pairs.", *result.scope, sep="\n")


def _regate_and_report(release: Path, assignments: Sequence[str], plugins: Sequence[str]) -> None:
    """Runs the gates again on a release's audio, and prints the result."""
    with Stages()("Regating") as progress:
        result = regate(
            Release.open(release),
            assignments,
            lambda done, total: progress(done, total, f"{done} of {total} swaps"),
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


def audit_command(
    path: Annotated[
        Path,
        typer.Argument(metavar="PLAN_OR_RELEASE", help="A work folder, plan.jsonl or a release."),
    ],
    as_json: options.Json = False,
    seed: Annotated[
        int,
        typer.Option(
            metavar="N",
            min=0,
            max=2**31,
            help="Decides the learned solver's cross-validation folds.",
        ),
    ] = 0,
) -> None:
    """Test whether the answers can be guessed without listening.

    Exits with 1 if they can.
    """
    report = audit(path, seed)
    print(json.dumps(report.as_dict(), indent=2) if as_json else report.as_text())
    if not report.passed:
        raise HearbuildError(f"Can be guessed without listening: {report.guessable}.")


def review_command(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The work folder of a build.")],
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="The address to listen on.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="0 picks a free port.")
    ] = 8765,
    token: Annotated[
        str | None,
        typer.Option(
            envvar="HEARBUILD_REVIEW_TOKEN",
            help="The secret in the page's link. Default: one that the folder stores.",
        ),
    ] = None,
    status: Annotated[
        bool, typer.Option("--status", help="Print progress and agreement instead of serving.")
    ] = False,
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the verdicts instead of serving.")
    ] = None,
) -> None:
    """Open a page on which people approve or reject questions."""
    if token is not None and not _TOKEN.fullmatch(token):
        raise InputError("--token: use 16 or more letters, digits, '.', '_', '~' or '-'.")
    work = existing_work_folder(folder)
    state = ReviewState(ReviewFolder(work))
    if csv:
        path = expand_home(csv).resolve()
        if path.is_dir() or path.is_relative_to(work.release):
            raise InputError(f"--csv {csv}: name a file, outside the release.")
        print(f"Wrote {write_table(state, path):,} verdicts to {path}")
    if status:
        _print_status(state)
    if not csv and not status:
        _serve(state, host, port, token or ReviewFolder(work).token())


def _serve(state: ReviewState, host: str, port: int, token: str) -> None:
    from hearbuild.review.server import listen, make_app, serve

    listener = listen(host, port)
    name = socket.gethostname() if host in ("", "0.0.0.0", "::") else host
    address = f"[{name}]" if ":" in name else name
    link = f"http://{address}:{listener.getsockname()[1]}/#token={token}"
    if not is_loopback(host):
        print_notes(["The token and the audio travel unencrypted. Prefer an SSH tunnel."])
    sizes = state.queue.sizes.values()
    print(f"{sum(size.questions for size in sizes):,} questions about {len(sizes):,} clips.")
    print(f"Open {link} to review them. Ctrl+C stops the server.", flush=True)
    with suppress(KeyboardInterrupt):
        serve(make_app(state, token), listener)


def _print_status(state: ReviewState) -> None:
    summary = summarise(state, state.statuses())
    left = summary.questions - summary.approved - summary.rejected
    print_table([("Approved", summary.approved), ("Rejected", summary.rejected), ("Open", left)])
    if summary.reviewers:
        print()
        heading = ("Reviewer", "Kind", "Judged", "Rejected", "Right answers", "Right voices")
        lines = [
            (
                each.name,
                each.kind,
                each.judged,
                each.rejected,
                f"{each.right_answers} of {each.answers}",
                f"{each.right_picks} of {each.picks}",
            )
            for each in summary.reviewers
        ]
        print_table([heading, *lines])
    for pair in summary.agreement:
        kappa = "" if pair.kappa is None else f" (kappa {pair.kappa:.2f})"
        print(f"{' and '.join(pair.reviewers)} agree on {pair.same} of {pair.shared}{kappa}.")
    for each in standings(state, state.reviews()).values():
        if each.dispute == "unsettled" or each.has_lost_approval:
            print(f"\nQuestion {each.question_id} is {each.status}. {each.unapproved}".rstrip())
            for remark in each.remarks:
                comment = f": {remark.comment!r}" if remark.comment else ""
                print(f"  {remark.reviewer} {remark.says}{comment}")


def report_command(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The work folder of a build.")],
    pairs: Annotated[
        int,
        typer.Option(metavar="N", min=0, max=50, help="Example pairs to play. 0 embeds no audio."),
    ] = 4,
) -> None:
    """Write DIR/report.html, with a build's figures and examples.

    For a folder that has only a plan, it shows the estimated cost.
    """
    print(f"Wrote {write_report(existing_work_folder(folder), pairs)}")


def export_command(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A work folder, or a release.")],
    form: Annotated[
        str,
        typer.Option(
            "--format",
            metavar="NAME",
            help="annotations, seglst, harness, training, preference or grpo.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR2", help="A new folder, or an earlier export.")],
    relative_paths: Annotated[
        bool,
        typer.Option(
            "--relative-paths", help="Write audio paths relative to DIR2, so that it can move."
        ),
    ] = False,
    reply_format: Annotated[
        str | None,
        typer.Option(
            metavar="plain|paper", help="For `training` and `preference`. Default: plain."
        ),
    ] = None,
    validation_share: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="Recordings held out. Default: 0.1 for `grpo`, else 0."),
    ] = None,
    validation_by: Annotated[
        str,
        typer.Option(
            metavar="speakers|recordings", help="What training and validation must not share."
        ),
    ] = "speakers",
    without_hard_negatives: Annotated[
        bool, typer.Option("--without-hard-negatives", help="Train on the originals alone.")
    ] = False,
    equal_arms: Annotated[
        bool,
        typer.Option(
            "--equal-arms",
            help="Keep hard negatives, but only as many rows as there are without them.",
        ),
    ] = False,
) -> None:
    """Convert a release for training, or to another format."""
    done = export(
        folder,
        form,
        out,
        relative_paths=relative_paths,
        reply_format=reply_format,
        validation_share=validation_share,
        validation_by=validation_by,
        without_hard_negatives=without_hard_negatives,
        equal_arms=equal_arms,
    )
    print_notes(done.notes)
    print(f"Exported {done.rows:,} rows: {done.index}")
    if done.script:
        print(f"To train with ms-swift: sh {shlex.quote(str(done.script))} --model AUDIO_MODEL")


def publish_command(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A work folder, or a release.")],
    address: Annotated[
        str,
        typer.Argument(
            metavar="URL", help="hf://datasets/OWNER/NAME, s3://..., gs://... and more."
        ),
    ],
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace another release that is there.")
    ] = False,
    squash_history: Annotated[
        bool,
        typer.Option("--squash-history", help="Then erase the Hub's earlier commits, for good."),
    ] = False,
    despite_audit: Annotated[
        bool, typer.Option("--despite-audit", help="Publish even if the answers can be guessed.")
    ] = False,
    plugins: options.Plugins = None,
) -> None:
    """Verify a release, and upload it to the Hub or a bucket.

    Only files that have changed are sent.
    """
    done = publish(
        folder,
        address,
        plugins=plugins or (),
        replace=replace,
        squash_history=squash_history,
        despite_audit=despite_audit,
    )
    print_notes(done.notes)
    print_table(
        [
            ("Rows", done.rows),
            ("Files written", done.files_written),
            ("Files removed", done.files_removed),
            ("Megabytes sent", round(done.bytes_sent / 1e6)),
        ]
    )
    print(f"Published, version {done.release_version}: {done.address}")


def takedown_command(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A build's work folder.")],
    speaker: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="An id in the corpus or voice bank. Repeatable."),
    ] = None,
    recording: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="A recording's name. Repeatable.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only show what would be removed.")
    ] = False,
) -> None:
    """Remove a speaker or a recording from a release, for good.

    It is also deleted from the caches, and kept out of later builds.
    """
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
    for other in done.reached:
        print(f"{'Would also take' if dry_run else 'Also took'} it down in {other}")
    if published := [copy for copy in done.copies if copy.kind == "published"]:
        print("Published copies hold the voice until you run:")
        for copy in published:
            print(f"  {shlex.join(['hearbuild', 'publish', str(copy.folder), copy.path])}")
    print("Out of reach, and yours to take down or delete:")
    for copy in done.copies:
        if copy.kind != "published":
            print(f"  {copy.kind}: {copy.path}")
    print("  any copy that was made by hand, and the old objects of a versioned bucket")
    print("  the Hub's history, unless you publish with --squash-history")
    overdue = [] if dry_run else overdue_rejections(folder)
    print_notes([*done.notes, *overdue])
