"""Finding a speaker's own recording of someone else's words."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from hearbuild.audio.clean_speech import MAX_STRETCH, MIN_STRETCH, CleanSpeech
from hearbuild.questions.script import words_of
from hearbuild.timeline import UNINTELLIGIBLE, Excerpt, Recording, Span, Utterance


class RecordedPhrases:
    def __init__(self, recording: Recording, speech: CleanSpeech) -> None:
        self._recording = recording
        self._speech = speech

    def find(self, speaker: str, slot: Utterance, clip: Span) -> Excerpt | None:
        """The clean recording from outside the clip that needs the least stretch."""
        wanted = slot.span.seconds
        usable = [
            span
            for span in self._spans(speaker, words_of(slot.text))
            if MIN_STRETCH * span.seconds <= wanted <= MAX_STRETCH * span.seconds
            and not span.meets(clip)
            and self._speech.is_alone(speaker, span)
            # The gate must compare it with other speech than itself.
            and self._speech.has_reference(speaker, span)
        ]
        best = min(usable, key=lambda span: abs(span.seconds - wanted), default=None)
        return best and Excerpt(self._recording.key, speaker, (best,))

    def _spans(self, speaker: str, words: list[str]) -> Iterator[Span]:
        """Whole utterances, and where words are timed, runs inside one."""
        line = f" {' '.join(words)} "
        for text, utterance in self._lines[speaker]:
            if text == line:
                yield utterance.span
            elif line in text:
                timed = [" ".join(words_of(word.text)) for word in utterance.words]
                for first in range(len(timed) - len(words) + 1):
                    if timed[first : first + len(words)] == words:
                        run = utterance.words[first : first + len(words)]
                        yield Span(run[0].start, run[-1].end)

    @cached_property
    def _lines(self) -> dict[str, list[tuple[str, Utterance]]]:
        lines = defaultdict(list)
        for utterance in self._recording.utterances:
            if not utterance.marks and UNINTELLIGIBLE not in utterance.text:
                text = f" {' '.join(words_of(utterance.text))} "
                lines[utterance.speaker].append((text, utterance))
        return lines
