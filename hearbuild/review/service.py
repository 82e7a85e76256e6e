"""All that a reviewer can ask for or do. It alone decides what they may see."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Annotated, Literal

from pydantic import BaseModel, Field, StrictBool

from hearbuild.errors import HearbuildError, InputError
from hearbuild.questions.question import LETTERS
from hearbuild.review.agreement import summarise
from hearbuild.review.clips import ClipReview, ReviewItem
from hearbuild.review.journal import (
    Action,
    Answer,
    Event,
    Lock,
    Overlap,
    Pick,
    Reviewer,
    Undo,
    Verdict,
)
from hearbuild.review.queue import ReviewState
from hearbuild.review.steps import (
    Step,
    View,
    blind_step,
    candidates,
    next_step,
    open_steps,
    sound,
    view_of,
    wav,
)

MAX_COMMENT_LENGTH = 2000

Preference = Literal["new", "second"]
"""Clips that nobody else has started, or a second opinion on those that others have judged."""

_Index = Annotated[int, Field(ge=0, strict=True)]


class OutOfTurnError(HearbuildError):
    """What was asked for is not open to this reviewer now."""


class Form(BaseModel):
    """Lists are in the order in which the step showed its versions or takes."""

    clip: str
    token: str
    choices: tuple[Annotated[_Index, Field(lt=len(LETTERS))] | None, ...] = ()
    voice: _Index | None = None
    solvable: StrictBool | None = None
    one_answer: StrictBool | None = None
    options_match: StrictBool | None = None
    voice_preserved: tuple[StrictBool | None, ...] = ()
    overlap: Overlap | None = None
    comment: Annotated[str, Field(max_length=MAX_COMMENT_LENGTH)] = ""


class ReviewService:
    """One reviewer's requests, answered from the state as it is now."""

    def __init__(self, state: ReviewState, reviewer: Reviewer, prefer: Preference = "new") -> None:
        state.refresh()
        self._state = state
        self._prefer = prefer
        # "ana" goes on with the work of "Ana".
        known = (event.reviewer for event in state.journal.events)
        same = (r for r in known if r.name.casefold() == reviewer.name.casefold())
        self._reviewer = next((r for r in same if r.kind == reviewer.kind), reviewer)

    def step(self, clip_id: str | None = None, skipped: tuple[str, ...] = ()) -> View:
        """The next step in that clip, or else in the next one that is unfinished."""
        for name in self._clips_in_turn(clip_id, skipped):
            try:
                review = self._state.review(name)
                if step := next_step(review, self._reviewer):
                    return self._view(review, step)
            except HearbuildError as error:
                return self._framed({"kind": "trouble", "clip": name, "message": str(error)})
        return self._framed({"kind": "done"})

    def reopen(self, clip_id: str, question_id: str) -> View:
        review = self._review(clip_id)
        steps = open_steps(review, self._reviewer)
        return self._view(review, next((s for s in steps if s.item.id == question_id), steps[0]))

    def audio(self, clip_id: str, token: str, number: int) -> bytes:
        review, step = self._open(clip_id, token)
        try:
            return wav(sound(review, step, self._reviewer, self._state.prompts(clip_id), number))
        except IndexError as error:
            raise OutOfTurnError("This step has no such audio.") from error

    def decide(self, form: Form) -> None:
        review, step = self._open(form.clip, form.token)
        action = _action(form, review, step, self._reviewer)
        self._state.journal.add(self._reviewer, form.clip, action)

    def undo(self, last_decision: str | None) -> View:
        """Takes back the last decision, unless what came after it has given its answer away.

        It takes back no other than the `last_decision` of a view, so it is safe to send twice.
        """
        event = next(self._own_events(), None)
        if event is None:
            raise OutOfTurnError("There is nothing to undo.")
        if last_decision != event.id:
            raise OutOfTurnError("The page was behind the server, so nothing more was undone.")
        action, review = event.action, self._review(event.clip_id)
        is_still_blind = isinstance(action, Answer) or (
            isinstance(action, Pick) and blind_step(review, self._reviewer) is not None
        )
        if not is_still_blind and not isinstance(action, Verdict):
            raise OutOfTurnError(
                "Locked answers and finished voice picks are final. Earlier verdicts can be "
                "changed under History."
            )
        self._state.journal.add(self._reviewer, event.clip_id, Undo(event=event.id))
        if isinstance(action, Verdict):
            view = self.reopen(event.clip_id, action.question_id)
            is_same = view["kind"] == "judge" and any(
                i.id == action.question_id for i in review.items
            )
            return view | {"undone_comment": action.comment if is_same else ""}
        return self.step(event.clip_id)

    def history(self) -> list[View]:
        """The reviewer's own verdicts, newest first."""
        rows, statuses = [], self._state.statuses()
        places = {event.id: place for place, event in enumerate(self._own_events())}
        for clip_id in dict.fromkeys(event.clip_id for event in self._own_events()):
            review = self._state.review(clip_id)
            opinions = review.opinions[self._reviewer]
            decisions = review.by_reviewer[self._reviewer]
            for item in (item for item in review.items if item.id in opinions):
                event, verdict = _deciding(review, item, self._reviewer), decisions.verdict(item)
                row = {
                    "clip": clip_id,
                    "question_id": item.id,
                    "question": item.record.question,
                    "opinion": opinions[item.id],
                    "status": statuses[item.id],
                    "comment": verdict.comment if verdict else "",
                    "time": event.time.isoformat(),
                }
                rows.append((places[event.id], row))
        # By the journal, which also orders equal times. The page's dates stop at milliseconds.
        return [row for _, row in sorted(rows, key=lambda placed: placed[0])]

    def team(self) -> View:
        return asdict(summarise(self._state))

    def _own_events(self) -> Iterator[Event]:
        events, queued = reversed(self._state.journal.events), self._state.queue.sizes
        return (e for e in events if e.reviewer == self._reviewer and e.clip_id in queued)

    def _clips_in_turn(self, current: str | None, skipped: tuple[str, ...]) -> list[str]:
        sizes, by_clip = self._state.queue.sizes, self._state.journal.by_clip
        disputed = self._state.disputed

        def rank(clip_id: str) -> tuple[int, ...]:
            reviewers = {event.reviewer for event in by_clip.get(clip_id, ())}
            is_taken = any(reviewer.is_person for reviewer in reviewers)
            return (
                clip_id != current,
                self._reviewer not in reviewers,
                is_taken != (self._prefer == "second"),
                disputed.get(clip_id, len(disputed)),
                not sizes[clip_id].pairs,
            )

        names = [name for name in sizes if name not in skipped]
        if self._prefer == "second":
            judged = {
                review.clip.id
                for review in self._state.reviews()
                if any(own for other, own in review.opinions.items() if other != self._reviewer)
            }
            names = [name for name in names if name in judged or name == current]
        return sorted(names, key=rank)

    def _review(self, clip_id: str) -> ClipReview:
        if clip_id not in self._state.queue.sizes:
            raise OutOfTurnError("That clip is no longer in the build.")
        return self._state.review(clip_id)

    def _open(self, clip_id: str, token: str) -> tuple[ClipReview, Step]:
        review = self._review(clip_id)
        for step in open_steps(review, self._reviewer):
            if step.token == token:
                return review, step
        raise OutOfTurnError(
            "That step is over: an earlier try was saved, or a new build has changed its audio."
        )

    def _view(self, review: ClipReview, step: Step) -> View:
        prompts = self._state.prompts(review.clip.id)
        return self._framed(view_of(review, step, self._reviewer, prompts))

    def _framed(self, view: View) -> View:
        state = self._state
        done = sum(len(review.opinions.get(self._reviewer, ())) for review in state.reviews())
        total = sum(size.questions for size in state.queue.sizes.values())
        return view | {
            "reviewer": self._reviewer.model_dump(),
            "done": done,
            "total": total,
            "last_decision": next((event.id for event in self._own_events()), None),
        }


