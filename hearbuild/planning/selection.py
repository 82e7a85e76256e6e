"""Which swaps to make next, and which rows to write, given what has passed the gates.

`plan_to_target` finds a plan that is large enough. A build then calls `swaps_to_make` until none is
left, and `choose_rows` once. All three choose in the same way, in `_choose`.
"""

from collections import Counter
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby

from hearbuild.planning.balance import (
    balanced,
    with_varying_counts,
    without_padding,
    without_repeated_questions,
)
from hearbuild.planning.mix import (
    Mix,
    fit_overlap_share,
    limit_per_clip,
    notes_on_shares,
    shortfall,
    twins_of,
)
from hearbuild.planning.planner import ClipPlan, Plan, forks_for
from hearbuild.planning.released import NONE_RELEASED, ReleasedGroups
from hearbuild.planning.rows import Outcomes, QuestionGroup, Row, Swap
from hearbuild.settings import Settings
from hearbuild.timeline import Clip

# While a target is not met, the questions drafted grow by such a factor, and by a few takes' more.
_LEAST_GROWTH, _MOST_GROWTH = 1.05, 3
_QUESTIONS_OF_A_FEW_TAKES = 20

_Chosen = tuple[list[QuestionGroup], list[str]]
"""Groups, and notes."""

# Added to `questions.per_task` as a last resort, where the target is out of reach.
_FURTHER_QUESTIONS = 2
# The settings that can keep a plan from its target, which a note names if the user has set them.
_LIMITS = (
    "limit_clips",
    "clips.layers",
    "clips.stride",
    "swaps.per_clip",
    "swaps.recipes",
    "swaps.matched_control",
    "questions.per_clip",
    "questions.per_task",
    "questions.mix",
)


@dataclass(frozen=True)
class Selection:
    """The question groups of a release, and the rows of those that are not released yet."""

    rows: tuple[Row, ...]  # by recording, then clip; an original directly before its twins
    notes: tuple[str, ...]
    groups: tuple[QuestionGroup, ...]


def plan_to_target(
    settings: Settings, make: Callable[[Settings, bool], Plan], is_frozen: bool = False
) -> tuple[Plan, Selection]:
    """The first plan that meets the target, or else the nearest, with its first choice of rows.

    Args:
        make: Makes a plan, given the settings to use and `make_plan`'s `to_target`.
        is_frozen: The questions are an earlier build's, and so have their size already.
    """
    nearest, least = None, 2.0
    for deeper, to_target in _depths(settings, is_frozen):
        plan = make(deeper, to_target)
        selection = choose_rows(plan, None)
        if (lack := shortfall(selection.groups, plan.settings)) < least:
            nearest, least = (plan, selection), lack
        if not (lack and selection.groups):
            break
    assert nearest is not None
    plan, selection = nearest
    if least and selection.groups:
        plan = replace(plan, notes=(*plan.notes, _why_short(plan, selection, settings)))
    return plan, selection


def swaps_to_make(
    plan: Plan, outcomes: Outcomes, released: ReleasedGroups = NONE_RELEASED
) -> list[tuple[Clip, Swap]]:
    """The untried takes that the release would use, were they to pass, each in one of its clips.

    Call again after making them, until none is left.
    """
    groups, _ = _select(plan, outcomes, released, untried_pass=True)
    new = (group for group in groups if group.id not in released)
    takes = {twin.swap.id: (group.clip, twin.swap) for group in new for twin in group.twins}
    return [each for name, each in takes.items() if name not in outcomes]


def choose_rows(
    plan: Plan, outcomes: Outcomes | None, released: ReleasedGroups = NONE_RELEASED
) -> Selection:
    """The rows to write, given which swaps have passed.

    With None for `outcomes`, it gives the rows as if every first-choice swap passed.
    """
    # A finished build gets the very rows for which `swaps_to_make` had its swaps made.
    groups, notes = _select(plan, outcomes or {}, released, untried_pass=True)
    is_stopped = outcomes is not None and not _swap_ids(groups, released) <= outcomes.keys()
    if is_stopped:
        groups, notes = _select(plan, outcomes or {}, released, untried_pass=False)
    target = plan.settings.target_negatives
    if outcomes is not None and target and twins_of(groups) < target:
        spent = "The build is not finished" if is_stopped else "No swap is left to try"
        notes.append(
            f"{spent}, so there are only {twins_of(groups):,} of the {target:,} hard negatives."
        )
    return selection_of(plan, groups, notes, released)


def selection_of(
    plan: Plan, groups: Sequence[QuestionGroup], notes: Sequence[str], released: ReleasedGroups
) -> Selection:
    """These groups as a selection, with rows written for those that are not released."""
    new = [group for group in groups if group.id not in released]
    by_clip = groupby(new, key=lambda group: group.clip)
    rows = [row for clip, own in by_clip for row in plan.drafter.rows(clip, list(own))]
    return Selection(tuple(rows), tuple(notes), tuple(groups))


def _depths(settings: Settings, is_frozen: bool) -> Iterator[tuple[Settings, bool]]:
    """The arguments for ever larger plans. Each changes only what the user has not set."""
    if is_frozen or not settings.target_negatives:
        yield settings, False
    yield settings, True
    questions = settings.questions
    if "questions.per_task" not in settings.chosen:
        deeper = questions.model_copy(update={"per_task": questions.per_task + _FURTHER_QUESTIONS})
        yield settings.model_copy(update={"questions": deeper}), True


def _swap_ids(groups: list[QuestionGroup], released: ReleasedGroups) -> set[str]:
    """The ids of the takes that the groups need. A released row has its audio already."""
    return {twin.swap.id for group in groups if group.id not in released for twin in group.twins}


