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
from hearbuild.models.tts.stock import stock_of
from hearbuild.storage.cache import audio_digest
from hearbuild.storage.hashing import digest, seed_for
from hearbuild.synthesis.attempts import Attempts, Take, draw_together, passed_take
from hearbuild.synthesis.fit import FIT_VERSION, FITTED_STAGE, Slot, fit_take, within_slot
from hearbuild.synthesis.references import Reference
from hearbuild.synthesis.synthesizer import Synthesizer, TakeRequest
from hearbuild.timeline import Span, Track
from hearbuild.transfer.items import LineRequest, seconds_for
from hearbuild.transfer.voices import Speaker

SPEECH_LEVEL = 0.05
_HELD_OUT_SECONDS = (3.0, 30.0)
_SILENCE = np.zeros(RATE // 10, dtype=np.float32)


@dataclass(frozen=True)
class LineResult:
    request: LineRequest
    takes: tuple[Take, ...]
    embedding: Embedding | None  # of the take that passed

    @property
    def winner(self) -> Take | None:
        return passed_take(self.takes)


class _CastVoice(NamedTuple):
    reference: Reference  # what the engine is given: nothing, for a stock voice
    voices: Voices


def embed_speakers(
    synthesizer: Synthesizer, speakers: Sequence[Speaker]
) -> list[tuple[Speaker, Embedding]]:
    return [(each, _voice_of(synthesizer, each).voices.reference) for each in speakers]


def speak_lines(synthesizer: Synthesizer, requests: Sequence[LineRequest]) -> list[LineResult]:
    """The requests are of one speaker."""
    voice = _voice_of(synthesizer, requests[0].speaker)
    attempts = [_LineAttempts(synthesizer, request, voice) for request in requests]
    while waiting := [own for own in attempts if own.is_open]:
        draw_together(waiting, synthesizer)
    return [LineResult(own.request, tuple(own.takes), own.embedding) for own in attempts]


def _voice_of(synthesizer: Synthesizer, speaker: Speaker) -> _CastVoice:
    embed, sources = synthesizer.gates.embed, speaker.sources
    if speaker.audio is None:
        passage = stock_of(synthesizer.gates.context.language).passage
        line = Line(passage, seconds_for(passage), 0, 0)
        nothing = Reference(_SILENCE[:0], (), sources)
        voice = embed(synthesizer.speak(line, nothing), sources)
        return _CastVoice(nothing, Voices(voice, None, voice))
    longest = min(audio_seconds(speaker.audio), REFERENCE_SECONDS + _HELD_OUT_SECONDS[1])
    speech = read_span([Track(speaker.audio)], Span(0, longest))
    samples, rest = np.split(speech, [sample_at(REFERENCE_SECONDS)])
    voice = embed(samples, sources)
    if not voice.any():
        raise InputError(f"{speaker.audio}: the verifier finds no speech in it. Replace it.")
    has_rest = len(rest) >= sample_at(_HELD_OUT_SECONDS[0])
    held_out = embed(rest, sources) if has_rest else None
    return _CastVoice(Reference(samples, (), sources), Voices(voice, None, held_out))


class _LineAttempts(Attempts):
    def __init__(self, synthesizer: Synthesizer, request: LineRequest, voice: _CastVoice) -> None:
        super().__init__(synthesizer, synthesizer.max_takes)
        self.request, self._voice = request, voice
        self.embedding: Embedding | None = None

    def choose(self, attempt: int) -> tuple[int, int]:
        first_of_pass = attempt - attempt % self.synthesizer.takes_a_line
        return seed_for(self.synthesizer.seed, self.request.text, first_of_pass), 0

    def source(self, take: Take) -> TakeRequest:
        text, place = self.request.text, take.attempt % self.synthesizer.takes_a_line
        line = Line(text, seconds_for(text), take.seed, take.attempt - place)
        return TakeRequest(line, self._voice.reference, self.request.speaker.sources, place)

    def fit(self, take: Take, raw: Samples) -> tuple[str, FittedTake]:
        text, sources = self.request.text, self.request.speaker.sources
        seconds = seconds_for(text)
        # An even slot in a silent room: the take gets its length and level, and no room tone.
        slot = Slot(np.full(sample_at(seconds), SPEECH_LEVEL, dtype=np.float32), _SILENCE)
        key = digest(FIT_VERSION, audio_digest(raw), seconds, SPEECH_LEVEL)
        audio = self.synthesizer.cache.fetch_audio(
            FITTED_STAGE, key, sources, lambda: within_slot(fit_take(raw, slot, 0))
        )
        return key, FittedTake(audio, text, self._voice.voices, sources)

    def accept(self, take: Take, fitted: FittedTake) -> Take:
        self.embedding = self.synthesizer.gates.embed(fitted.samples, fitted.sources)
        return take
