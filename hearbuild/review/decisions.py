"""What reviewers' decisions add up to, for the next release and for people.

`Decisions` marks a build's rows and takes out the rejected ones. `summarise` counts progress and
agreement, `standings` says why each question is approved, rejected or open, and `write_table`
writes the verdicts as CSV.
"""

import csv
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import combinations
from pathlib import Path
from typing import Literal, NamedTuple, Self

import pyarrow as pa

from hearbuild.errors import InputError
from hearbuild.planning.rows import group_ids
from hearbuild.release.reading import Release, work_folder_of
from hearbuild.review.clips import ClipReview, Objection, ReviewItem, Status
from hearbuild.review.journal import Reviewer, ReviewFolder, Verdict
from hearbuild.review.queue import ReviewState
from hearbuild.storage.files import replacing
from hearbuild.storage.workfolder import WorkFolder
from hearbuild.table import Mask, column, with_column

REJECTED = "reviewers have rejected them"
UNAPPROVED = "release.require_review is set, and no person has approved them"

_COLUMNS = (
    "question_id",
    "task",
    "question",
    "status",
    "reviewer",
    "reviewer_kind",
    "opinion",
    "rows",
    "right_answers",
    "voices",
    "right_voices",
    "solvable",
    "one_answer",
    "voice_preserved",
    "options_match",
    "overlap",
    "comment",
)
_FORMULA_STARTS = ("=", "+", "-", "@")

_CHECKS = ("solvable", "one right answer", "options match the audio")  # as in `Verdict.checks`
Dispute = Literal["unsettled", "settled"]


class Marks(NamedTuple):
    """What the reviewers say of one row."""

    approved: bool
    voice_confirmed: bool
    overlap: str | None


@dataclass(frozen=True)
class Decisions:
    """Where the reviewers stand on some rows."""

    statuses: Mapping[str, Status] = field(default_factory=dict)  # by pair id, or else question id
    marks: Mapping[str, Marks] = field(default_factory=dict)  # by question id
    reopened: int = 0  # questions that have changed since a verdict on them

    @classmethod
    def on_released(cls, work: WorkFolder, rows: pa.Table) -> Self:
        """The decisions on these rows of the folder's release, by the audio in its shards."""
        folder = ReviewFolder(work)
        if not (rows and folder.decisions.is_dir()):
            return cls()
        state = ReviewState(folder, released=rows)
        own, refused = cls._of(state), set[str]()
        # A released take may have been refused in a clip that is only queued.
        if state.journal.clips_with_a_refused_voice and folder.queue.is_file():
            with suppress(InputError):  # Its corpus may be gone, and only a build mends the queue.
                refused = ReviewState(folder, journal=state.journal).refused_takes()
        fallen: dict[str, Status] = {
            name: "rejected" for take_id in refused for name in state.sharing(take_id)
        }
        return replace(own, statuses={**own.statuses, **fallen})

    @classmethod
    def on_queued(cls, work: WorkFolder, rows: pa.Table) -> Self:
        """The decisions on the clips of these rows, by the audio that the queue gives them."""
        folder = ReviewFolder(work)
        if not (rows and folder.decisions.is_dir()):
            return cls()
        # The page trusts remembered hashes. What ships is hashed afresh.
        shutil.rmtree(folder.hashes, ignore_errors=True)
        return cls._of(ReviewState(folder, clips=set(column(rows, "clip_id"))))

    @classmethod
    def _of(cls, state: ReviewState) -> Self:
        judged = {e.action.question_id for e in state.journal.events if e.action.kind == "verdict"}
        statuses, marks, reopened = state.statuses(), {}, 0
        for review in state.reviews():
            for item in review.items:
                has_verdict = any(own.verdict(item) for own in review.by_reviewer.values())
                reopened += item.id in judged and not has_verdict
                approved, overlap = statuses[item.id] == "approved", review.overlap(item)
                for record, _, take in item.versions:
                    confirmed = take is not None and review.is_confirmed(take)
                    marks[record.question_id] = Marks(approved, confirmed, overlap)
        return cls(statuses=statuses, marks=marks, reopened=reopened)

    def marked(self, rows: pa.Table) -> pa.Table:
        """The rows with their approvals, confirmed voices and corrected `overlap` labels."""
        if not self.marks:
            return rows
        values = {name: column(rows, name) for name in ("reviewed", "overlap", "swap", "control")}
        for place, name in enumerate(column(rows, "question_id")):
            if marks := self.marks.get(name):
                values["reviewed"][place], values["overlap"][place] = marks.approved, marks.overlap
                if splice := values["swap"][place] or values["control"][place]:
                    splice["reviewed"] = marks.voice_confirmed
        for name, own in values.items():
            rows = with_column(rows, name, own)
        return rows

    def objections(self, rows: pa.Table, is_required: bool) -> Iterator[Mask]:
        """Masks of the `marked` rows that are rejected, or lack an approval that `is_required`."""
        yield Mask([self.statuses.get(name) == "rejected" for name in group_ids(rows)], REJECTED)
        if is_required:
            yield Mask([not is_approved for is_approved in column(rows, "reviewed")], UNAPPROVED)


