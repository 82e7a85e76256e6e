"""Takes of one swap, until one passes the gates or the cap is reached."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hearbuild.audio.clean_speech import CROSS_FADE_SECONDS
from hearbuild.audio.io import Samples, read_span
from hearbuild.gates.judge import Comparison, Judge, Trial
from hearbuild.gates.rules import Scores
from hearbuild.gates.words import always_misheard
from hearbuild.models.protocols import Engine, Line
from hearbuild.models.registry import Model
from hearbuild.storage.cache import Cache, audio_digest
from hearbuild.storage.hashing import digest, seed_for
from hearbuild.synthesis.attempts import Attempts, Take, record_in_step
from hearbuild.synthesis.crosstalk import rebuild_without
from hearbuild.synthesis.fit import FIT_VERSION, Slot, fit_take
from hearbuild.synthesis.requests import Crosstalk, SwapRequest
from hearbuild.synthesis.splice import within_slot
from hearbuild.synthesis.takes import raw_take
from hearbuild.timeline import Span

FITTED_STAGE = "fitted"

_TAKES_PER_REFERENCE = 2
_ENOUGH_TO_RANK = 3  # two are equally near their mean


@dataclass(frozen=True)
class SwapResult:
    order: SwapRequest
    takes: tuple[Take, ...]  # empty where the voice was given up
    control: "SwapResult | None" = None

    @property
    def winner(self) -> Take | None:
        """A swap whose matched control failed has none: the pair could not be made."""
        passed = self.takes and self.takes[-1].reason is None
        return self.takes[-1] if passed and (not self.control or self.control.winner) else None

    @property
    def all_takes(self) -> tuple[Take, ...]:
        return self.takes + (self.control.takes if self.control else ())


@dataclass(frozen=True)
class Synthesizer:
    engine: Model[Engine]
    judge: Judge
    cache: Cache

    def attempt_all(
        self, orders: Sequence[SwapRequest], seed: int, max_takes: int
    ) -> list[SwapResult]:
        """Each order gets what it would get alone, but their takes share Whisper's batches."""
        results = self._in_step(orders, seed, max_takes)
        wanted = {n: r.order.control for n, r in enumerate(results) if r.winner and r.order.control}
        controls = self._in_step(list(wanted.values()), seed, max_takes)
        for n, control in zip(wanted, controls, strict=True):
            results[n] = replace(results[n], control=control)
        return results

    def attempt(self, order: SwapRequest, seed: int, max_takes: int) -> SwapResult:
        return self.attempt_all([order], seed, max_takes)[0]

    def speak(
        self,
        line: Line,
        reference: Samples,
        voice_sources: Sequence[str] = (),
        take_sources: Sequence[str] = (),
    ) -> Samples:
        return raw_take(self.engine, self.cache, line, reference, voice_sources, take_sources)

    def _in_step(
        self, orders: Sequence[SwapRequest], seed: int, max_takes: int
    ) -> list[SwapResult]:
        sessions = [_SwapSession(self, order, seed, max_takes) for order in orders]
        record_in_step(sessions, self.judge)
        return [SwapResult(session.order, tuple(session.takes)) for session in sessions]


