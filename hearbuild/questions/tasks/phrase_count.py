"""QR1: how many people say a phrase."""

from collections.abc import Hashable, Iterator
from random import Random

from hearbuild.languages import Language
from hearbuild.questions import ClipFacts, Proposal, Question, Revoicing, Task
from hearbuild.questions.options import option_for_count, propose_counts
from hearbuild.questions.transcript import (
    MIN_UTTERANCES,
    near_forms_in,
    transcript_of,
    utterances_with,
)
from hearbuild.timeline import Timeline

# Each further utterance is one more that a listener must find, or a transcriber could have missed.
_MAX_UTTERANCES = 12


class PhraseCount(Task):
    """A swap flips it by giving an utterance with the phrase to another voice."""

    name, subtaxonomy, task_name = "QR1", "QR", "QR1"
    asks = "How many people say a phrase?"
    options = "counts"
    detail = "phrase"
    needs = "a phrase in three utterances of one clip, and a swap that changes how many say it"

    def answer(self, question: Question, timeline: Timeline) -> int | None:
        count = count_sayers(timeline, question.phrase or "", question.language)
        return option_for_count(count, question)

    def flips(self, facts: ClipFacts, swap: Revoicing, rng: Random) -> Iterator[Proposal]:
        if len(facts.remarks) < 2:  # A reader sees that a monologue has one speaker.
            return
        for phrase, holders in facts.phrases.items():
            if swap.utterance not in holders or len(holders) > _MAX_UTTERANCES:
                continue
            both = (facts.timeline, swap.twin)
            counts = tuple(_speakers_of(holders, timeline) for timeline in both)
            if counts[0] != counts[1]:
                near = facts.near_forms(phrase)
                if counts == tuple(_speakers_of(near, timeline) for timeline in both):
                    yield from propose_counts(counts, least=1, phrase=phrase)

    def grade(self, proposal: Proposal, swap: Revoicing) -> float:
        # Low counts are the commonest, so balancing drops most of them.
        return min(0.25 * sum(proposal.right) - 0.5, 1.0)

    def subjects(self, proposal: Proposal, facts: ClipFacts) -> list[Hashable]:
        phrase = proposal.phrase or ""
        return [tuple(facts.phrases[phrase]), *phrase.lower().split()]


def count_sayers(timeline: Timeline, phrase: str, language: Language) -> int | None:
    """How many people say the phrase, or None where that is in doubt.

    It is in doubt if someone else says a near-form, such as a plural, which a listener might count.
    """
    transcript = transcript_of(timeline, language)
    holders = utterances_with(transcript, phrase) if language.words_of(phrase) else []
    if len(holders) < MIN_UTTERANCES:
        return None
    sayers = {timeline[index].speaker for index in holders}
    rest: dict[str, list[str]] = {}
    for turn, said in zip(timeline, transcript.said, strict=True):
        if turn.speaker not in sayers:
            rest.setdefault(turn.speaker, []).extend(said)
    lines = list(map(language.spelled_out, rest.values()))
    return None if near_forms_in(lines, phrase, language) else len(sayers)


def _speakers_of(utterances: list[int], timeline: Timeline) -> int:
    return len({timeline[index].speaker for index in utterances})
