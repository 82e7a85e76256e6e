"""What reviewers' decisions do to the next release."""

import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from hearbuild.errors import BuildError, InputError
from hearbuild.planning.plan import Plan
from hearbuild.planning.rows import Row
from hearbuild.planning.selection import Selection, without
from hearbuild.release.manifest import MANIFEST_FILE
from hearbuild.release.reading import work_folder_of
from hearbuild.release.shards import PackedRow
from hearbuild.review.case import ClipReview, Status
from hearbuild.review.folder import ReviewFolder
from hearbuild.review.queue import write_queue
from hearbuild.review.state import ReviewState
from hearbuild.settings import Settings
from hearbuild.storage.workfolder import WorkFolder

Pack = Callable[[Sequence[Row]], Iterable[PackedRow]]


class _Marks(NamedTuple):
    approved: bool
    voice_confirmed: bool
    overlap: str | None


class Reviewed:
    def __init__(self, settings: Settings, work: WorkFolder, pack: Pack) -> None:
        self._required = settings.release.require_review
        self._folder = ReviewFolder(work)
        self._pack = pack
        self._statuses: dict[str, Status] = {}  # by entry id
        self._marks: dict[str, _Marks] = {}  # by question id

    def kept(self, plan: Plan, selection: Selection) -> Selection:
        """Queues every row for review first, so that what is held back can still be reviewed."""
        if not selection.entries:
            return selection
        write_queue(self._folder, self._pack(selection.rows))
        notes = self._read_decisions() if self._folder.decisions.is_dir() else []
        statuses = {entry.id: self._statuses.get(entry.id, "open") for entry in selection.entries}
        rejected = {name for name, status in statuses.items() if status == "rejected"}
        waiting = {name for name, status in statuses.items() if status == "open" and self._required}
        kept = without(plan, selection, rejected | waiting)
        unbalanced = len(statuses) - len(rejected) - len(waiting) - len(kept.entries)
        losses = [
            f"{count:,} {why}"
            for count, why in (
                (len(rejected), "rejected"),
                (len(waiting), "not yet approved by a person (release.require_review)"),
                (unbalanced, "to balance the rest"),
            )
            if count
        ]
        summary = f"Of {len(statuses):,} questions, review left out {', '.join(losses)}."
        if not kept.entries or (_has_pairs(selection) and not _has_pairs(kept)):
            raise BuildError(
                f"No {'pair' if kept.entries else 'row'} is left to release. {summary} Run "
                f"`hearbuild review {self._folder.work.root}`, then build again."
            )
        return replace(kept, notes=(*kept.notes, *([summary] if losses else []), *notes))

    def packed(self, rows: Sequence[Row]) -> Iterator[PackedRow]:
        """The kept rows, marked and relabelled as their reviewers decided."""
        for row in self._pack(rows):
            record = row.record
            if (marks := self._marks.get(record.question_id)) is None:
                yield row
                continue
            update: dict[str, object] = {"reviewed": marks.approved, "overlap": marks.overlap}
            if splice := record.splice:
                confirmed = splice.model_copy(update={"reviewed": marks.voice_confirmed})
                update["swap" if record.swap else "control"] = confirmed
            yield replace(row, record=record.model_copy(update=update))

    def _read_decisions(self) -> list[str]:
        # The page trusts remembered hashes. What ships is hashed afresh.
        shutil.rmtree(self._folder.hashes, ignore_errors=True)
        state = ReviewState(self._folder)
        judged = {e.action.question_id for e in state.journal.events if e.action.kind == "verdict"}
        changed = 0
        for case in state.cases():
            self._take(case)
            changed += sum(
                item.id in judged and not any(s.verdict(item) for s in case.sheets.values())
                for item in case.items
            )
        note = f"{changed:,} reviewed questions have changed in audio or text, and are open again."
        return [note] if changed else []

    def _take(self, case: ClipReview) -> None:
        self._statuses |= case.statuses
        for item in case.items:
            approved, overlap = case.statuses[item.id] == "approved", case.overlap(item)
            for record, _, take in item.versions:
                confirmed = take is not None and case.is_confirmed(take)
                self._marks[record.question_id] = _Marks(approved, confirmed, overlap)


def _has_pairs(selection: Selection) -> bool:
    return any(entry.twins for entry in selection.entries)


def overdue_rejections(path: Path) -> list[str]:
    """A note for a command that passes the release on, if one is due."""
    work = work_folder_of(path)
    if not work or not ReviewFolder(work).decisions.is_dir():
        return []
    if not (work.release / MANIFEST_FILE).is_file():
        return []
    try:
        cases = ReviewState(ReviewFolder(work), of_release=True).cases()
        rejected = sum(list(case.statuses.values()).count("rejected") for case in cases)
    except InputError as error:
        return [f"The review could not be checked: {error}"]
    note = (
        f"The release still holds {rejected} questions that reviewers have rejected since it was "
        "built. Run the build again before you publish it."
    )
    return [note] if rejected else []
