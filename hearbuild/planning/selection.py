"""Which swaps to make next, and which rows to write, given what has passed the gates."""

from collections import Counter, deque
from collections.abc import Collection, Container, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby

from hearbuild.planning.balance import balanced
from hearbuild.planning.groups import QuestionGroup
from hearbuild.planning.planner import ClipPlan, Plan, forks_for
from hearbuild.planning.quotas import (
    Mix,
    fit_overlap_share,
    limit_per_clip,
    questions_to_draft,
    shortfall,
    twins_of,
)
from hearbuild.planning.released import NONE_RELEASED, ReleasedGroups
from hearbuild.planning.repeats import without_padding, without_repeated_questions
from hearbuild.planning.rows import Outcomes, Row, Swap
from hearbuild.planning.shares import notes_on_shares

_LEAST_GROWTH, _MOST_GROWTH = 1.05, 3
_QUESTIONS_OF_A_FEW_TAKES = 20

_Chosen = tuple[list[QuestionGroup], list[str]]
"""Groups, and notes."""


@dataclass(frozen=True)
class Selection:
    """The question groups of a release, and the rows of those that are not released yet."""

    rows: tuple[Row, ...]  # by recording, then clip; an original directly before its twins
    notes: tuple[str, ...]
    groups: tuple[QuestionGroup, ...]


def next_swap(clip_plan: ClipPlan, outcomes: Outcomes) -> Swap | None:
    """The swap to try next; None when the clip has what it wants, or its spares are spent."""
    hoped_for = _swaps_in_use(clip_plan, outcomes, untried_pass=True)
    return next((swap for swap in hoped_for if swap.id not in outcomes), None)


def clips_to_build(
    plan: Plan, outcomes: Outcomes, released: ReleasedGroups = NONE_RELEASED
) -> list[ClipPlan]:
    """The clips whose untried swaps the release would use, were they to pass.

    Each comes without the swaps that no row needs, and from a queue once for each of its takes.
    Call again after building them, until empty.
    """
    groups, _ = _select(plan, outcomes, released, untried_pass=True)
    if plan.queue:
        new = (group for group in groups if group.id not in released)
        takes = {t.swap.id: ClipPlan(group.clip, (t.swap,)) for group in new for t in group.twins}
        return [each for name, each in takes.items() if name not in outcomes]
    needed, pending = _swap_ids(groups, released), []
    for clip_plan in plan.clips:
        hoped_for = _swaps_in_use(clip_plan, outcomes, untried_pass=True)
        untried = [swap for swap in hoped_for if swap.id not in outcomes]
        idle = [swap for swap in untried if swap.id not in needed]
        if len(idle) < len(untried):
            swaps = tuple(swap for swap in clip_plan.swaps if swap not in idle)
            pending.append(replace(clip_plan, swaps=swaps, wanted=clip_plan.wanted - len(idle)))
    return pending


def choose_rows(
    plan: Plan, outcomes: Outcomes | None, released: ReleasedGroups = NONE_RELEASED
) -> Selection:
    """The rows to write. With no outcomes, as if every first-choice swap passed."""
    # A finished build gets the very rows for which `clips_to_build` had its swaps made.
    groups, notes = _select(plan, outcomes or {}, released, untried_pass=True)
    is_stopped = outcomes is not None and not _swap_ids(groups, released) <= outcomes.keys()
    if is_stopped:
        groups, notes = _select(plan, outcomes or {}, released, untried_pass=False)
    target = plan.settings.target_negatives
    if outcomes is not None and target and twins_of(groups) < target:
        spent = "The build is not finished" if is_stopped else "The spare swaps ran out"
        notes.append(f"{spent}, at {twins_of(groups):,} of the {target:,} hard negatives.")
    return selection_of(plan, groups, notes, released)


def selection_of(
    plan: Plan, groups: Sequence[QuestionGroup], notes: Sequence[str], released: ReleasedGroups
) -> Selection:
    new = [group for group in groups if group.id not in released]
    by_clip = groupby(new, key=lambda group: group.clip)
    rows = [row for clip, own in by_clip for row in plan.drafter.rows(clip, list(own))]
    return Selection(tuple(rows), tuple(notes), tuple(groups))


def _swaps_in_use(clip_plan: ClipPlan, outcomes: Outcomes, untried_pass: bool) -> tuple[Swap, ...]:
    passed = [swap for swap in clip_plan.swaps if outcomes.get(swap.id)]
    untried = [swap for swap in clip_plan.swaps if untried_pass and swap.id not in outcomes]
    # What is already paid for comes before what might pass.
    chosen = {swap.id for swap in (passed + untried)[: clip_plan.wanted]}
    return tuple([swap for swap in clip_plan.swaps if swap.id in chosen])


