"""Takes of one swap, until one passes the gates or the cap is reached."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hearbuild.audio import Samples, read_span
from hearbuild.cache import Cache, audio_digest
from hearbuild.hashing import digest, seed_for
from hearbuild.models.protocols import Engine, Line
from hearbuild.models.registry import Model
from hearbuild.swapping.fit import FIT_VERSION, MisfitError, Slot, fit_take
from hearbuild.swapping.gates import Scores
from hearbuild.swapping.judge import Judge
from hearbuild.swapping.orders import Order, Speech
from hearbuild.swapping.splice import within_slot

FITTED_STAGE = "fitted"

_VOICE_VERSION = 1
_TAKE_VERSION = 1
_TAKES_PER_REFERENCE = 2
_RAW_PEAK = 0.9


@dataclass(frozen=True)
class Take:
    attempt: int
    seed: int
    reference: int  # index in the order's references
    reason: str | None  # None if it passed
    scores: Scores
    fitted_key: str | None


@dataclass(frozen=True)
class SwapResult:
    order: Order
    takes: tuple[Take, ...]  # empty where the voice was given up

    @property
    def winner(self) -> Take | None:
        return self.takes[-1] if self.takes and self.takes[-1].reason is None else None


@dataclass(frozen=True)
class Studio:
    engine: Model[Engine]
    judge: Judge
    cache: Cache

    def attempt(self, order: Order, seed: int, max_takes: int) -> SwapResult:
        slot = Slot(order.slot.read(), read_span(order.slot.tracks, order.surroundings))
        if not slot.speech_seconds:
            return SwapResult(order, (Take(0, seed, 0, "empty_slot", Scores(), None),))
        takes = []
        for attempt in range(max_takes):
            # Seeded by what is said, so that another clip with this slot reuses the takes.
            line_seed = seed_for(seed, order.text, attempt)
            line = Line(order.text, slot.speech_seconds, line_seed, attempt)
            takes.append(self._take(order, slot, line))
            if takes[-1].reason is None:
                break
        return SwapResult(order, tuple(takes))

    def _take(self, order: Order, slot: Slot, line: Line) -> Take:
        index = line.attempt // _TAKES_PER_REFERENCE % len(order.references)
        reference: Speech = order.references[index]
        sources = (*order.slot.sources, *reference.sources)
        raw = self.speak(line, reference.read(), reference.sources, sources)
        key = digest(
            FIT_VERSION, line.seed, *map(audio_digest, (raw, slot.original, slot.surroundings))
        )
        try:
            fitted = self.cache.fetch_audio(
                FITTED_STAGE, key, sources, lambda: fit_take(raw, slot, line.seed)
            )
        except MisfitError as misfit:
            return Take(line.attempt, line.seed, index, str(misfit), Scores(), None)
        voices = self.judge.comparison(reference, order.replaced, order.held_out)
        reason, scores = self.judge.judge(within_slot(fitted), order.text, voices, sources)
        return Take(line.attempt, line.seed, index, reason, scores, key)

    def speak(
        self,
        line: Line,
        reference: Samples,
        voice_sources: Sequence[str] = (),
        take_sources: Sequence[str] = (),
    ) -> Samples:
        voice_key = digest(_VOICE_VERSION, self.engine.fingerprint, audio_digest(reference))
        take_key = digest(_TAKE_VERSION, voice_key, line)
        if (stored := self.cache.read_audio("takes", take_key)) is not None:
            return stored
        voice = self.cache.fetch(
            "voices", voice_key, voice_sources, lambda: self.engine().prepare(reference)
        )
        return self.cache.fetch_audio(
            "takes",
            take_key,
            take_sources,
            lambda: _at_full_scale(self.engine().speak(line, voice)),
        )


def _at_full_scale(raw: Samples) -> Samples:
    if not raw.any() or not np.isfinite(raw).all():
        return raw[:0]
    return raw * np.float32(_RAW_PEAK / float(np.abs(raw).max()))
