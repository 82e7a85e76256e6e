"""The two kinds of release, from clips or from scripts, and taking down and publishing either."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import pyarrow as pa

from hearbuild.errors import HearbuildError, InputError
from hearbuild.evaluation.audit import audit
from hearbuild.evaluation.listener import NOT_RUN, Listening
from hearbuild.pipeline.takedown import (
    Takedown,
    explaining_an_unfinished_takedown,
    find_removal,
    take_down,
)
from hearbuild.planning.rows import RowRecord
from hearbuild.progress import Stages, Watcher
from hearbuild.release.audit_report import AuditReport
from hearbuild.release.card import audit_section, render_card
from hearbuild.release.layout import RECORD_SCHEMA
from hearbuild.release.manifest import Counts, Manifest
from hearbuild.release.packing import ReleaseKind
from hearbuild.release.publish import Publication, publish
from hearbuild.release.reading import Release, work_folder_of
from hearbuild.release.splice_audit import detect_in_release
from hearbuild.release.verify.records import check_records
from hearbuild.release.verify.shards import check_shards
from hearbuild.review.decisions import check_no_rejection_is_due
from hearbuild.rights.lineage import CHILDREN, PARENTS, Copy, note_copy, parents_of, takedowns_due
from hearbuild.rights.lists import Withdrawals
from hearbuild.rights.provenance import Provenance, tells_a_name
from hearbuild.storage.workfolder import WorkFolder
from hearbuild.table import records_in
from hearbuild.transfer.kind import BENCHMARK


def _audit(rows: pa.Table, seed: int) -> AuditReport:
    return audit(records_in(rows, RowRecord), seed)


def _card(release: Release, manifest: Manifest, rows: pa.Table, audited: AuditReport) -> str:
    work = release.work
    assert work is not None, "a release is written in its work folder"
    voices = {clip_id: clip.speakers for clip_id, clip in Provenance.read(work).clips.items()}
    detection = detect_in_release(release, rows, work.splices)
    listening = Listening.kept_in(work, manifest)
    listener = listening.as_markdown() if listening else NOT_RUN
    return render_card(manifest, rows, detection, voices, audit_section(audited), listener)


def _check(release: Release, plugins: Sequence[str]) -> Iterator[str]:
    yield from check_records(release.rows, release.manifest, plugins)
    yield from check_shards(release)


CLIPS = ReleaseKind(
    schema=RECORD_SCHEMA,
    count=Counts.of,
    audit=_audit,
    card=_card,
    check=_check,
    find_removal=find_removal,
)
"""How a release of `hear` or `cash` is counted, audited, described, checked and taken down."""


def kind_of(release: Release) -> ReleaseKind:
    """`CLIPS` or `BENCHMARK`, whichever the release is."""
    return BENCHMARK if release.is_benchmark else CLIPS


def take_down_in(
    folder: Path, speakers: Sequence[str], recordings: Sequence[str], dry_run: bool = False
) -> Takedown:
    """Takes the speakers and recordings out of a work folder, and those that descend from it."""
    if (work := work_folder_of(folder)) is None:
        raise InputError(f"{folder}: is not a hearbuild work folder. Name a build's --out.")
    with explaining_an_unfinished_takedown(work), work.locked():
        done = take_down(kind_of(Release.of(work)), work, speakers, recordings, dry_run)
    pa.default_memory_pool().release_unused()  # or the next folder's peak would add to this one's
    reached, copies, notes = list[Path](), list[Copy](), list(done.notes)
    for copy in done.copies:
        try:
            if copy.kind in CHILDREN and _is_child(child := WorkFolder(Path(copy.path)), work):
                reached.append(child.root)
                if not dry_run and _needs_takedown(child):
                    further = take_down_in(child.root, speakers=(), recordings=())
                    reached += further.reached
                    copies += (each for each in further.copies if each.kind not in PARENTS)
                continue
        except (HearbuildError, OSError) as error:
            reached = [each for each in reached if each != Path(copy.path)]
            notes.append(
                f"{copy.path} did not get the takedown, and is unusable until it does: {error}"
            )
        copies.append(copy)
    return replace(done, reached=tuple(reached), copies=copies, notes=notes)


def _is_child(child: WorkFolder, work: WorkFolder) -> bool:
    """Whether `child` still descends from `work`.

    Its path may have been used again since, and the parent may have been moved.
    """
    parents = parents_of(child) if child.exists() else []
    if work not in parents and not all(each.exists() for each in parents):
        note_copy(child, "folder whose settings it has", work.root)
    return work in parents_of(child)


def _needs_takedown(child: WorkFolder) -> bool:
    is_open = not all(each.finished for each in Withdrawals.of(child.root).takedowns)
    return is_open or bool(takedowns_due(child))


def publish_from(
    folder: Path,
    address: str | PathLike[str],
    plugins: Sequence[str] = (),
    replace: bool = False,
    squash_history: bool = False,
    watcher: Watcher | None = None,
    despite_audit: bool = False,
) -> Publication:
    """Publishes a release, or a work folder's, unless it is unfit to be shared.

    It is unfit if it holds rejected rows, names the user's own recordings, or fails its audit. The
    arguments are those of `hearbuild.publish`.
    """
    work = work_folder_of(folder)
    kind = kind_of(Release.of(work) if work else Release.open(folder))

    def check_fit(release: Release) -> None:
        check_no_rejection_is_due(release.folder)
        sources = release.manifest.sources if kind is CLIPS else ()
        if any(tells_a_name(each.corpus, each.recording_id) for each in sources):
            raise InputError(
                "This older release names your own recordings, so nothing was sent. Build its "
                "folder again, which keeps the rows and gives the recordings aliases."
            )
        if not despite_audit and (tasks := kind.audit(release.whole_rows, 0).guessable):
            raise HearbuildError(
                f"The release fails its audit, so nothing was sent: {tasks} can be guessed without "
                "listening. Build again with questions.balance on and release.keep_rows=false. To "
                "publish such rows on purpose, run `hearbuild publish --despite-audit`."
            )

    with Stages(watcher)("Publishing") as progress:
        return publish(
            kind,
            folder,
            address,
            check_fit,
            plugins=plugins,
            replace=replace,
            squash_history=squash_history,
            report=progress,
        )
