"""VC: how many people speak."""

from collections.abc import Iterator
from random import Random

from hearbuild.languages import Language
from hearbuild.questions import ClipFacts, Proposal, Question, Revoicing, Task
from hearbuild.questions.activity import clear_seconds
from hearbuild.questions.options import option_for_count, propose_counts
from hearbuild.questions.transcript import transcript_of
from hearbuild.timeline import Timeline

# Everyone must have one utterance of so many words, of which so much is not talked over.
_MIN_COUNTED_WORDS = 3
_MIN_CLEAR_SECONDS = 0.3


class SpeakerCount(Task):
    """A swap flips it by bringing in a new voice, or by taking someone's only utterance."""

    name = "VC"
    asks = "How many people speak?"
    taxonomy = "Discrimination"
    options = "counts"
    overlap = None
    needs = "clips in which everyone is plainly heard, and that differ in how many speak"
    flip_worth = 0.3  # balancing drops most of its flips
    flips_need_clip = True

    def answer(self, question: Question, timeline: Timeline) -> int | None:
        return option_for_count(_count_speakers(timeline, question.language), question)

    def propose(self, facts: ClipFacts, rng: Random) -> Iterator[Proposal]:
        return _propose(facts, facts.timeline)

    def flips(self, facts: ClipFacts, swap: Revoicing, rng: Random) -> Iterator[Proposal]:
        if len({turn.speaker for turn in swap.twin}) != len(facts.clip.labels):
            yield from _propose(facts, facts.timeline, swap.twin)


def _propose(facts: ClipFacts, *timelines: Timeline) -> Iterator[Proposal]:
    # Someone who only laughs or coughs might be counted, or might not.
    audible = {facts.clip.labels.get(sound.speaker) for sound in facts.clip.sounds}
    if all(audible <= {turn.speaker for turn in timeline} for timeline in timelines):
        counts = tuple([_count_speakers(timeline, facts.language) for timeline in timelines])
        yield from propose_counts(counts, least=2)


def _count_speakers(timeline: Timeline, language: Language) -> int | None:
    """How many people speak, or None if any of them is too faintly heard to be counted."""
    said = transcript_of(timeline, language).said
    heard_well: set[str] = set()
    for index, turn in enumerate(timeline):
        if turn.speaker in heard_well:
            continue
        words = sum(not word.endswith("-") for word in said[index])
        if words >= _MIN_COUNTED_WORDS and clear_seconds(timeline, index) >= _MIN_CLEAR_SECONDS:
            heard_well.add(turn.speaker)
    return len(heard_well) if heard_well == {turn.speaker for turn in timeline} else None
