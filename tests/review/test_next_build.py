import shutil

import pytest
import soundfile

from hearbuild import BuildError, verify
from hearbuild.pipeline.kinds import take_down_in
from hearbuild.review.decisions import Remark, all_standings, overdue_rejections
from hearbuild.review.service import Form, ReviewService
from standins.tones import fake_build, write_tone_corpus
from tests.pipeline.test_regenerating import regenerate
from tests.releases import read_records
from tests.review.reviewing import (
    FIRST,
    PROGRAM,
    SHORT_CLIPS,
    copy_of,
    go_through_blind,
    history_of,
    judge,
    pairs_of,
    rebuild,
    remarks_in,
    settle_dispute,
    state_of,
    status_of,
    undo,
)

REQUIRED = "release.require_review=true"


def shipped(work):
    return {record.group_id for record in read_records(work)}


@pytest.mark.parametrize("preset", ["hear", "cash"])
def test_a_rejected_pair_leaves_whole_and_can_come_back(tone_corpus, tone_builds, tmp_path, preset):
    work = copy_of(tone_builds[preset], tmp_path)
    state, before = state_of(work), shipped(work)
    pair = max(pairs_of(state), key=lambda item: len(item.versions))
    judge(state, PROGRAM, pair, solvable=False)
    built = rebuild(tone_corpus, work, preset=preset)
    assert before - shipped(work) == {pair.id}
    assert any("left out 1 rejected" in note for note in built.notes)
    assert verify(built.release).passed
    undo(state, PROGRAM)
    rebuild(tone_corpus, work, preset=preset)
    assert shipped(work) == before


def test_only_what_a_person_approved_is_marked_and_relabelled(tone_corpus, work, state):
    approved, by_program = pairs_of(state)[:2]
    judge(state, FIRST, approved, overlap="overlap")
    judge(state, PROGRAM, by_program, overlap="overlap")
    assert verify(rebuild(tone_corpus, work).release).passed
    records = read_records(work)
    ids = [version.record.question_id for version in approved.versions]
    assert [record.question_id for record in records if record.reviewed] == ids
    assert [r.question_id for r in records if r.pair_id and r.overlap == "overlap"] == ids
    confirmed = {record.group_id for record in records if record.swap and record.swap.reviewed}
    assert confirmed == {pair.id for pair in pairs_of(state) if pair.takes == approved.takes}


def test_rows_held_back_for_review_can_still_be_reviewed(tone_corpus, work, state):
    first, second = pairs_of(state)[:2]
    judge(state, FIRST, first)
    judge(state, PROGRAM, second)
    assert verify(rebuild(tone_corpus, work, REQUIRED).release).passed
    assert shipped(work) == {first.id}
    judge(state, FIRST, second)
    rebuild(tone_corpus, work, REQUIRED)
    assert shipped(work) == {first.id, second.id}


def test_a_first_build_that_requires_review_says_what_to_do(tone_corpus, work):
    for folder in ("release", "review"):
        shutil.rmtree(work / folder)
    with pytest.raises(BuildError, match=r"No row is left.*not yet approved.*hearbuild review"):
        rebuild(tone_corpus, work, REQUIRED)
    assert ReviewService(state_of(work), FIRST).step()["kind"] == "answer"


def test_decisions_made_on_a_release_without_a_queue_hold(tone_corpus, work):
    shutil.rmtree(work / "review")
    state = state_of(work)
    items = state.review(pairs_of(state)[0].record.clip_id).items
    for item in items:
        judge(state, FIRST, item)
    rebuild(tone_corpus, work, REQUIRED)
    assert shipped(work) == {item.id for item in items}


def test_a_decision_does_not_cover_changed_audio(tone_corpus, tmp_path):
    corpus, work = shutil.copytree(tone_corpus, tmp_path / "corpus"), tmp_path / "work"
    rebuild(corpus, work, *SHORT_CLIPS)
    state = state_of(work)
    pair = pairs_of(state)[0]
    judge(state, FIRST, pair)
    file = corpus / f"wav/{pair.record.recording_id}.wav"
    samples, rate = soundfile.read(file, dtype="int16")
    samples[round((pair.record.clip_start + 1) * rate)] += 1
    soundfile.write(file, samples, rate)
    assert any("has changed or gone" in note for note in rebuild(corpus, work, *SHORT_CLIPS).notes)
    assert {record.group_id for record in read_records(work) if record.reviewed} == {pair.id}

    notes = rebuild(corpus, work, *SHORT_CLIPS, "release.keep_rows=false").notes
    assert pair.id in shipped(work)
    assert not any(record.reviewed for record in read_records(work))
    assert any("changed in audio or text" in note for note in notes)
    state.refresh()
    assert status_of(state, pair) == "open"


def test_a_decision_does_not_cover_a_changed_question(work, state):
    pair = next(pair for pair in pairs_of(state) if " the " in pair.record.question)
    judge(state, FIRST, pair)
    queue = work / "review/queue.jsonl"
    queue.write_text(queue.read_text().replace(" the ", " a "))
    state.refresh()
    assert status_of(state, pair) == "open"