def _swap_ids(groups: list[QuestionGroup], released: ReleasedGroups) -> set[str]:
    """Of the takes that are needed. A released row has its audio."""
    return {twin.swap.id for group in groups if group.id not in released for twin in group.twins}


def _select(
    plan: Plan, outcomes: Outcomes, released: ReleasedGroups, untried_pass: bool
) -> _Chosen:
    paid = {swap_id for swap_id, passed in outcomes.items() if passed}
    if not plan.queue:
        in_use = [_swaps_in_use(each, outcomes, untried_pass) for each in plan.clips]
        return _choose(plan, in_use, paid, released)
    questions, before = questions_to_draft(plan.settings), None
    # More takes are drafted until the target is met, or until more add nothing.
    while True:
        takes = paid | plan.queue.first(questions, outcomes) if untried_pass else paid
        in_use = [_first(plan, each, takes) for each in plan.clips]
        groups, notes = _choose(plan, in_use, paid, released)
        lack = shortfall(groups, plan.settings)
        if not lack or (before is not None and lack >= before):
            return groups, notes
        questions *= min(_MOST_GROWTH, _LEAST_GROWTH / max(1 - lack, 1e-9) ** 2)
        questions, before = questions + _QUESTIONS_OF_A_FEW_TAKES, lack


def _first(plan: Plan, clip_plan: ClipPlan, takes: Container[str]) -> tuple[Swap, ...]:
    swaps = tuple([swap for swap in clip_plan.swaps if swap.id in takes])
    return swaps[: plan.most_swaps_a_clip]


def _choose(
    plan: Plan, in_use: Sequence[tuple[Swap, ...]], paid: Collection[str], released: ReleasedGroups
) -> _Chosen:
    """`in_use` has each clip's swaps."""
    settings, tasks = plan.settings, plan.drafter.tasks.values()
    own_swaps = list(zip(plan.clips, in_use, strict=True))
    if plan.queue:
        wanted = [(each.clip, swaps) for each, swaps in own_swaps]
        deque(plan.drafter.write_all(wanted, partial(forks_for, settings)), maxlen=0)
    pool = [group for each, swaps in own_swaps for group in _clip_groups(plan, each, swaps)]
    if plan.has_overlapping_clips:
        pool = list(without_repeated_questions(pool))
    if settings.preset == "cash" or plan.has_overlapping_clips:
        pool = list(without_padding(pool))
    balance = balanced if settings.questions.balance else list
    drafted = len(pool)
    pool = balance(pool)
    while True:
        groups, overlap_notes = fit_overlap_share(pool, settings.questions.overlap_share, tasks)
        groups, mix_notes = Mix(settings, groups, tasks, plan.shares).fit(groups, paid)
        # Trimming can tip a task again. What goes then is made up for from the pool.
        guessable = {group.id for group in set(groups).difference(balance(groups))}
        if not guessable:
            break
        pool = [group for group in pool if group.id not in guessable]
    by_recipe = Counter(twin.swap.recipe for group in groups for twin in group.twins)
    notes = [*mix_notes, *overlap_notes, *notes_on_shares(by_recipe, plan.shares)]
    if len(pool) < drafted:
        notes.append(f"Balancing left out {drafted - len(pool):,} of {drafted:,} questions.")
    return released.topped_up(groups, plan, paid), notes


def _clip_groups(plan: Plan, clip_plan: ClipPlan, swaps: tuple[Swap, ...]) -> list[QuestionGroup]:
    groups = plan.drafter.groups(clip_plan.clip, swaps)
    keeps_unpaired = plan.settings.questions.keep_unpaired
    first_choice = clip_plan.swaps[: clip_plan.wanted]
    if (
        plan.settings.preset == "cash"
        and swaps != first_choice
        and (keeps_unpaired or not plan.queue)
    ):
        paired = {group.task for group in groups if group.twins}
        unpaired = [
            group
            for group in plan.drafter.groups(clip_plan.clip, first_choice)
            if group.twins and group.task not in paired
        ]
        lost = {group.task for group in unpaired}
        groups = [group for group in groups if group.task not in lost]
        if keeps_unpaired:
            groups += map(plan.drafter.without_twins, unpaired)
    if plan.settings.preset == "cash" and clip_plan.passed_over and not keeps_unpaired:
        # These too could have had a hard negative.
        tasks = plan.drafter.tasks
        groups = [g for g in groups if g.twins or not tasks[g.task].nearly_always_flips]
    limit = plan.settings.questions.per_clip
    return groups if limit is None else limit_per_clip(groups, limit)