def _deciding(review: ClipReview, item: ReviewItem, reviewer: Reviewer) -> Event:
    """A question can lack a verdict of its own, and be rejected by a no to its voice elsewhere."""
    verdict = review.decisions(reviewer).verdict(item)
    return next(
        event
        for event in reversed(review.events)
        if event.reviewer == reviewer and isinstance(action := event.action, Verdict)
        if (action == verdict if verdict else action.voice_preserved.keys() & item.takes)
    )


def _action(form: Form, review: ClipReview, step: Step, reviewer: Reviewer) -> Action:
    if step.kind == "answer":
        if len(form.choices) != len(step.versions):
            raise InputError("Choose an answer for each version.")
        hashes = (version.hash for version in step.versions)
        return Answer(
            question_id=step.item.id, choices=dict(zip(hashes, form.choices, strict=True))
        )
    if step.kind == "pick":
        return _pick(form, review, step, reviewer)
    return Lock() if step.kind == "lock" else _verdict(form, step)


def _pick(form: Form, review: ClipReview, step: Step, reviewer: Reviewer) -> Pick:
    record, _, take = version = step.versions[0]
    assert take is not None and record.splice is not None
    voices = candidates(review, version, reviewer)
    if "voice" not in form.model_fields_set or (form.voice or 0) >= len(voices):
        raise InputError("Pick one of the voices.")
    label = None if form.voice is None else voices[form.voice].label
    return Pick(take=take, voice=label, right=label == record.splice.to_speaker)


def _verdict(form: Form, step: Step) -> Verdict:
    item = step.item
    checks = (form.solvable, form.one_answer, form.options_match, *form.voice_preserved)
    if len(form.voice_preserved) != len(item.takes) or (None in checks and False not in checks):
        raise InputError("Answer every check, or say no to one.")
    voices = zip(item.takes, form.voice_preserved, strict=True)
    return Verdict(
        question_id=item.id,
        rows=tuple(version.hash for version in item.versions),
        solvable=form.solvable,
        one_answer=form.one_answer,
        options_match=form.options_match,
        voice_preserved={take: preserved for take, preserved in voices if preserved is not None},
        overlap=None if item.record.as_task().has_fixed_overlap else form.overlap,
        comment=form.comment.strip(),
    )
