"""Scripted reviewers. One that claims to be a person exists only in a test's own folder."""

import shutil

from hearbuild.review.journal import Reviewer, ReviewFolder
from hearbuild.review.queue import ReviewState
from hearbuild.review.service import Form, ReviewService, UndoForm
from hearbuild.review.steps import blind_step, candidates
from hearbuild.storage.workfolder import WorkFolder
from standins.tones import fake_build

HOSTILE = '=1+1 <script>alert(1)</script><img src=x onerror="alert(2)">'

SHORT_CLIPS = ("clips.min_seconds=18", "clips.max_seconds=25")  # for a quick build

FIRST = Reviewer(name="first", kind="person")
SECOND = Reviewer(name="second", kind="person")
THIRD = Reviewer(name="third", kind="person")
PROGRAM = Reviewer(name="script", kind="program")


def copy_of(built, folder):
    return shutil.copytree(built.release.parent, folder / "work")


def rebuild(corpus, work, *assignments, preset="hear", **options):
    return fake_build(corpus, work, f"preset={preset}", "limit_clips=4", *assignments, **options)


def state_of(work):
    return ReviewState(ReviewFolder(WorkFolder(work)))


def clip_with_most_pairs(state):
    return max(state.queue.sizes, key=lambda name: state.queue.sizes[name].pairs)


def go_through_blind(state, reviewer, clip, picks_right=True, until=None):
    """Gives the right answers. Returns the views that the reviewer was shown."""
    service, views = ReviewService(state, reviewer), []
    while (step := blind_step(state.review(clip), reviewer)) and step.kind != until:
        views.append(service.step(clip))
        form = {"choices": [version.record.answer_idx for version in step.versions]}
        if step.kind == "pick":
            version = step.versions[0]
            voices = candidates(state.review(clip), version, reviewer)
            is_right = [voice.label == version.record.splice.to_speaker for voice in voices]
            form = {"voice": is_right.index(picks_right)}
        service.decide(Form(clip=clip, token=step.token, **form))
    return views


def judge(state, reviewer, item, picks_right=True, voice=True, **checks):
    clip = item.record.clip_id
    go_through_blind(state, reviewer, clip, picks_right)
    service = ReviewService(state, reviewer)
    form = {"solvable": True, "one_answer": True, "options_match": True} | checks
    token = service.reopen(clip, item.id)["token"]
    service.decide(Form(clip=clip, token=token, voice_preserved=[voice] * len(item.takes), **form))


def settle_dispute(state, reviewer, item, **checks):
    """With a second verdict, once the first has brought the others' into view."""
    judge(state, reviewer, item, **checks)
    view = ReviewService(state, reviewer).reopen(item.record.clip_id, item.id)
    judge(state, reviewer, item, settles=view["standing"]["objections"], **checks)


def history_of(state, reviewer):
    return {row["question_id"]: row for row in ReviewService(state, reviewer).history()}


def remarks_in(row):
    return [tuple(remark.values()) for remark in row["remarks"]]


def undo(state, reviewer):
    service = ReviewService(state, reviewer)
    return service.undo(UndoForm(**service.step()))


def pairs_of(state):
    return [item for item in state.review(clip_with_most_pairs(state)).items if item.takes]


def status_of(state, item):
    return state.review(item.record.clip_id).statuses[item.id]
