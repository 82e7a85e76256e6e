"""Plans that must reach a number of rows or of hard negatives."""

from collections import Counter, defaultdict
from functools import cache
from itertools import combinations

import pytest

from hearbuild import InputError
from hearbuild.planning.planner import make_plan
from hearbuild.planning.selection import choose_rows, plan_to_target
from hearbuild.questions import answer
from hearbuild.recipes import Recipe
from hearbuild.settings import load_settings
from standins.gates import run_gates
from tests.planning.plans import meetings, plan_of


@cache
def planned(*assignments, count=2):
    def make(settings, to_target):
        # Each allows every swap.
        recipes = [Recipe(name, lambda candidates: candidates) for name in settings.swaps.recipes]
        return make_plan(meetings(count), settings, recipes, to_target=to_target)

    return plan_to_target(load_settings(None, assignments), make)


def twins_in(rows):
    return [row for row in rows if row.swap]


def assert_no_padding(rows):
    topics, clips, sounds = Counter(), defaultdict(set), defaultdict(set)
    for row in twins_in(rows):
        said, take = row.clip.utterances, row.swap.take_id
        topics[take, row.question.task.name, frozenset(said[n] for n in row.question.anchors)] += 1
        clips[take].add(row.clip.id)
        sounds[take].add((row.swap.id, said[row.swap.utterance], row.swap.target))
    assert set(topics.values()) == {1}
    assert {len(own) for own in sounds.values()} == {1}
    assert 1 < max(map(len, clips.values())) <= 3
    assert max(Counter(row.pair_id for row in twins_in(rows)).values()) <= 3
    assert all(answer(row.question, row.timeline) == row.answer_idx for row in rows)


CASH = ("preset=cash", "target_negatives=150")


def test_a_target_of_negatives_is_met_exactly_by_takes_that_clips_share():
    rows = list(planned(*CASH)[1].rows)
    assert len(twins_in(rows)) == 150
    assert_no_padding(rows)
    assert {row.question.task.taxonomy for row in rows if not row.swap} > {"Reasoning"}


def test_sharing_needs_fewer_takes():
    def takes(*more):
        return len({row.swap.take_id for row in twins_in(planned(*CASH, *more)[1].rows)})

    assert takes() < 0.9 * takes("clips.layers=1")


def test_the_target_is_topped_up_after_failed_gates():
    plan, _ = planned(*CASH)
    outcomes = run_gates(plan, lambda swap: 0.6)
    rows = list(choose_rows(plan, outcomes).rows)
    used = {row.swap.id for row in twins_in(rows)}
    assert len(twins_in(rows)) == 150
    assert all(outcomes[name] for name in used) and not all(outcomes.values())
    assert len(used) > 0.9 * sum(outcomes.values())
    assert_no_padding(rows)


def test_a_build_in_which_all_passes_makes_about_the_planned_takes():
    plan, selection = planned(*CASH)
    outcomes = run_gates(plan, lambda swap: 1)
    first_choice = {row.swap.id for row in twins_in(selection.rows)}
    assert first_choice <= outcomes.keys() and len(outcomes) < 1.1 * len(first_choice)


def test_a_build_whose_spares_run_out_says_so():
    plan, first = planned(*CASH)
    passing = {row.swap.id for row in twins_in(first.rows)[:20]}
    outcomes = {swap.id: swap.id in passing for each in plan.clips for swap in each.swaps}
    selection = choose_rows(plan, outcomes)
    made = len(twins_in(selection.rows))
    assert any(f"{made} of the 150 hard negatives" in note for note in selection.notes)


def test_a_target_of_rows_goes_deeper_only_if_it_must():
    usual = len(choose_rows(plan_of("preset=cash", count=2), None).rows)
    (small, _), (large, rows) = (
        planned("preset=cash", f"target_rows={n}") for n in (100, 3 * usual)
    )
    assert not small.has_overlapping_clips and large.has_overlapping_clips
    assert len(rows.rows) == 3 * usual


def test_hear_keeps_its_clips_apart():
    rows = planned("target_negatives=80")[1].rows
    assert len(twins_in(rows)) == 80
    for one, other in combinations({row.clip for row in rows}, 2):
        assert one.recording != other.recording or not one.span.meets(other.span)


def test_a_target_out_of_reach_says_how_much_there_is_and_what_limits_it():
    plan, selection = planned("preset=cash", "target_negatives=9000", "swaps.per_clip=1", count=1)
    twins = twins_in(selection.rows)
    assert f"only {len(twins)} of the 9,000 hard negatives" in plan.notes[-1]
    assert "swaps.per_clip" in plan.notes[-1]
    assert len({row.clip.id for row in twins}) == len({(r.clip.id, r.swap.id) for r in twins})


@pytest.mark.parametrize("cap", [1, 2, 3])
def test_a_number_of_swaps_a_clip_caps_a_target_even_if_it_is_the_presets(cap):
    def most_in_a_clip(*more):
        settings = ("preset=cash", "target_negatives=200", "clips.layers=1", *more)
        rows = planned(*settings, count=1)[1].rows
        swaps = {(row.clip.id, row.swap.id) for row in twins_in(rows)}
        return max(Counter(clip for clip, _ in swaps).values())

    assert most_in_a_clip(f"swaps.per_clip={cap}") == cap < most_in_a_clip()


RECIPES = "swaps.recipes=[any_participant, second]"


@pytest.mark.parametrize(
    ("size", "weights", "share"),
    [
        ("questions.mix=all", "null", 0.5),
        ("questions.mix=all", "{any_participant: 1, second: 3}", 0.75),
        ("target_negatives=150", "{any_participant: 1, second: 3}", 0.75),
    ],
)
def test_recipes_that_allow_the_same_swaps_get_their_shares(size, weights, share):
    selection = planned("preset=cash", size, RECIPES, f"swaps.recipe_shares={weights}")[1]
    recipes = Counter(row.swap.recipe for row in twins_in(selection.rows))
    assert recipes["second"] / recipes.total() == pytest.approx(share, abs=0.08)


def test_a_recipe_whose_swaps_all_fail_is_named():
    plan, _ = planned("preset=cash", "questions.mix=all", RECIPES, "swaps.recipe_shares=null")
    outcomes = run_gates(plan, lambda swap: swap.recipe != "second")
    assert any("second has none of the" in note for note in choose_rows(plan, outcomes).notes)


@pytest.mark.parametrize(
    ("assignments", "message"),
    [
        (["target_rows=9", "target_negatives=9"], "not both"),
        (["preset=wdyl", "target_negatives=9"], "not for wdyl"),
        (["clips.layers=2"], "hear keeps clips apart"),
        (["preset=cash", "clips.layers=2", "clips.stride=30"], "stride or layers"),
        ([RECIPES, "swaps.recipe_shares={second: 1}"], "give any_participant a weight"),
        (["swaps.recipe_shares={nobody: 1}"], "nobody is not in swaps.recipes"),
    ],
)
def test_settings_that_contradict_are_refused(assignments, message):
    with pytest.raises(InputError, match=message):
        planned(*assignments, count=1)