@dataclass(frozen=True)
class ReviewerTotals:
    """How many questions one reviewer has judged, and how they did blind."""

    name: str
    kind: str
    judged: int
    approved: int
    rejected: int
    answers: int
    right_answers: int
    picks: int
    right_picks: int


@dataclass(frozen=True)
class Agreement:
    """How well two reviewers agree on what to reject."""

    reviewers: tuple[str, str]
    shared: int  # questions that both judged
    same: int  # both rejected, or neither did
    kappa: float | None  # Cohen's; None where chance alone would agree every time


@dataclass(frozen=True)
class Summary:
    """How far the review has come, and how well its reviewers agree."""

    questions: int
    approved: int
    rejected: int
    judged: int  # by anyone, or rejected with a voice
    reviewers: list[ReviewerTotals]
    agreement: list[Agreement]


@dataclass(frozen=True)
class Remark:
    """Reads as a sentence: who, what they did, and their comment on this very question."""

    reviewer: str
    says: str
    comment: str = ""


@dataclass(frozen=True)
class Standing:
    """Why a question is approved, rejected or open, in the words of the page and the report."""

    question_id: str
    clip: str
    question: str
    status: Status
    remarks: list[Remark]
    objections: list[str]  # keys
    dispute: Dispute | None = None  # one reviewer said no, and another found no fault
    unapproved: str = ""  # why it is open, although someone found no fault
    has_lost_approval: bool = False  # to other people's picks


def overdue_rejections(path: Path) -> list[str]:
    """A note, if the release holds rows that have been rejected since it was built."""
    work = work_folder_of(path)
    if not (work and ReviewFolder(work).decisions.is_dir()):
        return []
    release = Release.of(work)
    if not release.has_manifest:
        return []
    try:
        statuses = Decisions.on_released(work, release.whole_rows).statuses
    except InputError as error:
        return [f"The review could not be checked: {error}"]
    rejected = Counter(statuses.values())["rejected"]
    note = (
        f"The release still holds {rejected} questions that reviewers have rejected since it was "
        "built. Run the build again, which takes them out."
    )
    return [note] if rejected else []


def check_no_rejection_is_due(path: Path) -> None:
    """Refuses a release that still holds rejected rows, before it is published or exported."""
    if notes := overdue_rejections(path):
        raise InputError(f"{notes[0]} Nothing was sent or written.")


