"""Takes of one swap, until one passes the gates or the cap is reached."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from hearbuild.audio import Samples, read_span
from hearbuild.cache import Cache, audio_digest
from hearbuild.hashing import digest, seed_for
from hearbuild.models.protocols import Engine, EngineFailedError, Line
from hearbuild.models.registry import Model
from hearbuild.swapping.crosstalk import rebuild_without
from hearbuild.swapping.fit import FIT_VERSION, MisfitError, Slot, fit_take
from hearbuild.swapping.gates import Scores
from hearbuild.swapping.judge import Comparison, Judge, Trial
from hearbuild.swapping.mishearing import always_misheard
from hearbuild.swapping.orders import Crosstalk, Order
from hearbuild.swapping.speaking import raw_take
from hearbuild.swapping.splice import within_slot
from hearbuild.timeline import Span
from hearbuild.voices import CROSS_FADE_SECONDS

FITTED_STAGE = "fitted"

_TAKES_PER_REFERENCE = 2
_ENOUGH_TO_RANK = 3  # two are equally near their mean


@dataclass(frozen=True)
class Take:
    attempt: int
    seed: int
    reference: int  # index in the order's references
    reason: str | None  # None if it passed
    scores: Scores
    fitted_key: str | None
    detail: str | None = None


@dataclass(frozen=True)
class SwapResult:
    order: Order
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


@dataclass
class _Session:
    """One order's takes so far, and what was read for them."""

    order: Order
    slot: Slot
    seed: int
    ranking: list[int]  # of the order's references
    allowed: int  # takes
    takes: list[Take] = field(default_factory=list)
    references: dict[int, Samples] = field(default_factory=dict)
    comparisons: dict[int, Comparison] = field(default_factory=dict)

    @property
    def is_open(self) -> bool:
        return len(self.takes) < self.allowed and all(take.reason for take in self.takes)

    def line(self, attempt: int) -> Line:
        # Seeded by what is said, so that another clip with this slot reuses the takes.
        text = self.order.text
        return Line(text, self.slot.speech_seconds, seed_for(self.seed, text, attempt), attempt)


class _Fitted(NamedTuple):
    session: _Session
    take: Take  # not yet judged
    audio: Samples
    trial: Trial


