"""CVA: which of five voices says a quote."""

from collections.abc import Iterator
from random import Random

from hearbuild.questions import LETTERS, ClipFacts, Proposal, Question, Revoicing, Task, only
from hearbuild.timeline import Timeline


class QuoteToVoice(Task):
    """The options are voice samples that follow the clip. Re-voicing the quote flips it."""

    name = "CVA"
    asks = "Which of five voices says a quote?"
    taxonomy = "Attribution"
    options = "voices"
    anchors = 1
    other_namings = ("time", "order")
    needs = (
        "five voices with clean speech outside the clip. They must all be in one recording, unless "
        "a speaker has the same id in every recording"
    )
    nearly_always_flips = True

    def answer(self, question: Question, timeline: Timeline) -> int | None:
        speaker = question.named_speaker(timeline)
        return only([voice == speaker for voice in question.option_speakers or ()])

    def propose(self, facts: ClipFacts, rng: Random) -> Iterator[Proposal]:
        # Each speaker is as likely as any other, or the voice heard most would be the best guess.
        plain = facts.plain_quotes
        speakers = [voice for voice in facts.voices if voice in plain]
        for speaker in rng.sample(speakers, len(speakers)):
            yield _proposal(facts, rng.choice(plain[speaker]), (speaker,))

    def flips(self, facts: ClipFacts, swap: Revoicing, rng: Random) -> Iterator[Proposal]:
        speakers = (swap.from_speaker, swap.to_speaker)
        if all(speaker in facts.voices for speaker in speakers):
            yield _proposal(facts, swap.utterance, speakers)


def _proposal(facts: ClipFacts, anchor: int, speakers: tuple[str, ...]) -> Proposal:
    right = tuple(map(facts.voices.index, speakers))
    others = [index for index in range(len(facts.voices)) if index not in right]
    return Proposal(right, others[: len(LETTERS) - len(right)], (anchor,))