def summarise(state: ReviewState, statuses: Mapping[str, Status]) -> Summary:
    """Counts the review's progress and agreement.

    Only judged questions count, since a score that moved with a blind answer would give it away.
    """
    totals = Counter(statuses.values())
    rejects: dict[Reviewer, dict[str, bool]] = defaultdict(dict)
    counts: dict[Reviewer, Counter[str]] = defaultdict(Counter)
    for review in state.reviews():
        for reviewer, opinions in review.opinions.items():
            decisions, own = review.by_reviewer[reviewer], counts[reviewer]
            items = [item for item in review.items if item.id in opinions]
            rejects[reviewer] |= {name: opinion == "rejected" for name, opinion in opinions.items()}
            rows = [version for item in items for version in item.versions]
            takes = {take for item in items for take in item.takes if take in decisions.picks}
            own.update(
                opinions.values(),
                answers=sum(version.hash in decisions.choices for version in rows),
                right_answers=sum(map(decisions.answered_right, rows)),
                picks=len(takes),
                right_picks=sum(map(decisions.picked_right, takes)),
            )
    reviewers = sorted(filter(rejects.get, rejects), key=lambda r: (not r.is_person, r.name))
    agreement = [
        _agreement(first, second, [(rejects[first][q], rejects[second][q]) for q in shared])
        for first, second in combinations(reviewers, 2)
        if (shared := rejects[first].keys() & rejects[second].keys())
    ]
    return Summary(
        questions=sum(size.questions for size in state.queue.sizes.values()),
        approved=totals["approved"],
        rejected=totals["rejected"],
        judged=len({q for q in statuses if statuses[q] == "rejected"}.union(*rejects.values())),
        reviewers=[
            ReviewerTotals(
                name=r.name,
                kind=r.kind,
                judged=len(rejects[r]),
                approved=counts[r]["approved"],
                rejected=counts[r]["rejected"],
                answers=counts[r]["answers"],
                right_answers=counts[r]["right_answers"],
                picks=counts[r]["picks"],
                right_picks=counts[r]["right_picks"],
            )
            for r in reviewers
        ],
        agreement=agreement,
    )


def cohens_kappa(votes: Sequence[tuple[bool, bool]]) -> float | None:
    """Two reviewers' agreement beyond chance. None where chance alone would always agree."""
    same = sum(first == second for first, second in votes) / len(votes)
    first, second = (sum(side) / len(votes) for side in zip(*votes, strict=True))
    chance = first * second + (1 - first) * (1 - second)
    return None if chance == 1 else (same - chance) / (1 - chance)


def standings(state: ReviewState, reviews: Iterable[ClipReview]) -> dict[str, Standing]:
    """The standing of every question of these clips, by id."""
    statuses, objections = state.statuses(), state.objections()
    return {
        item.id: _standing(review, item, statuses.get(item.id, "open"), objections.get(item.id, []))
        for review in reviews
        for item in review.items
    }


def all_standings(state: ReviewState) -> dict[str, Standing]:
    """The standings in every clip with decisions, and of questions rejected with a shared take."""
    found, statuses = standings(state, state.reviews()), state.statuses()
    for name, objections in state.objections().items():
        if name not in found:
            clip, question = state.sharing(objections[0].take_id)[name]
            remarks = [
                Remark(reviewer.label, _refusal(name, own, state.journal.overruled))
                for reviewer, own in _by_reviewer(objections).items()
            ]
            keys = [each.key for each in objections]
            found[name] = Standing(
                question_id=name,
                clip=clip,
                question=question,
                status=statuses.get(name, "open"),
                remarks=remarks,
                objections=keys,
            )
    return found


def write_table(state: ReviewState, path: Path) -> int:
    """Writes a CSV file with a line for each question and reviewer, and returns their number."""
    lines = [[_as_text(line[name]) for name in _COLUMNS] for line in _lines(state)]
    # Without the byte order mark, Excel does not read UTF-8.
    with replacing(path) as new, new.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, quoting=csv.QUOTE_NONNUMERIC).writerows([_COLUMNS, *lines])
    return len(lines)


def _agreement(first: Reviewer, second: Reviewer, votes: Sequence[tuple[bool, bool]]) -> Agreement:
    same = sum(one == other for one, other in votes)
    return Agreement(
        reviewers=(first.label, second.label),
        shared=len(votes),
        same=same,
        kappa=cohens_kappa(votes),
    )


