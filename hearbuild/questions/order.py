"""What the tasks about the order of a speaker's remarks share. A remark is no backchannel."""

from bisect import bisect_left, bisect_right
from collections.abc import Hashable

from hearbuild.questions.facts import ClipFacts, Revoicing
from hearbuild.questions.question import Proposal, Task
from hearbuild.timeline import Timeline

PASSED_OVER = 'brief responses such as "yeah", "okay" or "mm-hmm"'


class OrderTask(Task):
    """A task that asks for the first of some remarks, or the last. Its `wrong` are in order."""

    asks_for_last = False

    def grade(self, proposal: Proposal, swap: Revoicing) -> float:
        # A blind solver tries the outermost option first, or the re-voiced one.
        if self.asks_for_last:
            further_out = len(proposal.wrong) - bisect_right(proposal.wrong, max(proposal.right))
        else:
            further_out = bisect_left(proposal.wrong, min(proposal.right))
        is_revoiced = proposal.right[1] == swap.utterance
        return (0.25 + 0.25 * min(further_out, 3)) * (0.4 if is_revoiced else 1)

    def subjects(self, proposal: Proposal, facts: ClipFacts) -> list[Hashable]:
        return [*enumerate(proposal.right), ("anchors", proposal.anchors)]


def leading(remarks: list[int], timeline: Timeline) -> int | None:
    """The first of one speaker's remarks, unless its times leave their order in doubt."""
    if not remarks:
        return None
    _, start, end, _ = timeline[remarks[0]]
    for index in remarks[1:]:
        if timeline[index].start < end and start < timeline[index].end:
            return None
    return remarks[0]


def quotable_pair(facts: ClipFacts, before: int, after: int) -> tuple[int, int] | None:
    is_usable = before != after and before in facts.quotable and after in facts.quotable
    return (before, after) if is_usable else None


def remarks_moved(
    facts: ClipFacts, swap: Revoicing
) -> list[tuple[list[int], list[int], list[int]]]:
    """Anchors whose speaker a swap concerns, with that speaker's remarks before and after it."""
    slot = swap.utterance
    old, new = facts.remarks[swap.from_speaker], facts.remarks.get(swap.to_speaker, [])
    old_without, new_with = [index for index in old if index != slot], sorted([*new, slot])
    return [
        ([slot], old, new_with),
        (facts.quotes_by(swap.from_speaker, besides=slot), old, old_without),
        (facts.quotes_by(swap.to_speaker), new, new_with),
    ]
