"""A worker's part in a transfer benchmark: the takes of a line in one voice."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hearbuild.audio.clean_speech import REFERENCE_SECONDS
from hearbuild.audio.io import RATE, Samples, audio_seconds, read_span, sample_at
from hearbuild.errors import InputError
from hearbuild.gates.gate import FittedTake, Voices
from hearbuild.models.protocols import Embedding, Line
from hearbuild.storage.cache import audio_digest
from hearbuild.storage.hashing import digest, seed_for
from hearbuild.synthesis.fit import FIT_VERSION, FITTED_STAGE, Slot, fit_take, within_slot
from hearbuild.synthesis.synthesizer import Attempts, Synthesizer, Take, run_together
from hearbuild.timeline import Span, Track
from hearbuild.transfer.items import LineRequest, seconds_for
from hearbuild.transfer.voices import Speaker

SPEECH_LEVEL = 0.05
_HELD_OUT_SECONDS = (3.0, 30.0)
_SILENCE = np.zeros(RATE // 10, dtype=np.float32)
_STOCK_PASSAGE = (
    "The morning train was late again, so we walked along the river and talked about the weather. "
    "Would you rather take the bus tomorrow? Just bring a warm jacket and a few good books."
)


@dataclass(frozen=True)
class LineResult:
    request: LineRequest
    takes: tuple[Take, ...]
    embedding: Embedding | None  # of the take that passed

    @property
    def winner(self) -> Take | None:
        return None if self.takes[-1].reason else self.takes[-1]


class _Reference(NamedTuple):
    samples: Samples  # what the engine is given: nothing, for a stock voice
    voices: Voices


def embed_speakers(
    synthesizer: Synthesizer, speakers: Sequence[Speaker]
) -> list[tuple[Speaker, Embedding]]:
    return [(each, _reference(synthesizer, each).voices.reference) for each in speakers]


def speak_lines(synthesizer: Synthesizer, requests: Sequence[LineRequest]) -> list[LineResult]:
    """The requests are of one speaker."""
    reference = _reference(synthesizer, requests[0].speaker)
    attempts = [_LineAttempts(synthesizer, request, reference) for request in requests]
    run_together(attempts, synthesizer.gates)
    return [LineResult(own.request, tuple(own.takes), own.embedding) for own in attempts]


def _reference(synthesizer: Synthesizer, speaker: Speaker) -> _Reference:
    embed, sources = synthesizer.gates.embed, speaker.sources
    if speaker.audio is None:
        line = Line(_STOCK_PASSAGE, seconds_for(_STOCK_PASSAGE), 0, 0)
        voice = embed(synthesizer.speak(line, _SILENCE[:0], sources, sources), sources)
        return _Reference(_SILENCE[:0], Voices(voice, None, voice))
    longest = min(audio_seconds(speaker.audio), REFERENCE_SECONDS + _HELD_OUT_SECONDS[1])
    speech = read_span([Track(speaker.audio)], Span(0, longest))
    samples, rest = np.split(speech, [sample_at(REFERENCE_SECONDS)])
    voice = embed(samples, sources)
    if not voice.any():
        raise InputError(f"{speaker.audio}: the verifier finds no speech in it. Replace it.")
    has_rest = len(rest) >= sample_at(_HELD_OUT_SECONDS[0])
    return _Reference(samples, Voices(voice, None, embed(rest, sources) if has_rest else None))


class _LineAttempts(Attempts):
    def __init__(
        self, synthesizer: Synthesizer, request: LineRequest, reference: _Reference
    ) -> None:
        super().__init__(synthesizer.max_takes)
        self._synthesizer, self.request, self._reference = synthesizer, request, reference
        self._takes_per_pass = synthesizer.engine.usage.takes_per_pass
        self.embedding: Embedding | None = None

    def choose(self, attempt: int) -> tuple[int, int]:
        first_of_pass = attempt - attempt % self._takes_per_pass
        return seed_for(self._synthesizer.seed, self.request.text, first_of_pass), 0

    def make(self, take: Take) -> tuple[str, FittedTake]:
        text, sources = self.request.text, self.request.speaker.sources
        place, seconds = take.attempt % self._takes_per_pass, seconds_for(text)
        line = Line(text, seconds, take.seed, take.attempt - place)
        raw = self._synthesizer.speak(line, self._reference.samples, sources, sources, place)
        # An even slot in a silent room: the take gets its length and level, and no room tone.
        slot = Slot(np.full(sample_at(seconds), SPEECH_LEVEL, dtype=np.float32), _SILENCE)
        key = digest(FIT_VERSION, audio_digest(raw), seconds, SPEECH_LEVEL)
        audio = self._synthesizer.cache.fetch_audio(
            FITTED_STAGE, key, sources, lambda: within_slot(fit_take(raw, slot, 0))
        )
        return key, FittedTake(audio, text, self._reference.voices, sources)

    def settle(self, fitted: FittedTake) -> None:
        if self.takes[-1].reason is None:
            self.embedding = self._synthesizer.gates.embed(fitted.samples, fitted.sources)
