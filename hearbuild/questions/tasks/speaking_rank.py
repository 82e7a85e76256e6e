"""QR2: which utterance is by the person who ranks n-th by speaking time."""

from collections.abc import Iterator
from random import Random

from hearbuild.questions import ClipFacts, Proposal, Question, Revoicing, Task
from hearbuild.questions.activity import AUDIBLE_GAP, clear_ranks, longest_first, speaking_times
from hearbuild.questions.options import option_spoken_by, quotes_by_each
from hearbuild.questions.wordings import LAST_PLACE
from hearbuild.timeline import Timeline


class SpeakingRank(Task):
    """A swap flips it by moving enough speech to put someone else plainly at that rank."""

    name, subtaxonomy, task_name = "QR2", "QR", "QR2"
    asks = "Which utterance is by whoever speaks n-th longest?"
    detail = "rank"
    least_voices = 3
    needs = "three people who say whole sentences in one clip, and a swap that plainly moves a rank"
    flip_worth = 1.3  # few swaps flip it, so those that do come first

    def text(self, wording: str, question: Question, timeline: Timeline) -> str:
        ranks = dict(enumerate(question.language.ranks, start=1))
        return wording.format(nth=ranks.get(question.rank or 1, f"number {question.rank} "))

    def answer(self, question: Question, timeline: Timeline) -> int | None:
        speaker = clear_ranks(speaking_times(timeline)).get(question.rank or 0)
        return None if speaker is None else option_spoken_by(speaker, question, timeline)

    def is_fair(self, question: Question, timeline: Timeline, right: int) -> bool:
        return question.rank in clear_ranks(speaking_times(timeline), AUDIBLE_GAP)

    def flips(self, facts: ClipFacts, swap: Revoicing, rng: Random) -> Iterator[Proposal]:
        slot = facts.timeline[swap.utterance]
        seconds = dict(facts.speaking_times)
        seconds[swap.from_speaker] -= slot.end - slot.start
        seconds[swap.to_speaker] = seconds.get(swap.to_speaker, 0.0) + slot.end - slot.start
        left = {speaker: total for speaker, total in seconds.items() if total > 0.001}
        # Most swaps leave the order as it is, and that is quicker to see than who stands clear.
        if longest_first(left) == longest_first(facts.speaking_times):
            return
        after = clear_ranks(left, AUDIBLE_GAP)
        for rank, speaker in facts.speaking_ranks.items():
            if rank <= LAST_PLACE and after.get(rank, speaker) != speaker:
                for right, wrong in quotes_by_each(facts, swap, speaker, after[rank], rng):
                    yield Proposal(right, wrong, rank=rank)
