import io
import json
import re
from dataclasses import replace

import pytest
import soundfile

from hearbuild.errors import InputError
from hearbuild.review.journal import Answer, Lock, Reviewer
from hearbuild.review.service import Form, OutOfTurnError, ReviewService
from hearbuild.review.steps import blind_step, candidates, judging_steps, shuffled, view_of
from standins.tones import pitch_of
from tests.review.reviewing import (
    FIRST,
    SECOND,
    THIRD,
    clip_with_most_pairs,
    copy_of,
    go_through_blind,
    judge,
    pairs_of,
    rebuild,
    state_of,
    undo,
)

GIVEAWAYS = re.compile(r"\b[SX]\d\b|original|hallucinated|hard_negative|gold|\"speakers\"|id9")


@pytest.mark.parametrize("preset", ["hear", "cash"])
def test_no_blind_view_names_a_speaker_an_answer_or_a_twin(tone_builds, tmp_path, preset):
    state = state_of(copy_of(tone_builds[preset], tmp_path))
    judge(state, SECOND, pairs_of(state)[0])
    clip = clip_with_most_pairs(state)
    views = go_through_blind(state, FIRST, clip)
    assert list(dict.fromkeys(view["kind"] for view in views)) == ["answer", "lock", "pick"]
    assert not GIVEAWAYS.search(json.dumps(views))
    assert GIVEAWAYS.search(json.dumps(ReviewService(state, FIRST).step(clip)))
    takes = {take for item in state.review(clip).items for take in item.takes}
    assert sum(view["kind"] == "pick" for view in views) == len(takes)


def test_a_blind_view_is_the_same_whichever_twin_comes_first(state):

    pair, clip = pairs_of(state)[0], clip_with_most_pairs(state)
    review = state.review(clip)
    one, other = (
        view_of(
            review, replace(blind_step(review, FIRST), versions=order), FIRST, state.prompts(clip)
        )
        | {"token": None}
        for order in (pair.versions, pair.versions[::-1])
    )
    assert one == other


def test_neither_the_original_nor_the_target_keeps_a_place(state):
    pair, review = pairs_of(state)[0], state.review(clip_with_most_pairs(state))
    twin = pair.versions[1]
    reviewers = [Reviewer(name=str(number), kind="program") for number in range(30)]
    assert {shuffled(pair, reviewer).index(twin) for reviewer in reviewers} == {0, 1}
    firsts = {candidates(review, twin, reviewer)[0].label for reviewer in reviewers}
    assert {twin.record.swap.to_speaker, twin.record.swap.from_speaker} <= firsts


def test_nobody_gets_ahead_of_their_turn(state):
    pair, clip = pairs_of(state)[0], clip_with_most_pairs(state)
    judge(state, SECOND, pair, solvable=False, comment="a hint")
    go_through_blind(state, FIRST, clip, until="pick")
    service, token = ReviewService(state, FIRST), judging_steps(state.review(clip))[0].token
    assert service.reopen(clip, pair.id)["kind"] == "pick"
    assert service.history() == []
    assert [each["name"] for each in service.team()["reviewers"]] == ["second"]
    with pytest.raises(OutOfTurnError):
        service.audio(clip, token, 0)
    with pytest.raises(OutOfTurnError):
        service.decide(Form(clip=clip, token=token, solvable=False))


def test_what_others_said_waits_for_a_verdict_of_ones_own(state):
    pair, clip = pairs_of(state)[0], clip_with_most_pairs(state)
    judge(state, SECOND, pair, solvable=False, comment="a hint")
    judge(state, THIRD, pair)
    service = ReviewService(state, FIRST)
    for until in ("lock", None):
        go_through_blind(state, FIRST, clip, until=until)
        shown = json.dumps([service.reopen(clip, pair.id), service.team(), service.history()])
        assert "a hint" not in shown and "said no" not in shown
    judge(state, FIRST, pair)
    assert "a hint" in json.dumps(service.reopen(clip, pair.id))


