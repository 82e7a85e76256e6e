"""From what the page sends to what is stored."""

from typing import Annotated

from pydantic import BaseModel, Field, StrictBool

from hearbuild.errors import InputError
from hearbuild.questions.question import LETTERS
from hearbuild.review.case import ClipReview
from hearbuild.review.events import Action, Answer, Lock, Overlap, Pick, Reviewer, Verdict
from hearbuild.review.sounds import candidates
from hearbuild.review.steps import Step

MAX_COMMENT_LENGTH = 2000

_Index = Annotated[int, Field(ge=0, strict=True)]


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


def action_of(form: Form, case: ClipReview, step: Step, reviewer: Reviewer) -> Action:
    if step.kind == "answer":
        if len(form.choices) != len(step.versions):
            raise InputError("Choose an answer for each version.")
        hashes = (version.hash for version in step.versions)
        return Answer(
            question_id=step.item.id, choices=dict(zip(hashes, form.choices, strict=True))
        )
    if step.kind == "pick":
        return _pick(form, case, step, reviewer)
    return Lock() if step.kind == "lock" else _verdict(form, step)


def _pick(form: Form, case: ClipReview, step: Step, reviewer: Reviewer) -> Pick:
    record, _, take = version = step.versions[0]
    assert take is not None and record.splice is not None
    voices = candidates(case, version, reviewer)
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
