"""IR: which other utterance is by a quoted speaker."""

from collections.abc import Iterator
from random import Random

from hearbuild.questions import ClipFacts, Proposal, Question, Revoicing, Task
from hearbuild.questions.options import option_spoken_by, quotes_by_each
from hearbuild.timeline import Timeline


class SameVoice(Task):
    """No option is a remark beside the anchor, which a reader would take for the same voice."""

    name = "IR"
    asks = "Which other utterance is by a quoted speaker?"
    anchors = 1
    other_namings = ("time", "order")
    least_voices = 3
    needs = "a swap, and three people who say whole sentences in one clip"

    def answer(self, question: Question, timeline: Timeline) -> int | None:
        return option_spoken_by(question.named_speaker(timeline), question, timeline)

    def flips(self, facts: ClipFacts, swap: Revoicing, rng: Random) -> Iterator[Proposal]:
        """Only re-voicing the anchor flips it: re-voicing an option leaves no answer, or two."""
        hinted = facts.read_on_from(swap.utterance)
        for right, wrong in quotes_by_each(
            facts, swap, before=swap.from_speaker, after=swap.to_speaker, rng=rng, barred=hinted
        ):
            yield Proposal(right, wrong, anchors=(swap.utterance,))
