"""Which swaps to make next, and which rows to write, given what has passed the gates."""

from array import array
from bisect import bisect
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, groupby

from hearbuild.parallel import seldom_collecting
from hearbuild.planning.balance import balanced
from hearbuild.planning.groups import QuestionGroup
from hearbuild.planning.planner import ClipPlan, Plan
from hearbuild.planning.quotas import Mix, fit_overlap_share, limit_per_clip
from hearbuild.planning.rows import Outcomes, Row, Swap
from hearbuild.storage.spill import LazySequence


@dataclass(frozen=True)
class Selection:
    """The question groups of a release, and the rows of those that are not released yet."""

    rows: Sequence[Row]  # by recording, then clip; an original directly before its twins
    notes: tuple[str, ...]
    groups: tuple[QuestionGroup, ...]


class _Rows(LazySequence[Row]):
    def __init__(self, plan: Plan, groups: Sequence[QuestionGroup]) -> None:
        self._drafter = plan.drafter
        self._groups = groups
        self._firsts = array("q", accumulate((group.row_count for group in groups), initial=0))

    def item(self, index: int) -> Row:
        number = bisect(self._firsts, index) - 1
        group = self._groups[number]
        return list(self._drafter.rows(group.clip, [group]))[index - self._firsts[number]]

    def __iter__(self) -> Iterator[Row]:
        for clip, groups in groupby(self._groups, key=lambda group: group.clip):
            yield from self._drafter.rows(clip, list(groups))

    def __len__(self) -> int:
        return self._firsts[-1]


def next_swap(clip_plan: ClipPlan, outcomes: Outcomes) -> Swap | None:
    """The swap to try next; None when the clip has what it wants, or its spares are spent."""
    hoped_for = _swaps_in_use(clip_plan, outcomes, untried_pass=True)
    return next((swap for swap in hoped_for if swap.id not in outcomes), None)


def clips_to_build(plan: Plan, outcomes: Outcomes) -> list[ClipPlan]:
    """The clips whose untried swaps the release would use, were they to pass.

    Each comes without the swaps that no row needs. Call again after building them, until empty.
    """
    groups, _ = _select(plan, outcomes, untried_pass=True)
    needed = _swap_ids(plan, groups)
    pending = []
    for clip_plan in plan.clips:
        hoped_for = _swaps_in_use(clip_plan, outcomes, untried_pass=True)
        untried = [swap for swap in hoped_for if swap.id not in outcomes]
        idle = [swap for swap in untried if swap.id not in needed]
        if len(idle) < len(untried):
            swaps = tuple(swap for swap in clip_plan.swaps if swap not in idle)
            pending.append(replace(clip_plan, swaps=swaps, wanted=clip_plan.wanted - len(idle)))
    return pending


def choose_rows(plan: Plan, outcomes: Outcomes | None) -> Selection:
    """The rows to write. With no outcomes, as if every first-choice swap passed."""
    # A finished build gets the very rows for which `clips_to_build` had its swaps made.
    groups, notes = _select(plan, outcomes or {}, untried_pass=True)
    if outcomes is not None and not _swap_ids(plan, groups) <= outcomes.keys():
        groups, notes = _select(plan, outcomes, untried_pass=False)
    return _selection(plan, groups, notes)


def without(plan: Plan, selection: Selection, dropped: Container[str]) -> Selection:
    """Balanced again without those groups, each named by its `pair_id`, or else `question_id`."""
    groups = [group for group in selection.groups if group.id not in dropped]
    if len(groups) == len(selection.groups):
        return selection
    kept = balanced(groups, plan.released or ()) if plan.settings.questions.balance else groups
    return _selection(plan, kept, selection.notes)


def _selection(plan: Plan, groups: Sequence[QuestionGroup], notes: Sequence[str]) -> Selection:
    new = [group for group in groups if not plan.is_released(group)]
    return Selection(_Rows(plan, new), tuple(notes), tuple(groups))


def _swaps_in_use(clip_plan: ClipPlan, outcomes: Outcomes, untried_pass: bool) -> tuple[Swap, ...]:
    passed = [swap for swap in clip_plan.swaps if outcomes.get(swap.id)]
    untried = [swap for swap in clip_plan.swaps if untried_pass and swap.id not in outcomes]
    # What is already paid for comes before what might pass.
    chosen = {swap.id for swap in (passed + untried)[: clip_plan.wanted]}
    return tuple([swap for swap in clip_plan.swaps if swap.id in chosen])


def _swap_ids(plan: Plan, groups: list[QuestionGroup]) -> set[str]:
    """Of the takes that are needed. A released row has its audio."""
    return {twin.swap.id for group in groups if not plan.is_released(group) for twin in group.twins}


@seldom_collecting()
def _select(
    plan: Plan, outcomes: Outcomes, untried_pass: bool
) -> tuple[list[QuestionGroup], list[str]]:
    settings, tasks = plan.settings, plan.drafter.tasks.values()
    pool = [
        group
        for clip_plan in plan.clips
        for group in _clip_groups(plan, clip_plan, _swaps_in_use(clip_plan, outcomes, untried_pass))
    ]
    if settings.clips.stride is not None:
        pool = list(_without_repeats(pool))
    balance = balanced if settings.questions.balance else list
    drafted = len(pool)
    pool = balance(pool)
    paid = {swap_id for swap_id, passed in outcomes.items() if passed}
    while True:
        groups, overlap_notes = fit_overlap_share(pool, settings.questions.overlap_share, tasks)
        groups, mix_notes = Mix(settings, groups, tasks).fit(groups, paid)
        # Trimming can tip a task again. What goes then is made up for from the pool.
        guessable = set(groups).difference(balance(groups))
        if not guessable:
            break
        pool = [group for group in pool if group not in guessable]
    notes = [*mix_notes, *overlap_notes]
    if len(pool) < drafted:
        notes.append(f"Balancing left out {drafted - len(pool):,} of {drafted:,} questions.")
    return plan.released.topped_up(groups, plan, paid) if plan.released else groups, notes


def _clip_groups(plan: Plan, clip_plan: ClipPlan, swaps: tuple[Swap, ...]) -> list[QuestionGroup]:
    groups = plan.drafter.groups(clip_plan.clip, swaps)
    keeps_unpaired = plan.settings.questions.keep_unpaired
    first_choice = clip_plan.swaps[: clip_plan.wanted]
    if plan.settings.preset == "cash" and swaps != first_choice:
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
        groups = [group for group in groups if not tasks[group.task].nearly_always_flips]
    limit = plan.settings.questions.per_clip
    return groups if limit is None else limit_per_clip(groups, limit)


def _without_repeats(groups: list[QuestionGroup]) -> Iterator[QuestionGroup]:
    """Overlapping clips could ask the same thing about the same utterances."""
    seen: set[object] = set()
    for group in groups:
        key = (group.clip.recording_id, group.clip.corpus, group.task, group.about)
        if not group.about or key not in seen:
            seen.add(key)
            yield group