def _lines(state: ReviewState) -> Iterator[dict[str, object]]:
    statuses = state.statuses()
    for review in state.reviews():
        for item in review.items:
            for reviewer, decisions in review.by_reviewer.items():
                if (opinion := review.opinions[reviewer].get(item.id)) is None:
                    continue
                verdict = decisions.verdict(item)
                solvable, one_answer, options_match = verdict.checks if verdict else [None] * 3
                preserved = decisions.voice_preserved
                voices = [preserved[take] for take in item.takes if take in preserved]
                yield {
                    "question_id": item.id,
                    "task": item.record.task,
                    "question": item.record.question,
                    "status": statuses[item.id],
                    "reviewer": reviewer.name,
                    "reviewer_kind": reviewer.kind,
                    "opinion": opinion,
                    "rows": len(item.versions),
                    "right_answers": sum(map(decisions.answered_right, item.versions)),
                    "voices": len(item.takes),
                    "right_voices": sum(map(decisions.picked_right, item.takes)),
                    "solvable": solvable,
                    "one_answer": one_answer,
                    "voice_preserved": all(voices) if voices else None,
                    "options_match": options_match,
                    "overlap": verdict.overlap if verdict else None,
                    "comment": verdict.comment if verdict else None,
                }


def _as_text(cell: object) -> object:
    """An apostrophe keeps a spreadsheet from running a cell as a formula."""
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS):
        return f"'{cell}"
    return cell


def _standing(
    review: ClipReview, item: ReviewItem, status: Status, objections: Sequence[Objection]
) -> Standing:
    opinions = {r: own[item.id] for r, own in review.opinions.items() if item.id in own}
    content = [reviewer for reviewer, opinion in opinions.items() if opinion != "rejected"]
    noes = (each.event.action for each in objections if each.key not in review.overruled)
    is_settled = status != "rejected" or any(isinstance(no, Verdict) and no.settles for no in noes)
    has_approval = any(r.is_person and opinions[r] == "approved" for r in content)
    return Standing(
        question_id=item.id,
        clip=review.clip.id,
        question=item.record.question,
        status=status,
        remarks=list(_remarks(review, item, objections)),
        objections=[each.key for each in objections],
        dispute=("settled" if is_settled else "unsettled") if objections and content else None,
        unapproved=_unapproved(review, item, content) if content and status == "open" else "",
        has_lost_approval=has_approval and status == "open",
    )


def _remarks(
    review: ClipReview, item: ReviewItem, objections: Sequence[Objection]
) -> Iterator[Remark]:
    objectors = _by_reviewer(objections)
    for reviewer in dict.fromkeys((*objectors, *review.by_reviewer)):
        decisions, says = review.decisions(reviewer), []
        verdict = decisions.verdict(item)
        if decisions.opinion(item) in ("approved", "unconfirmed"):
            says.append("found no fault")
        if reviewer in objectors:
            says.append(_refusal(item.id, objectors[reviewer], review.overruled))
        if any(not decisions.picks[take].right for take in item.takes if take in decisions.picks):
            says.append("did not pick the voice blind")
        if verdict and verdict.settles:
            says.append("settled it")
        if says:
            yield Remark(reviewer.label, "; ".join(says), verdict.comment if verdict else "")


def _by_reviewer(objections: Iterable[Objection]) -> dict[Reviewer, list[Objection]]:
    grouped: dict[Reviewer, list[Objection]] = {}
    for objection in objections:
        grouped.setdefault(objection.event.reviewer, []).append(objection)
    return grouped


def _refusal(question_id: str, objections: Iterable[Objection], overruled: frozenset[str]) -> str:
    def refused(objection: Objection) -> str:
        verdict = objection.event.action
        assert isinstance(verdict, Verdict)
        if objection.take is None:
            checks = zip(_CHECKS, verdict.checks, strict=True)
            what = " and ".join(f"“{name}”" for name, value in checks if value is False)
        elif verdict.question_id == question_id:
            what = "the voice"
        else:
            what = f"the same voice in question {verdict.question_id}"
        return f"{what} (overruled)" if objection.key in overruled else what

    return f"said no to {' and '.join(dict.fromkeys(map(refused, objections)))}"


def _unapproved(review: ClipReview, item: ReviewItem, content: Sequence[Reviewer]) -> str:
    """Why a question is open, although the `content` reviewers found no fault."""
    if not any(reviewer.is_person for reviewer in content):
        return "Only a person can approve it."
    for picks in map(review.picks, item.takes):
        if picks.count(True) <= picks.count(False):
            return (
                f"The voice was picked blind by {picks.count(True)} of {len(picks)}, and approval "
                "needs more than half. Another reviewer's pick can change that."
            )
    return "Nobody who picked the voice blind has approved it."
