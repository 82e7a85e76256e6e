"""Commands on a finished release."""

import json
import re
import shlex
import socket
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hearbuild.api import audit, export, publish, verify
from hearbuild.cli import options
from hearbuild.cli.printing import print_notes, print_table
from hearbuild.errors import HearbuildError, InputError
from hearbuild.settings.base import is_loopback
from hearbuild.storage.files import expand_home

if TYPE_CHECKING:
    from hearbuild.review.queue import ReviewState


# MERGED cli.release

_MOST_SHOWN = 30


def verify_command(
    release: options.Release,
    regate: Annotated[
        bool, typer.Option("--regate", help="Also run the gates again on the shipped audio.")
    ] = False,
    plugins: options.Plugins = None,
    assignments: options.Assignments = None,
) -> None:
    """Check a release: hashes, columns, answers, pairs, twins' audio and gate scores."""
    from hearbuild.release.publish import local_release

    with local_release(release, checked=False) as path:
        verify_and_report(path, plugins or ())
        if regate:
            regate_and_report(path, assignments or (), plugins or ())


def verify_and_report(release: Path, plugins: Sequence[str] = ()) -> None:
    result = verify(release, plugins)
    _fail_on(result.problems, release)
    print(f"Verified: {result.rows:,} rows and {result.pairs:,} pairs.", *result.scope, sep="\n")


def regate_and_report(release: Path, assignments: Sequence[str], plugins: Sequence[str]) -> None:
    from hearbuild.progress import Stages
    from hearbuild.release.reading import Release
    from hearbuild.release.verify import regate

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
        int, typer.Option(metavar="N", min=0, max=2**31, help="Decides the folds.")
    ] = 0,
) -> None:
    """Try to answer without listening. Exits 1 if a solver is right too often."""
    report = audit(path, seed)
    print(json.dumps(report.as_dict(), indent=2) if as_json else report.as_text())
    if not report.passed:
        raise HearbuildError(f"Can be guessed without listening: {report.guessable}.")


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
        bool, typer.Option("--relative-paths", help="Name audio from DIR2, so that it can move.")
    ] = False,
    reply_format: Annotated[
        str | None,
        typer.Option(metavar="plain|paper", help="Of `training` and `preference`. Default: plain."),
    ] = None,
    validation_share: Annotated[
        float | None,
        typer.Option(
            metavar="SHARE", help="Of recordings. By default 0.1 for `grpo`, and otherwise 0."
        ),
    ] = None,
    validation_by: Annotated[
        str, typer.Option(metavar="speakers|recordings", help="What the two sides do not share.")
    ] = "speakers",
    without_hard_negatives: Annotated[
        bool, typer.Option("--without-hard-negatives", help="Train on the originals alone.")
    ] = False,
    equal_arms: Annotated[
        bool,
        typer.Option("--equal-arms", help="Train on as many rows as without hard negatives."),
    ] = False,
) -> None:
    """Write a release as annotations or SegLST, for HEAR's harness, or as rows to train on."""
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
        typer.Option("--squash-history", help="Then make the Hub's history one commit, for good."),
    ] = False,
    despite_audit: Annotated[
        bool, typer.Option("--despite-audit", help="Publish rows that can be guessed.")
    ] = False,
    plugins: options.Plugins = None,
) -> None:
    """Verify a release, and send what has changed to the Hub or a bucket."""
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
        list[str] | None, typer.Option(metavar="ID", help="As in the corpus or bank. Repeatable.")
    ] = None,
    recording: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Its name. Repeat for several.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
) -> None:
    """Remove a speaker or recording from the release, the caches and later builds."""
    from hearbuild.pipeline.kinds import take_down_in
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
    print_notes([*done.notes, *([] if dry_run else overdue_rejections(folder))])


# MERGED cli.review
# Commands that show a build to people.

_TOKEN = re.compile(r"[\w.~-]{16,}", re.ASCII)


def review_command(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The work folder of a build.")],
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="By default, this machine alone.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="0 takes a free one.")
    ] = 8765,
    token: Annotated[
        str | None,
        typer.Option(
            envvar="HEARBUILD_REVIEW_TOKEN", help="In the link. By default, the folder's."
        ),
    ] = None,
    status: Annotated[
        bool, typer.Option("--status", help="Print progress and agreement instead of serving.")
    ] = False,
    csv: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the verdicts instead of serving.")
    ] = None,
) -> None:
    """Serve the page on which people listen to the rows, and approve or reject them."""
    from hearbuild.review.decisions import write_table
    from hearbuild.review.journal import ReviewFolder, existing_work_folder
    from hearbuild.review.queue import ReviewState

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


def _serve(state: "ReviewState", host: str, port: int, token: str) -> None:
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


def _print_status(state: "ReviewState") -> None:
    from hearbuild.review.decisions import standings, summarise

    summary = summarise(state, state.statuses())
    left = summary.questions - summary.approved - summary.rejected
    print_table([("Approved", summary.approved), ("Rejected", summary.rejected), ("Open", left)])
    if summary.reviewers:
        print()
        heading = ("Reviewer", "Kind", "Judged", "Rejected", "Right answers", "Right voices")
        lines = [
            (
                *(each.name, each.kind, each.judged, each.rejected),
                *(f"{each.right_answers} of {each.answers}", f"{each.right_picks} of {each.picks}"),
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
        int, typer.Option(metavar="N", min=0, max=50, help="Playable pairs. 0 embeds no audio.")
    ] = 4,
) -> None:
    """Write DIR/report.html: funnel, gate scores, counts, audit and pairs, or a plan's price."""
    from hearbuild.review.journal import existing_work_folder
    from hearbuild.review.report import write_report

    print(f"Wrote {write_report(existing_work_folder(folder), pairs)}")