def test_the_teams_figures_do_not_tell_whether_to_undo_a_pick(several_swaps):
    state = state_of(several_swaps)
    clip = clip_with_most_pairs(state)
    for pair in pairs_of(state):
        judge(state, SECOND, pair)
    go_through_blind(state, FIRST, clip, until="pick")
    service, statuses = ReviewService(state, FIRST), state.statuses()
    before, view = service.team(), service.step(clip)
    service.decide(Form(clip=clip, token=view["token"], voice=None))
    assert view["count"] > 1 and state.statuses() != statuses
    assert service.team() == before


def test_undo_stops_where_it_would_let_a_reviewer_use_what_they_saw(state):
    clip = clip_with_most_pairs(state)
    last = go_through_blind(state, FIRST, clip, until="lock")[-1]
    assert undo(state, FIRST)["token"] == last["token"]
    for until in ("pick", None):
        go_through_blind(state, FIRST, clip, until=until)
        with pytest.raises(OutOfTurnError, match="final"):
            undo(state, FIRST)


@pytest.mark.parametrize(("is_locked", "left"), [(True, ["pick"]), (False, ["lock", "pick"])])
def test_answers_stored_under_one_lock_for_the_clip_still_count(state, is_locked, left):
    """Older servers asked the questions without twins among the others."""
    clip = clip_with_most_pairs(state)
    items = sorted(state.review(clip).items, key=lambda item: bool(item.takes))
    assert not items[0].takes
    for item in items:
        choices = {version.hash: version.record.answer_idx for version in item.versions}
        state.journal.add(FIRST, clip, Answer(question_id=item.id, choices=choices))
    if is_locked:
        state.journal.add(FIRST, clip, Lock())
    assert [view["kind"] for view in go_through_blind(state, FIRST, clip)] == left
    judge(state, FIRST, items[-1])
    assert state.statuses()[items[-1].id] == "approved"


def test_history_dates_a_question_that_fell_with_its_voice(state):
    judged, *others = pairs_of(state)
    judge(state, FIRST, judged, voice=False)
    rows = ReviewService(state, FIRST).history()
    assert len(rows) == 1 + sum(other.takes == judged.takes for other in others) > 1
    assert {row["time"] for row in rows} == {state.journal.events[-1].time.isoformat()}


def test_a_verdict_needs_every_check_or_a_no(state):
    with pytest.raises(InputError, match="every check"):
        judge(state, FIRST, pairs_of(state)[0], solvable=None)


@pytest.mark.parametrize("recipe", ["any_participant", "newcomer"])
def test_the_lineup_holds_the_target_once_among_distinct_voices(tone_corpus, tmp_path, recipe):

    short = ("clips.min_seconds=20", "clips.max_seconds=30", "limit_clips=8")
    rebuild(tone_corpus, tmp_path, f"swaps.recipes={recipe}", *short, preset="cash")
    state = state_of(tmp_path)
    clip = clip_with_most_pairs(state)
    go_through_blind(state, FIRST, clip, until="pick")
    service = ReviewService(state, FIRST)
    view = service.step(clip)
    take, *voices = (
        round(pitch_of(soundfile.read(io.BytesIO(service.audio(clip, view["token"], n)))[0]), -2)
        for n in range(1 + view["voices"])
    )
    assert len(set(voices)) == len(voices) >= 3
    service.decide(Form(clip=clip, token=view["token"], voice=voices.index(take)))
    assert state.journal.events[-1].action.right


def test_an_option_voice_is_played_from_where_the_prompt_has_it(state):
    review, step = next(
        (review, step)
        for review in map(state.review, state.queue.sizes)
        for step in judging_steps(review)
        if step.item.record.task == "CVA"
    )
    go_through_blind(state, FIRST, review.clip.id)
    view = ReviewService(state, FIRST).reopen(review.clip.id, step.item.id)
    samples = state.prompts(review.clip.id)[step.item.record.question_id].samples
    spans = [option["span"] for option in view["options"]]
    assert spans[-1][1] == pytest.approx(view["seconds"] - 0.5)
    right, quoted = (
        pitch_of(samples[round(16000 * start) : round(16000 * end)])
        for start, end in (spans[step.item.record.answer_idx], view["quoted"][0]["span"])
    )
    assert right == pytest.approx(quoted, abs=5)
