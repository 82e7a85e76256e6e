"""All that a reviewer can ask for or do. It alone decides what they may see."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from itertools import takewhile
from typing import Annotated, Literal

from pydantic import BaseModel, Field, StrictBool

from hearbuild.errors import HearbuildError, InputError
from hearbuild.questions.question import LETTERS
from hearbuild.review.clips import ClipReview, ReviewItem, Status
from hearbuild.review.decisions import standings, summarise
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
    judging_steps,
    next_step,
    open_steps,
    sound,
    view_of,
    wav,
)
from hearbuild.storage.hashing import digest

_MAX_COMMENT_LENGTH = 2000
_BEHIND = "The page was behind: another tab, or an earlier try, has saved something since."

Preference = Literal["new", "second"]
"""Clips that nobody else has started, or a second opinion on those that others have judged."""

_Index = Annotated[int, Field(ge=0, strict=True)]


class OutOfTurnError(HearbuildError):
    """What was asked for is not open to this reviewer now."""


class Write(BaseModel):
    """A request that changes what is stored."""

    version: str | None = None  # of the view that it was made from; None checks nothing


class UndoForm(Write):
    """A request to take back the reviewer's last decision."""

    last_decision: str | None  # null in a view from before the first decision


class Form(Write):
    """What a reviewer entered in one step. Lists are in the order that the step showed."""

    clip: str
    token: str
    choices: tuple[Annotated[_Index, Field(lt=len(LETTERS))] | None, ...] = ()
    voice: _Index | None = None
    solvable: StrictBool | None = None
    one_answer: StrictBool | None = None
    options_match: StrictBool | None = None
    voice_preserved: tuple[StrictBool | None, ...] = ()
    overlap: Overlap | None = None
    comment: Annotated[str, Field(max_length=_MAX_COMMENT_LENGTH)] = ""
    settles: tuple[str, ...] = ()  # the keys of the objections that the reviewer has weighed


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
        """The step that judges this question, or a blind step that must come before it."""
        review = self._review(clip_id)
        steps = open_steps(review, self._reviewer)
        return self._view(review, next((s for s in steps if s.item.id == question_id), steps[0]))

    def audio(self, clip_id: str, token: str, number: int) -> bytes:
        """One of the sounds of the step with this token as WAV, if that step is open."""
        review, step = self._open(clip_id, token)
        try:
            return wav(sound(review, step, self._reviewer, self._state.prompts(clip_id), number))
        except IndexError as error:
            raise OutOfTurnError("This step has no such audio.") from error

    def decide(self, form: Form) -> None:
        """Stores what the reviewer entered in a step, once however often it is sent."""
        review, journal = self._review(form.clip), self._state.journal
        item = next((s.item for s in judging_steps(review) if s.token == form.token), None)

        def concerns(event: Event) -> bool:
            action = event.action
            if isinstance(action, Undo) and action.event in journal.written:
                action = journal.written[action.event].action
            if item and isinstance(action, Verdict) and action.question_id != item.id:
                return event.clip_id == form.clip and bool(
                    action.voice_preserved.keys() & item.takes
                )
            return event.clip_id == form.clip

        def store(event_id: str | None) -> None:
            current, step = self._open(form.clip, form.token)
            action = _action(form, current, step, self._reviewer)
            if form.settles and isinstance(action, Verdict) and item:
                action = self._settling(action, form.settles, review, item)
            last = next(self._own_events(), None)
            # With no version, only its content shows that a request is a repeat.
            if event_id or not last or last.action != action:
                journal.add(self._reviewer, form.clip, action, event_id)

        self._write_once(form, concerns, store)

    def undo(self, form: UndoForm) -> View:
        """Takes back the last decision, unless what came after it has given its answer away."""
        self._write_once(form, lambda _: True, lambda event_id: self._take_back(form, event_id))
        event = self._state.journal.written[form.last_decision or ""]
        action, review = event.action, self._review(event.clip_id)
        if not isinstance(action, Answer | Verdict):
            return self.step(event.clip_id) | {"undone": {"what": "pick of a voice"}}
        asked = next((i.record.question for i in review.items if i.id == action.question_id), None)
        if isinstance(action, Answer):
            return self.step(event.clip_id) | {"undone": {"what": "answer", "question": asked}}
        view = self.reopen(event.clip_id, action.question_id)
        # Where an earlier verdict stands again, so does its own comment.
        is_blank = view.get("question_id") == action.question_id and not view["earlier"]
        return view | {
            "undone": {"what": "rejection" if action.rejects else "verdict", "question": asked},
            "undone_comment": action.comment if is_blank else "",
        }

    def history(self) -> list[View]:
        """The reviewer's own verdicts, newest first."""
        places = {event.id: place for place, event in enumerate(self._own_events())}
        reviews = [self._state.review(name) for name in {e.clip_id for e in self._own_events()}]
        rows, found = [], standings(self._state, reviews)
        for review in reviews:
            opinions, decisions = review.opinions[self._reviewer], review.decisions(self._reviewer)
            for item in (item for item in review.items if item.id in opinions):
                # It can lack a verdict of its own, and be rejected by a no to its voice.
                if verdict := decisions.verdict(item):
                    event = review.event_of(verdict)
                else:
                    event = review.last_on(self._reviewer, *item.takes)
                row = asdict(found[item.id]) | {
                    "row_ids": [version.record.question_id for version in item.versions],
                    "opinion": opinions[item.id],
                    "comment": verdict.comment if verdict else "",
                    "time": event.time.isoformat(),
                }
                rows.append((places[event.id], row))
        # By the journal, which also orders equal times. The page's dates stop at milliseconds.
        return [row for _, row in sorted(rows, key=lambda placed: placed[0])]

    def team(self) -> View:
        """Everyone's progress and disagreements.

        Of a disagreement that this reviewer has not judged, it tells only where it is.
        """
        state, shown, unjudged = self._state, [], []
        for name, standing in standings(state, state.reviews()).items():
            if name in state.review(standing.clip).opinions.get(self._reviewer, ()):
                if standing.dispute or standing.has_lost_approval:
                    shown.append(asdict(standing))
            elif standing.dispute == "unsettled":
                unjudged.append({"clip": standing.clip, "question_id": name})
        summary = summarise(state, self._statuses_without_open_picks())
        return asdict(summary) | {"disagreements": shown, "unjudged": unjudged}

    def _write_once(
        self, request: Write, concerns: Callable[[Event], bool], store: Callable[[str | None], None]
    ) -> None:
        """Calls `store` with the new event's id, unless the request is a repeat or is out of date.

        It is out of date if the reviewer has written something that `concerns` it since its view.
        The id is a hash of the request, so the page can send it again without knowing its fate.
        """
        if request.version is None:
            return store(None)
        event_id = digest(self._reviewer.model_dump(), request.model_dump(mode="json"), length=32)
        unseen = takewhile(lambda event: event.id != request.version, self._own_writes())
        if (latest := next(filter(concerns, unseen), None)) is None:
            return store(event_id)
        if latest.id != event_id:
            raise OutOfTurnError(_BEHIND)
        return None

    def _take_back(self, form: UndoForm, event_id: str | None) -> None:
        event = next(self._own_events(), None)
        if event is None:
            raise OutOfTurnError("There is nothing to undo.")
        if form.last_decision != event.id:
            raise OutOfTurnError(_BEHIND)
        action, review = event.action, self._review(event.clip_id)
        is_still_blind = isinstance(action, Answer) or (
            isinstance(action, Pick) and blind_step(review, self._reviewer) is not None
        )
        if not is_still_blind and not isinstance(action, Verdict):
            raise OutOfTurnError(
                "Locked answers and finished voice picks are final. Earlier verdicts can be "
                "changed under History."
            )
        self._state.journal.add(self._reviewer, event.clip_id, Undo(event=event.id), event_id)

    def _settling(
        self, verdict: Verdict, weighed: tuple[str, ...], review: ClipReview, item: ReviewItem
    ) -> Verdict:
        """The verdict as one that settles a disagreement. It overrules only the noes `weighed`."""
        if not self._reviewer.is_person:
            raise InputError("Only a person can settle a disagreement.")
        if not review.decisions(self._reviewer).opinion(item):
            raise OutOfTurnError("Give a verdict of your own before you settle a disagreement.")
        keys = [each.key for each in self._state.objections().get(item.id, ())]
        overrules = () if verdict.rejects else tuple(key for key in keys if key in weighed)
        return verdict.model_copy(update={"settles": True, "overrules": overrules})

    def _statuses_without_open_picks(self) -> dict[str, Status]:
        """The statuses as they were before the picks that the reviewer can still undo.

        An approval that came or went with a pick would tell whether to undo that pick.
        """
        statuses = self._state.statuses()
        for review in self._state.reviews():
            if review.decisions(self._reviewer).picks and blind_step(review, self._reviewer):
                events = [
                    event
                    for event in review.events
                    if event.reviewer != self._reviewer or not isinstance(event.action, Pick)
                ]
                before = replace(review, events=events).statuses
                statuses |= {name: before[name] for name in before if statuses[name] != "rejected"}
        return statuses

    def _own_writes(self) -> Iterator[Event]:
        """The reviewer's events, newest first, with the undos and what they took back."""
        events = reversed(self._state.journal.written.values())
        return (event for event in events if event.reviewer == self._reviewer)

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
        view = view_of(review, step, self._reviewer, prompts)
        if step.kind == "judge":
            view |= self._beyond(review, step.item)
        return self._framed(view)

    def _beyond(self, review: ClipReview, item: ReviewItem) -> View:
        """What other questions and reviewers have to do with a verdict on this one."""
        sharing = [
            len(self._state.sharing(record.splice.take_id))
            or sum(take in other.takes for other in review.items)
            for record, _, take in item.versions
            if take and record.splice
        ]
        objections = self._state.objections().get(item.id, ())
        # What the others said waits for a verdict of the reviewer's own.
        has_judged = review.decisions(self._reviewer).opinion(item) is not None
        return {
            "sharing": sharing,
            "standing": asdict(standings(self._state, [review])[item.id]) if has_judged else None,
            "refused_elsewhere": any(
                each.event.reviewer == self._reviewer and each.event.clip_id != review.clip.id
                for each in objections
                if each.key not in review.overruled
            ),
        }

    def _framed(self, view: View) -> View:
        """The view with what every step shows: the reviewer, their progress and its version."""
        state = self._state
        done = sum(len(review.opinions.get(self._reviewer, ())) for review in state.reviews())
        total = sum(size.questions for size in state.queue.sizes.values())
        return view | {
            "reviewer": self._reviewer.model_dump(),
            "done": done,
            "total": total,
            "version": next((event.id for event in self._own_writes()), ""),
            "last_decision": next((event.id for event in self._own_events()), None),
        }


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
