"""Which swaps to make next, and which rows to write, given what has passed the gates."""

from dataclasses import dataclass

from hearbuild.planning.plan import ClipPlan, Plan
from hearbuild.planning.rows import Outcomes, Row, Swap


@dataclass(frozen=True)
class Selection:
    rows: tuple[Row, ...]
    notes: tuple[str, ...]


def next_swap(clip_plan: ClipPlan, outcomes: Outcomes) -> Swap | None:
    """The swap to try next; None when the clip has what it wants, or its spares are spent."""
    hoped_for = _swaps_in_use(clip_plan, outcomes, untried_pass=True)
    return next((swap for swap in hoped_for if swap.id not in outcomes), None)


def _swaps_in_use(clip_plan: ClipPlan, outcomes: Outcomes, untried_pass: bool) -> tuple[Swap, ...]:
    usable = [swap for swap in clip_plan.swaps if outcomes.get(swap.id, untried_pass)]
    # What is already paid for comes before what might pass.
    chosen = sorted(usable, key=lambda swap: swap.id not in outcomes)[: clip_plan.wanted]
    return tuple(swap for swap in usable if swap in chosen)


def clips_to_build(plan: Plan, outcomes: Outcomes) -> list[ClipPlan]:
    return [clip_plan for clip_plan in plan.clips if next_swap(clip_plan, outcomes)]


def choose_rows(plan: Plan, outcomes: Outcomes | None) -> Selection:
    rows: list[Row] = []
    for clip_plan in plan.clips:
        swaps = _swaps_in_use(clip_plan, outcomes or {}, untried_pass=outcomes is None)
        rows += plan.drafter.rows(clip_plan.clip, plan.drafter.entries(clip_plan.clip, swaps))
    return Selection(tuple(rows), ())