class _SwapSession(Attempts):
    """One order's takes so far, and what was read for them."""

    _fitted: Samples  # the last take, with its cross-fades

    def __init__(
        self, synthesizer: Synthesizer, order: SwapRequest, seed: int, max_takes: int
    ) -> None:
        super().__init__(1 if order.recorded else max_takes)
        self.order, self._seed = order, seed
        self._engine, self._judge, self._cache = (
            synthesizer.engine,
            synthesizer.judge,
            synthesizer.cache,
        )
        self._slot = Slot(order.slot.read(), read_span(order.slot.tracks, order.surroundings))
        self._references: dict[int, Samples] = {}
        self._comparisons: dict[int, Comparison] = {}
        if not self._slot.speech_seconds:
            self.takes.append(Take(0, seed, 0, "empty_slot", Scores(), None))
            self.allowed = 1

    def choose(self, attempt: int) -> tuple[int, int]:
        # The takes of one pass share their reference.
        turn = attempt // max(_TAKES_PER_REFERENCE, self._engine.usage.takes_per_pass)
        return self._line(attempt).seed, self._ranking[turn % len(self._ranking)]

    def make(self, take: Take) -> tuple[str, Trial]:
        order, slot, reference = self.order, self._slot, self.order.references[take.reference]
        recorded = order.recorded.sources if order.recorded else ()
        sources = (*order.slot.sources, *reference.sources, *recorded)
        raw = order.recorded.read() if order.recorded else self._raw(take, sources)
        heard = map(audio_digest, (raw, slot.original, slot.surroundings))
        key = digest(FIT_VERSION, take.seed, *heard)
        self._fitted = self._cache.fetch_audio(
            FITTED_STAGE, key, sources, lambda: fit_take(raw, slot, take.seed)
        )
        if take.reference not in self._comparisons:
            voices = self._judge.comparison(reference, order.replaced, order.held_out)
            self._comparisons[take.reference] = voices
        voices = self._comparisons[take.reference]
        return key, Trial(within_slot(self._fitted), order.text, voices, sources)

    def settle(self, trial: Trial) -> None:
        take = self.takes[-1]
        if take.reason is None and self.order.crosstalk:
            key = self._mix_others_in(self.order.crosstalk, trial.sources)
            self.takes[-1] = replace(take, fitted_key=key)
        elif self.is_open and (words := self._hopeless_words()):
            # A spare swap is a better bet than another take.
            self.takes[-1] = replace(take, detail=f"given up; never heard: {' '.join(words)}")
            self.allowed = len(self.takes)

    @cached_property
    def _ranking(self) -> list[int]:
        """The clean references, by closeness to their mean: an odd one may hold another voice."""
        references = self.order.references
        if len(references) < _ENOUGH_TO_RANK:
            return list(range(len(references)))
        vectors = np.array([self._judge.embed(r.read(), r.sources) for r in references])
        closeness = vectors @ vectors.mean(axis=0)
        return sorted(range(len(vectors)), key=lambda index: -closeness[index])

    def _line(self, attempt: int) -> Line:
        # Seeded by what is said, so that another clip with this slot reuses the takes.
        text = self.order.text
        return Line(text, self._slot.speech_seconds, seed_for(self._seed, text, attempt), attempt)

    def _raw(self, take: Take, sources: Sequence[str]) -> Samples:
        reference = self.order.references[take.reference]
        if take.reference not in self._references:
            self._references[take.reference] = reference.read()
        place = take.attempt % self._engine.usage.takes_per_pass
        line, samples = self._line(take.attempt - place), self._references[take.reference]
        return raw_take(self._engine, self._cache, line, samples, reference.sources, sources, place)

    def _hopeless_words(self) -> list[str]:
        limit = self._judge.models.transcriber.usage.max_mishearings
        heard = [take.scores.heard_text or "" for take in self.takes if take.scores.wer is not None]
        if not limit or len(heard) < limit:
            return []
        return always_misheard(self.order.text, heard, self._judge.thresholds.max_wer)

    def _mix_others_in(self, crosstalk: Crosstalk, sources: Sequence[str]) -> str:
        """After the gates, which judge the take alone. Gives the key of what is spliced in."""
        slot = self.order.slot.spans[0]
        faded = Span(slot.start - CROSS_FADE_SECONDS, slot.end + CROSS_FADE_SECONDS)
        others = rebuild_without(crosstalk.speaker, crosstalk.headsets, crosstalk.speech, faded)
        key = digest(audio_digest(self._fitted), audio_digest(others))
        self._cache.fetch_audio(FITTED_STAGE, key, sources, lambda: self._fitted + others)
        return key