def test_a_rejected_question_does_not_come_back_in_other_words(tone_corpus, work, state, tmp_path):
    pair = next(pair for pair in pairs_of(state) if pair.record.task == "IR")
    judge(state, FIRST, pair, one_answer=False)
    (wordings := tmp_path / "wordings.yaml").write_text("IR: ['We hear {0} What more from them?']")
    rebuild(tone_corpus, work, f"questions.wordings=[{wordings}]")
    assert pair.id not in shipped(work)
    state.refresh()
    (queued,) = (item for item in pairs_of(state) if item.id == pair.id)
    assert queued.record.question.startswith("We hear")
    judge(state, FIRST, queued)
    assert status_of(state, queued) == "approved"


def test_a_matched_control_is_confirmed_like_any_take(tone_corpus, tmp_path):
    work, controlled = tmp_path, ("swaps.matched_control=true", *SHORT_CLIPS)
    rebuild(tone_corpus, work, *controlled)
    state = state_of(work)
    judge(state, FIRST, pairs_of(state)[0])
    rebuild(tone_corpus, work, *controlled, REQUIRED)
    original, twin = read_records(work)
    assert original.control.reviewed and twin.swap.reviewed

    # A no to the control's voice alone takes the pair out, and is told as such.
    state.refresh()
    pair = next(pair for pair in pairs_of(state) if pair.id == twin.pair_id)
    go_through_blind(state, PROGRAM, pair.record.clip_id)
    service = ReviewService(state, PROGRAM)
    view = service.reopen(pair.record.clip_id, pair.id)
    control, swap = (version["take"] for version in view["versions"])
    assert control["from"] == control["to"] == swap["from"] != swap["to"]
    service.decide(Form(clip=view["clip"], token=view["token"], voice_preserved=[False, True]))
    row = history_of(state, FIRST)[pair.id]
    assert (row["status"], row["dispute"]) == ("rejected", "unsettled")
    assert remarks_in(row)[0] == ("script (program)", "said no to the voice", "")
    rebuild(tone_corpus, work, *controlled)
    assert pair.id not in shipped(work)


def test_a_no_to_a_shared_take_is_explained_and_overruled_in_another_clip(tmp_path):
    # With so little audio, the clips must overlap to reach the target.
    corpus, work = write_tone_corpus(tmp_path / "corpus", recordings=1, turns=28), tmp_path / "work"

    def build():
        settings = ("preset=cash", "questions.mix={Reasoning: 1}", "target_negatives=10")
        fake_build(corpus, work, *settings, *SHORT_CLIPS)

    build()
    state = state_of(work)
    takes = (state.sharing(r.swap.take_id) for r in read_records(work) if r.swap)
    sharing = next(own for own in takes if len({asked.clip for asked in own.values()}) > 1)
    here, there, *_ = (
        next(item for item in state.review(clip).items if item.id == name)
        for clip, name in {asked.clip: name for name, asked in sharing.items()}.items()
    )
    judge(state, PROGRAM, here, voice=False, comment="robotic")
    why = f"said no to the same voice in question {here.id}"
    unopened = all_standings(state)[there.id]
    assert (unopened.status, unopened.remarks) == ("rejected", [Remark("script (program)", why)])
    go_through_blind(state, PROGRAM, there.record.clip_id)
    view = ReviewService(state, PROGRAM).reopen(there.record.clip_id, there.id)
    assert view["refused_elsewhere"] and len(sharing) in view["sharing"]

    settle_dispute(state, FIRST, there)
    build()
    assert there.id in {record.group_id for record in read_records(work) if record.reviewed}
    row = history_of(state, FIRST)[there.id]
    assert remarks_in(row)[0] == ("script (program)", f"{why} (overruled)", "")

    # A no to the voice in a clip that is held back also reaches the released ones.
    state.refresh()
    for item in state.review(here.record.clip_id).items:
        judge(state, FIRST, item, solvable=False)
    build()
    assert here.id not in shipped(work) and there.id in shipped(work)
    assert not overdue_rejections(work)
    state.refresh()
    judge(state, FIRST, here, voice=False)
    assert state.statuses()[there.id] == "rejected"
    assert overdue_rejections(work)
    build()
    assert shipped(work).isdisjoint(sharing)


def test_a_running_review_follows_a_takedown(work, state):
    pair = pairs_of(state)[0]
    judge(state, FIRST, pair)
    (other,) = {record.recording_id for record in read_records(work)} - {pair.record.recording_id}
    take_down_in(work, [], [other])
    state.refresh()
    served = {item.id for clip in state.queue.sizes for item in state.review(clip).items}
    assert served == shipped(work)
    assert status_of(state, pair) == "approved"


def test_regeneration_heeds_the_decisions_of_the_first_folder(work, state, tmp_path):
    approved, rejected = pairs_of(state)[:2]
    judge(state, FIRST, approved)
    judge(state, FIRST, rejected, solvable=False)
    records = read_records(regenerate(work, tmp_path / "again", []).release)
    assert rejected.id not in {record.group_id for record in records}
    assert {record.group_id for record in records if record.reviewed} == {approved.id}


def test_an_export_waits_until_a_rejection_is_applied(cli, tone_corpus, work, state, tmp_path):
    def export():
        return cli("export", work, "--format", "annotations", "--out", tmp_path / "open")

    judge(state, PROGRAM, pairs_of(state)[0], solvable=False)
    assert "still holds 1 questions that reviewers have rejected" in export().stderr
    assert not (tmp_path / "open").exists()
    rebuild(tone_corpus, work)
    assert export().returncode == 0