@dataclass(frozen=True)
class Studio:
    engine: Model[Engine]
    judge: Judge
    cache: Cache

    def attempt_all(self, orders: Sequence[Order], seed: int, max_takes: int) -> list[SwapResult]:
        """Each order gets what it would get alone, but their takes share Whisper's batches."""
        results = self._in_step(orders, seed, max_takes)
        wanted = {n: r.order.control for n, r in enumerate(results) if r.winner and r.order.control}
        controls = self._in_step(list(wanted.values()), seed, max_takes)
        for n, control in zip(wanted, controls, strict=True):
            results[n] = replace(results[n], control=control)
        return results

    def attempt(self, order: Order, seed: int, max_takes: int) -> SwapResult:
        return self.attempt_all([order], seed, max_takes)[0]

    def speak(
        self,
        line: Line,
        reference: Samples,
        voice_sources: Sequence[str] = (),
        take_sources: Sequence[str] = (),
    ) -> Samples:
        return raw_take(self.engine, self.cache, line, reference, voice_sources, take_sources)

    def _in_step(self, orders: Sequence[Order], seed: int, max_takes: int) -> list[SwapResult]:
        sessions = [self._open(order, seed, max_takes) for order in orders]
        while waiting := [session for session in sessions if session.is_open]:
            fitted = [made for session in waiting if (made := self._next_take(session))]
            verdicts = self.judge.judge_all([made.trial for made in fitted])
            for (session, take, audio, trial), verdict in zip(fitted, verdicts, strict=True):
                take, order = replace(take, **verdict._asdict()), session.order
                if take.reason is None and order.crosstalk:
                    span = order.slot.spans[0]
                    key = self._mix_others_in(audio, span, order.crosstalk, trial.sources)
                    take = replace(take, fitted_key=key)
                session.takes.append(take)
                self._give_up_if_hopeless(session)
        return [SwapResult(session.order, tuple(session.takes)) for session in sessions]

    def _give_up_if_hopeless(self, session: _Session) -> None:
        """A spare swap is a better bet than another take of a word that is always misheard."""
        limit, takes = self.judge.models.transcriber.usage.max_mishearings, session.takes
        heard = [take.scores.heard_text or "" for take in takes if take.scores.wer is not None]
        if not limit or len(heard) < limit or not session.is_open:
            return
        if words := always_misheard(session.order.text, heard, self.judge.thresholds.max_wer):
            takes[-1] = replace(takes[-1], detail=f"given up; never heard: {' '.join(words)}")
            session.allowed = len(takes)

    def _open(self, order: Order, seed: int, max_takes: int) -> _Session:
        slot = Slot(order.slot.read(), read_span(order.slot.tracks, order.surroundings))
        if not slot.speech_seconds:
            empty = Take(0, seed, 0, "empty_slot", Scores(), None)
            return _Session(order, slot, seed, [], 1, [empty])
        allowed = 1 if order.recorded else max_takes
        return _Session(order, slot, seed, self._most_typical_first(order), allowed)

    def _most_typical_first(self, order: Order) -> list[int]:
        """The clean references, by closeness to their mean: an odd one may hold another voice."""
        if len(order.references) < _ENOUGH_TO_RANK:
            return list(range(len(order.references)))
        vectors = np.array([self.judge.embed(r.read(), r.sources) for r in order.references])
        closeness = vectors @ vectors.mean(axis=0)
        return sorted(range(len(vectors)), key=lambda index: -closeness[index])

    def _next_take(self, session: _Session) -> _Fitted | None:
        """None if it fails before the gates, which the session then records."""
        order, slot, attempt = session.order, session.slot, len(session.takes)
        # The takes of one pass share their reference.
        turn = attempt // max(_TAKES_PER_REFERENCE, self.engine.usage.takes_per_pass)
        index = session.ranking[turn % len(session.ranking)]
        reference, seed = order.references[index], session.line(attempt).seed
        take = Take(attempt, seed, index, None, Scores(), None)
        recorded = order.recorded.sources if order.recorded else ()
        sources = (*order.slot.sources, *reference.sources, *recorded)
        try:
            raw = order.recorded.read() if order.recorded else self._raw(session, take, sources)
            key = digest(
                FIT_VERSION, seed, *map(audio_digest, (raw, slot.original, slot.surroundings))
            )
            audio = self.cache.fetch_audio(
                FITTED_STAGE, key, sources, lambda: fit_take(raw, slot, seed)
            )
        except EngineFailedError as error:
            session.takes.append(replace(take, reason="engine_failed", detail=str(error)))
            return None
        except MisfitError as misfit:
            session.takes.append(replace(take, reason=str(misfit)))
            return None
        if index not in session.comparisons:
            voices = self.judge.comparison(reference, order.replaced, order.held_out)
            session.comparisons[index] = voices
        trial = Trial(within_slot(audio), order.text, session.comparisons[index], sources)
        return _Fitted(session, replace(take, fitted_key=key), audio, trial)

    def _raw(self, session: _Session, take: Take, sources: Sequence[str]) -> Samples:
        reference = session.order.references[take.reference]
        if take.reference not in session.references:
            session.references[take.reference] = reference.read()
        place = take.attempt % self.engine.usage.takes_per_pass
        line, samples = session.line(take.attempt - place), session.references[take.reference]
        return raw_take(self.engine, self.cache, line, samples, reference.sources, sources, place)

    def _mix_others_in(
        self, fitted: Samples, slot: Span, crosstalk: Crosstalk, sources: Sequence[str]
    ) -> str:
        """After the gates, which judge the take alone. Gives the key of what is spliced in."""
        faded = Span(slot.start - CROSS_FADE_SECONDS, slot.end + CROSS_FADE_SECONDS)
        others = rebuild_without(crosstalk.speaker, crosstalk.headsets, crosstalk.speech, faded)
        key = digest(audio_digest(fitted), audio_digest(others))
        self.cache.fetch_audio(FITTED_STAGE, key, sources, lambda: fitted + others)
        return key
