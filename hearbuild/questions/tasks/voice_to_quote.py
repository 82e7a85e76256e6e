"""VCA: which of five utterances a reference voice says."""

from collections.abc import Iterator
from random import Random

from hearbuild.questions import ClipFacts, Proposal, Question, Task
from hearbuild.questions.options import option_spoken_by
from hearbuild.timeline import Timeline


class VoiceToQuote(Task):
    """The voice is a sample from outside the clip, which follows it. It has no twins."""

    name = "VCA"
    asks = "Which utterance does a given voice say?"
    taxonomy = "Attribution"
    detail = "reference_speaker"
    least_voices = 3
    needs = "three people who say whole sentences in one clip, and clean speech outside it"
    clusters_distractors = False  # nothing points at a place, so a cluster would be a shortcut

    def answer(self, question: Question, timeline: Timeline) -> int | None:
        return option_spoken_by(question.reference_speaker, question, timeline)

    def propose(self, facts: ClipFacts, rng: Random) -> Iterator[Proposal]:
        plain = facts.plain_quotes
        speakers = [voice for voice in facts.voices if voice in plain]
        # The fewer the voices, the more a guess gains, so the fewer of them are asked about.
        speakers = rng.sample(speakers, len(speakers))[: max(len(facts.quotes) - 2, 0)]
        wrong = {speaker: facts.quotes_by_others(speaker) for speaker in speakers}
        for _ in range(3):
            for speaker in speakers:
                right = (rng.choice(plain[speaker]),)
                yield Proposal(right, wrong[speaker], reference_speaker=speaker)
