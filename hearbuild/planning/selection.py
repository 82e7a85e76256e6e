"""Which swaps to make next, and which rows to write, given what has passed the gates."""

from array import array
from bisect import bisect
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, groupby

from hearbuild.parallel import seldom_collecting
from hearbuild.planning.balance import balanced
from hearbuild.planning.entries import QuestionGroup
from hearbuild.planning.plan import ClipPlan, Plan
from hearbuild.planning.quotas import Mix, fit_overlap_share, limit_per_clip
from hearbuild.planning.rows import Outcomes, Row, Swap
from hearbuild.questions.question import Task
from hearbuild.storage.spill import LazySequence


@dataclass(frozen=True)
class Selection:
    rows: Sequence[Row]  # by recording, then clip; an original directly before its twins
    notes: tuple[str, ...]
    entries: tuple[QuestionGroup, ...]


class _Rows(LazySequence[Row]):
    def __init__(self, plan: Plan, entries: Sequence[QuestionGroup]) -> None:
        self._drafter = plan.drafter
        self._entries = entries
        self._firsts = array("q", accumulate((entry.row_count for entry in entries), initial=0))

    def item(self, index: int) -> Row:
        number = bisect(self._firsts, index) - 1
        entry = self._entries[number]
        return list(self._drafter.rows(entry.clip, [entry]))[index - self._firsts[number]]

    def __iter__(self) -> Iterator[Row]:
        for clip, entries in groupby(self._entries, key=lambda entry: entry.clip):
            yield from self._drafter.rows(clip, list(entries))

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
    entries, _ = _select(plan, outcomes, untried_pass=True)
    needed = _swap_ids(entries)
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
    entries, notes = _select(plan, outcomes or {}, untried_pass=True)
    if outcomes is not None and not _swap_ids(entries) <= outcomes.keys():
        entries, notes = _select(plan, outcomes, untried_pass=False)
    return _selection(plan, entries, notes)


def without(plan: Plan, selection: Selection, dropped: Container[str]) -> Selection:
    """Balanced again without those entries, each named by its `pair_id`, or else `question_id`."""
    entries = [entry for entry in selection.entries if entry.id not in dropped]
    if len(entries) == len(selection.entries):
        return selection
    kept = balanced(entries) if plan.settings.questions.balance else entries
    return _selection(plan, kept, selection.notes)


def _selection(plan: Plan, entries: Sequence[QuestionGroup], notes: Sequence[str]) -> Selection:
    kept = tuple(entries)
    return Selection(_Rows(plan, kept), tuple(notes), kept)


def _swaps_in_use(clip_plan: ClipPlan, outcomes: Outcomes, untried_pass: bool) -> tuple[Swap, ...]:
    passed = [swap for swap in clip_plan.swaps if outcomes.get(swap.id)]
    untried = [swap for swap in clip_plan.swaps if untried_pass and swap.id not in outcomes]
    # What is already paid for comes before what might pass.
    chosen = {swap.id for swap in (passed + untried)[: clip_plan.wanted]}
    return tuple([swap for swap in clip_plan.swaps if swap.id in chosen])


def _swap_ids(entries: list[QuestionGroup]) -> set[str]:
    return {twin.swap.id for entry in entries for twin in entry.twins}


@seldom_collecting()
def _select(
    plan: Plan, outcomes: Outcomes, untried_pass: bool
) -> tuple[list[QuestionGroup], list[str]]:
    settings = plan.settings
    pool = [
        entry
        for clip_plan in plan.clips
        for entry in _offered(plan, clip_plan, _swaps_in_use(clip_plan, outcomes, untried_pass))
    ]
    if settings.clips.stride is not None:
        pool = list(_without_repeats(pool))
    balance = balanced if settings.questions.balance else list
    offered = len(pool)
    pool = balance(pool)
    paid = {swap_id for swap_id, passed in outcomes.items() if passed}
    while True:
        entries, overlap_notes = fit_overlap_share(pool, settings.questions.overlap_share)
        entries, mix_notes = Mix(settings, entries).fit(entries, paid)
        # Trimming can tip a task again. What goes then is made up for from the pool.
        guessable = set(entries).difference(balance(entries))
        if not guessable:
            break
        pool = [entry for entry in pool if entry not in guessable]
    notes = [*mix_notes, *overlap_notes]
    if len(pool) < offered:
        notes.append(f"Balancing left out {offered - len(pool):,} of {offered:,} questions.")
    return entries, notes


def _offered(plan: Plan, clip_plan: ClipPlan, swaps: tuple[Swap, ...]) -> list[QuestionGroup]:
    entries = plan.drafter.entries(clip_plan.clip, swaps)
    keeps_unpaired = plan.settings.questions.keep_unpaired
    first_choice = clip_plan.swaps[: clip_plan.wanted]
    if plan.settings.preset == "cash" and swaps != first_choice:
        paired = {entry.task for entry in entries if entry.twins}
        bereft = [
            entry
            for entry in plan.drafter.entries(clip_plan.clip, first_choice)
            if entry.twins and entry.task not in paired
        ]
        lost = {entry.task for entry in bereft}
        entries = [entry for entry in entries if entry.task not in lost]
        if keeps_unpaired:
            entries += map(plan.drafter.without_twins, bereft)
    if plan.settings.preset == "cash" and clip_plan.passed_over and not keeps_unpaired:
        # Nearly any swap flips CVA, so these too could have had a hard negative.
        entries = [entry for entry in entries if entry.task is not Task.CVA]
    limit = plan.settings.questions.per_clip
    return entries if limit is None else limit_per_clip(entries, limit)


def _without_repeats(entries: list[QuestionGroup]) -> Iterator[QuestionGroup]:
    """Overlapping clips could ask the same thing about the same utterances."""
    seen: set[object] = set()
    for entry in entries:
        key = (entry.clip.recording_id, entry.clip.corpus, entry.task, entry.about)
        if not entry.about or key not in seen:
            seen.add(key)
            yield entry
