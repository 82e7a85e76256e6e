"""All that a reviewer can ask for or do. It alone decides what they may see."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Literal

from hearbuild.errors import HearbuildError
from hearbuild.review.agreement import summarise
from hearbuild.review.case import ClipReview
from hearbuild.review.events import Answer, Event, Pick, Reviewer, Undo, Verdict
from hearbuild.review.forms import Form, action_of
from hearbuild.review.sounds import sound, wav
from hearbuild.review.state import ReviewState
from hearbuild.review.steps import Step, blind_step, next_step, open_steps
from hearbuild.review.views import View, view_of

Preference = Literal["new", "second"]
"""Clips that nobody else has started, or a second opinion on those that others have."""


class OutOfTurnError(HearbuildError):
    """What was asked for is not open to this reviewer now."""


class ReviewService:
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
                case = self._state.case(name)
                if step := next_step(case, self._reviewer):
                    return self._view(case, step)
            except HearbuildError as error:
                return self._framed({"kind": "trouble", "clip": name, "message": str(error)})
        return self._framed({"kind": "done"})

    def reopen(self, clip_id: str, question_id: str) -> View:
        case = self._case(clip_id)
        steps = open_steps(case, self._reviewer)
        return self._view(case, next((s for s in steps if s.item.id == question_id), steps[0]))

    def audio(self, clip_id: str, token: str, number: int) -> bytes:
        case, step = self._open(clip_id, token)
        try:
            return wav(sound(case, step, self._reviewer, self._state.prompts(clip_id), number))
        except IndexError as error:
            raise OutOfTurnError("This step has no such audio.") from error

    def decide(self, form: Form) -> None:
        case, step = self._open(form.clip, form.token)
        action = action_of(form, case, step, self._reviewer)
        self._state.journal.add(self._reviewer, form.clip, action)

    def undo(self) -> View:
        """Takes back the last decision, unless what came after it has given its answer away."""
        event = next(self._own_events(), None)
        if event is None:
            raise OutOfTurnError("There is nothing to undo.")
        action, case = event.action, self._case(event.clip_id)
        is_still_blind = isinstance(action, Answer) or (
            isinstance(action, Pick) and blind_step(case, self._reviewer) is not None
        )
        if not is_still_blind and not isinstance(action, Verdict):
            raise OutOfTurnError(
                "Locked answers and finished voice picks are final. Earlier verdicts can be "
                "changed under History."
            )
        self._state.journal.add(self._reviewer, event.clip_id, Undo(event=event.id))
        if isinstance(action, Verdict):
            return self.reopen(event.clip_id, action.question_id)
        return self.step(event.clip_id)

    def history(self) -> list[View]:
        """The reviewer's own verdicts, newest clip first."""
        rows = []
        for clip_id in dict.fromkeys(event.clip_id for event in self._own_events()):
            case = self._state.case(clip_id)
            opinions, sheet = case.opinions[self._reviewer], case.sheets[self._reviewer]
            rows += [
                {
                    "clip": clip_id,
                    "question_id": item.id,
                    "question": item.record.question,
                    "opinion": opinions[item.id],
                    "status": case.statuses[item.id],
                    "comment": verdict.comment if (verdict := sheet.verdict(item)) else "",
                }
                for item in case.items
                if item.id in opinions
            ]
        return rows

    def team(self) -> View:
        return asdict(summarise(self._state))

    def _own_events(self) -> Iterator[Event]:
        events, queued = reversed(self._state.journal.events), self._state.queue.sizes
        return (e for e in events if e.reviewer == self._reviewer and e.clip_id in queued)

    def _clips_in_turn(self, current: str | None, skipped: tuple[str, ...]) -> list[str]:
        sizes, by_clip = self._state.queue.sizes, self._state.journal.by_clip

        def rank(clip_id: str) -> tuple[bool, ...]:
            reviewers = {event.reviewer for event in by_clip.get(clip_id, ())}
            is_taken = any(reviewer.is_person for reviewer in reviewers)
            return (
                clip_id != current,
                self._reviewer not in reviewers,
                is_taken != (self._prefer == "second"),
                not sizes[clip_id].pairs,
            )

        return sorted((name for name in sizes if name not in skipped), key=rank)

    def _case(self, clip_id: str) -> ClipReview:
        if clip_id not in self._state.queue.sizes:
            raise OutOfTurnError("That clip is no longer in the build.")
        return self._state.case(clip_id)

    def _open(self, clip_id: str, token: str) -> tuple[ClipReview, Step]:
        case = self._case(clip_id)
        for step in open_steps(case, self._reviewer):
            if step.token == token:
                return case, step
        raise OutOfTurnError("That step is over, or a new build has changed its audio.")

    def _view(self, case: ClipReview, step: Step) -> View:
        prompts = self._state.prompts(case.clip.id)
        return self._framed(view_of(case, step, self._reviewer, prompts))

    def _framed(self, view: View) -> View:
        state = self._state
        done = sum(len(case.opinions.get(self._reviewer, ())) for case in state.cases())
        total = sum(size.questions for size in state.queue.sizes.values())
        return view | {"reviewer": self._reviewer.model_dump(), "done": done, "total": total}
