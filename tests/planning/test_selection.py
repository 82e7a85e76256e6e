from collections import Counter

import pytest

from hearbuild.corpora import read_corpora
from hearbuild.planning.planner import make_plan
from hearbuild.planning.selection import choose_rows, swaps_to_make
from hearbuild.questions import answer
from hearbuild.settings import load_settings
from standins.gates import run_gates
from tests.planning.plans import plan_of
from tests.questions.meetings import meeting


def tasks_of(rows):
    return Counter(row.question.task.name for row in rows)


def test_spares_are_tried_in_turn_until_the_clip_has_what_it_wants():
    plan = plan_of("questions.mix=all", "preset=cash", "questions.balance=false")
    clip_plan = plan.clips[0]
    first, second, third, *_ = clip_plan.swaps

    def to_make(outcomes):
        return {swap for clip, swap in swaps_to_make(plan, outcomes) if clip == clip_plan.clip}

    assert to_make({}) == {first, second}
    assert to_make({first.id: True}) == {second}
    assert to_make({first.id: True, second.id: False}) == {third}
    assert not to_make({second.id: True, third.id: True})
    assert not to_make({swap.id: False for swap in clip_plan.swaps})


@pytest.mark.parametrize("preset", ["hear", "cash"])
def test_only_passed_swaps_reach_the_rows(preset):
    plan = plan_of("questions.mix=all", f"preset={preset}")
    outcomes = run_gates(plan)
    rows = choose_rows(plan, outcomes).rows
    assert not all(outcomes.values())
    assert all(outcomes[row.swap.id] for row in rows if row.swap)
    assert all(answer(row.question, row.timeline) == row.answer_idx for row in rows)
    assert sum(bool(row.swap) for row in rows) > 50
    assert not any(row.swap for row in choose_rows(plan, {}).rows)


def test_a_build_in_which_all_passes_is_the_plan():
    plan = plan_of()
    outcomes = run_gates(plan, lambda swap: 1)
    rows = choose_rows(plan, outcomes).rows
    assert rows == choose_rows(plan, None).rows
    assert outcomes.keys() == {row.swap.id for row in rows if row.swap}


def test_cash_drops_an_original_that_lost_its_hard_negatives_unless_told_to_keep_it():
    def left(*assignments):
        plan = plan_of("preset=cash", "questions.mix={IR: 1, CVA: 1}", *assignments)
        return tasks_of(choose_rows(plan, run_gates(plan, lambda swap: 0)).rows)

    assert not left()
    assert left("questions.keep_unpaired=true").keys() == {"IR", "CVA"}


def test_a_target_is_topped_up_after_rejections_and_makes_no_more_swaps_than_it_needs():
    plan = plan_of("target_rows=41", "questions.mix={IR: 1, VCA: 1}", "swaps.spares=0")
    assert len(swaps_to_make(plan, {})) == 10
    outcomes = run_gates(plan, lambda swap: 0.7)
    selection = choose_rows(plan, outcomes)
    assert tasks_of(selection.rows) == {"IR": 20, "VCA": 21}
    assert sum(outcomes.values()) == 10 < len(outcomes)


def test_a_quota_that_cannot_be_met_is_reported_and_not_padded():
    selection = choose_rows(plan_of("target_rows=200", "questions.mix={VC: 9, VCA: 1}"), None)
    tasks = tasks_of(selection.rows)
    assert tasks["VCA"] == 20
    note = f"VC has only {tasks['VC']} rows, where its weight in questions.mix calls for 180."
    assert note in " ".join(selection.notes)


def test_the_mix_holds_without_a_target():
    tasks = tasks_of(choose_rows(plan_of("questions.mix={ir: 1, VCA: 2}", count=12), None).rows)
    assert 1.4 < tasks["VCA"] / tasks["IR"] < 2.2


def test_questions_a_clip_can_be_limited():
    rows = choose_rows(plan_of("questions.mix=all", "questions.per_clip=3"), None).rows
    assert max(Counter(row.clip.id for row in rows if not row.swap).values()) == 3


@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_the_overlap_share_is_met(share):
    plan = plan_of("questions.mix={Attribution: 1}", f"questions.overlap_share={share}")
    labels = [row.overlap for row in choose_rows(plan, None).rows]
    assert labels.count("overlap") / len(labels) == pytest.approx(share, abs=0.05)


def test_an_overlap_share_that_cannot_be_met_is_reported():
    plan = plan_of("preset=cash", "questions.mix={CVA: 1}", "questions.overlap_share=0.5")
    assert "questions.overlap_share=0.5 cannot be met for CVA." in choose_rows(plan, None).notes


def test_overlapping_clips_do_not_repeat_a_question():
    plan = plan_of("preset=cash", "questions.mix={CVA: 1}", "clips.stride=15", count=2)
    twins = [row for row in choose_rows(plan, None).rows if row.swap]
    asked = [(row.clip.utterances[row.question.anchors[0]], row.swap.target) for row in twins]
    assert len(set(asked)) == len(asked) > 20


def test_one_short_meeting_keeps_its_rows():
    settings = load_settings(None, ["clips.max_seconds=60", "clips.min_seconds=20"])
    selection = choose_rows(make_plan([meeting(3, seconds=240)], settings), None)
    assert sum(row.variant == "hallucinated" for row in selection.rows) >= 10
    assert "CVA gives no row: it needs five voices" in " ".join(selection.notes)


def test_a_note_names_every_task_that_gives_no_row():
    settings = load_settings(None, ["preset=cash", "clips.max_seconds=60", "target_negatives=3"])
    selection = choose_rows(make_plan([meeting(3, seconds=240)], settings), None)
    asked = {row.question.task.name for row in selection.rows}
    idle = {task.name for task in settings.tasks} - asked
    notes = [note for note in selection.notes if "gives no row" in note]
    assert {note.split()[0] for note in notes} == idle
    assert any("to keep to the release's size" in note for note in notes)


def test_read_speech_gives_twenty_pairs_when_half_the_swaps_fail(real_data):
    settings = load_settings(None, [f"corpora.voxmm={real_data / 'readers'}", "split=all"])
    plan = make_plan(read_corpora(settings, need_audio=False).recordings, settings)
    assert sum(bool(row.swap) for row in choose_rows(plan, run_gates(plan)).rows) >= 20
