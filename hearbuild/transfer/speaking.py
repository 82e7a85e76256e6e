"""Takes of a line, until one passes the gates or the cap is reached."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hearbuild.audio.clean_speech import REFERENCE_SECONDS
from hearbuild.audio.io import RATE, Samples, audio_seconds, read_span, sample_at
from hearbuild.errors import InputError
from hearbuild.gates.judge import Comparison, Trial
from hearbuild.models.protocols import Embedding, Line
from hearbuild.storage.cache import audio_digest
from hearbuild.storage.hashing import digest, seed_for
from hearbuild.synthesis.attempts import Attempts, Take, record_in_step
from hearbuild.synthesis.fit import FIT_VERSION, Slot, fit_take
from hearbuild.synthesis.splice import within_slot
from hearbuild.synthesis.swaps import FITTED_STAGE, Synthesizer
from hearbuild.synthesis.takes import raw_take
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
    order: LineRequest
    takes: tuple[Take, ...]
    embedding: Embedding | None  # of the take that passed

    @property
    def winner(self) -> Take | None:
        return None if self.takes[-1].reason else self.takes[-1]


class Booth(NamedTuple):
    """A synthesizer that is set up for one speaker."""

    synthesizer: Synthesizer
    speaker: Speaker
    reference: Samples  # what the engine is given: nothing, for a stock voice
    voices: Comparison

    @classmethod
    def of(cls, synthesizer: Synthesizer, speaker: Speaker) -> "Booth":
        judge, sources = synthesizer.judge, speaker.sources
        if speaker.audio is None:
            line = Line(_STOCK_PASSAGE, seconds_for(_STOCK_PASSAGE), 0, 0)
            voice = judge.embed(synthesizer.speak(line, _SILENCE[:0], sources, sources), sources)
            return cls(synthesizer, speaker, _SILENCE[:0], Comparison(voice, None, voice))
        longest = min(audio_seconds(speaker.audio), REFERENCE_SECONDS + _HELD_OUT_SECONDS[1])
        speech = read_span([Track(speaker.audio)], Span(0, longest))
        reference, rest = np.split(speech, [sample_at(REFERENCE_SECONDS)])
        voice = judge.embed(reference, sources)
        if not voice.any():
            raise InputError(f"{speaker.audio}: the verifier finds no speech in it. Replace it.")
        has_rest = len(rest) >= sample_at(_HELD_OUT_SECONDS[0])
        held_out = judge.embed(rest, sources) if has_rest else None
        return cls(synthesizer, speaker, reference, Comparison(voice, None, held_out))

    def record(self, texts: Sequence[str], seed: int, max_takes: int) -> list[LineResult]:
        sessions = [_LineSession(self, text, seed, max_takes) for text in texts]
        record_in_step(sessions, self.synthesizer.judge)
        return [
            LineResult(LineRequest(self.speaker, text), tuple(session.takes), session.embedding)
            for text, session in zip(texts, sessions, strict=True)
        ]


class _LineSession(Attempts):
    def __init__(self, booth: Booth, text: str, seed: int, max_takes: int) -> None:
        super().__init__(max_takes)
        self._booth, self._text, self._seed = booth, text, seed
        self._takes_per_pass = booth.synthesizer.engine.usage.takes_per_pass
        self.embedding: Embedding | None = None

    def choose(self, attempt: int) -> tuple[int, int]:
        return seed_for(self._seed, self._text, attempt - attempt % self._takes_per_pass), 0

    def make(self, take: Take) -> tuple[str, Trial]:
        synthesizer, speaker, reference, voices = self._booth
        place, seconds = take.attempt % self._takes_per_pass, seconds_for(self._text)
        line, sources = Line(self._text, seconds, take.seed, take.attempt - place), speaker.sources
        raw = raw_take(
            synthesizer.engine, synthesizer.cache, line, reference, sources, sources, place
        )
        # An even slot in a silent room: the take gets its length and level, and no room tone.
        slot = Slot(np.full(sample_at(seconds), SPEECH_LEVEL, dtype=np.float32), _SILENCE)
        key = digest(FIT_VERSION, audio_digest(raw), seconds, SPEECH_LEVEL)
        audio = synthesizer.cache.fetch_audio(
            FITTED_STAGE, key, sources, lambda: within_slot(fit_take(raw, slot, 0))
        )
        return key, Trial(audio, self._text, voices, sources)

    def settle(self, trial: Trial) -> None:
        if self.takes[-1].reason is None:
            self.embedding = self._booth.synthesizer.judge.embed(trial.take, trial.sources)
