"""TR1: the first, or last, thing that a quoted speaker says."""

from collections.abc import Iterator
from random import Random

from hearbuild.questions import ClipFacts, Proposal, Question, Revoicing, only
from hearbuild.questions.options import (
    OrderTask,
    leading,
    quotable_pair,
    remarks_moved,
)
from hearbuild.questions.transcript import transcript_of
from hearbuild.timeline import Timeline


class FirstOrLast(OrderTask):
    """The task for one `edge`: "first" or "last". Backchannels are passed over.

    A swap flips it by re-voicing the anchor, or by giving or taking away the remark at that edge.
    """

    subtaxonomy = "TR"
    anchors = 1
    needs = "a swap that changes a speaker's first or last remark, where both are whole sentences"

    def __init__(self, edge: str) -> None:
        self.name = self.task_name = f"TR1_{edge}"
        self.asks = f"What does a quoted speaker say {edge}?"
        self.asks_for_last = edge == "last"
        # "The second person to speak" would point at the second of the first remarks.
        self.other_namings = ("time", "order") if self.asks_for_last else ("time",)
        super().__init__()

    def answer(self, question: Question, timeline: Timeline) -> int | None:
        speaker = question.named_speaker(timeline)
        is_backchannel = transcript_of(timeline, question.language).is_backchannel
        remarks = [
            index
            for index, turn in enumerate(timeline)
            if turn.speaker == speaker and not is_backchannel[index]
        ]
        found = leading(remarks[::-1] if self.asks_for_last else remarks, timeline)
        return only([index == found for index in question.option_utterances or ()])

    def flips(self, facts: ClipFacts, swap: Revoicing, rng: Random) -> Iterator[Proposal]:
        edge = -1 if self.asks_for_last else 0
        for anchors, before, after in remarks_moved(facts, swap):
            right = quotable_pair(facts, before[edge], after[edge]) if anchors else None
            if right:
                usable = [index for index in anchors if index not in right]
                drawn = [(anchor,) for anchor in rng.sample(usable, len(usable))[:3]]
                yield from self.fair_proposals(facts, swap, right, facts.quotable, drawn)

    def obvious_places(self, size: int) -> tuple[int, ...]:
        return (size, size) if self.asks_for_last else (0, 0)