def _select(
    plan: Plan, outcomes: Outcomes, released: ReleasedGroups, untried_pass: bool
) -> _Chosen:
    """Choose groups from more and more of the queue's takes, until the target is met.

    With `untried_pass`, a take that has not been tried counts as passed.
    """
    paid = {swap_id for swap_id, passed in outcomes.items() if passed}
    questions, before = plan.questions, None
    # More takes are drafted until the target is met, or until more add nothing.
    while True:
        takes = paid | plan.queue.first(questions, outcomes) if untried_pass else paid
        in_use = [_in_use(each, takes, paid) for each in plan.clips]
        groups, notes = _choose(plan, in_use, paid, released)
        lack = shortfall(groups, plan.settings)
        if not lack or plan.goes_by_caps or (before is not None and lack >= before):
            return groups, notes
        questions *= min(_MOST_GROWTH, _LEAST_GROWTH / max(1 - lack, 1e-9) ** 2)
        questions, before = questions + _QUESTIONS_OF_A_FEW_TAKES, lack


def _in_use(clip_plan: ClipPlan, takes: Container[str], paid: Container[str]) -> tuple[Swap, ...]:
    """The clip's swaps among `takes`, up to its cap. Those that are `paid` for come first."""
    swaps = [swap for swap in clip_plan.swaps if swap.id in takes]
    chosen = set(sorted(swaps, key=lambda swap: swap.id not in paid)[: clip_plan.cap])
    return tuple([swap for swap in swaps if swap in chosen])


def _choose(
    plan: Plan, in_use: Sequence[tuple[Swap, ...]], paid: Collection[str], released: ReleasedGroups
) -> _Chosen:
    """Draft each clip's questions for the swaps `in_use`, then balance and trim them."""
    settings, tasks = plan.settings, plan.drafter.tasks.values()
    own_swaps = list(zip(plan.clips, in_use, strict=True))
    wanted = [(each.clip, swaps) for each, swaps in own_swaps]
    for _ in plan.drafter.write_all(wanted, partial(forks_for, settings)):
        pass
    pool = [group for each, swaps in own_swaps for group in _clip_groups(plan, each, swaps)]
    if plan.has_overlapping_clips:
        pool = list(without_repeated_questions(pool))
    if settings.preset == "cash" or plan.has_overlapping_clips:
        pool = list(without_padding(pool))
    balance = balanced if settings.questions.balance else list
    drafted = varied = pool
    if settings.questions.balance and not plan.is_frozen:
        varied = with_varying_counts(pool, plan.drafter.tasks)
    pool = balance(varied)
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
    if dropped := len(drafted) - len(pool):
        notes.append(
            f"Balancing left out {dropped:,} of {len(drafted):,} questions, so that the answers "
            "cannot be guessed without listening."
        )
    groups = released.topped_up(groups, plan, paid)
    if not plan.is_frozen:
        asked = {group.task for group in groups}
        notes += [why for task, why in _why_idle(plan, drafted, varied, pool) if task not in asked]
    return groups, notes


def _clip_groups(plan: Plan, clip_plan: ClipPlan, swaps: tuple[Swap, ...]) -> list[QuestionGroup]:
    """One clip's groups, given the swaps that it uses.

    In `cash`, a question that could have had a hard negative, and has none, is mostly dropped.
    `questions.keep_unpaired` keeps it.
    """
    groups = plan.drafter.groups(clip_plan.clip, swaps)
    keeps_unpaired = plan.settings.questions.keep_unpaired
    first_choice = clip_plan.swaps[: clip_plan.wanted]
    if (
        plan.settings.preset == "cash"
        and swaps != first_choice
        and (keeps_unpaired or plan.goes_by_caps)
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


def _why_idle(
    plan: Plan,
    drafted: Iterable[QuestionGroup],
    varied: Iterable[QuestionGroup],
    balanced: Iterable[QuestionGroup],
) -> Iterator[tuple[str, str]]:
    """Each task of the mix, with the note that says why if it gives no row.

    The arguments are the groups that were left after each of three steps.
    """
    once_drafted = {group.task for group in drafted}
    once_varied = {group.task for group in varied}
    once_balanced = {group.task for group in balanced}
    voices = max((len(each.clip.labels) for each in plan.clips), default=0)
    for task in plan.settings.tasks if voices else ():
        if task.name in once_balanced:
            why = "its questions were left out to keep to the release's size and questions.mix"
        elif task.name in once_varied:
            why = "its few questions could all be guessed without listening. Add recordings"
        elif task.name in once_drafted:
            why = "its answer would be the same in every clip of a corpus"
        elif voices < task.least_voices:
            why = f"it needs {task.least_voices} speakers in a clip, and none has over {voices}"
        else:
            why = f"it needs {task.needs}. No clip here has all of that"
        yield task.name, f"{task} gives no row: {why}."


def _why_short(plan: Plan, selection: Selection, settings: Settings) -> str:
    """A note on how much of the target the corpora can give, and what limits them."""
    groups = selection.groups
    size = f"{sum(group.row_count for group in groups):,} of the {settings.target_rows or 0:,} rows"
    if settings.target_negatives:
        size = f"{twins_of(groups):,} of the {settings.target_negatives:,} hard negatives"
    slots = {
        (each.clip.recording, each.clip.utterances[index].start)
        for each in plan.clips
        for index in {swap.utterance for swap in each.swaps}
    }
    own = [name for name in _LIMITS if name in settings.chosen]
    under = f", under your {', '.join(own)}" if own else ""
    loosen = ", or loosen those settings" if own else ""
    return (
        f"The corpora give only {size} asked for, even if every swap passes. Their "
        f"{len(plan.clips):,} clips have {len(slots):,} utterances whose swap would change an "
        f"answer{under}. One utterance can give several swaps. Add recordings or splits{loosen}."
    )
