"""Takes of one swap, until one passes the gates or the cap is reached."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hearbuild.audio.clean_speech import CROSS_FADE_SECONDS
from hearbuild.audio.io import Samples, read_span
from hearbuild.gates.chain import GateChain
from hearbuild.gates.gate import FittedTake, Scores, Voices
from hearbuild.gates.words import always_misheard
from hearbuild.models.protocols import Line
from hearbuild.storage.cache import audio_digest
from hearbuild.storage.hashing import digest, seed_for
from hearbuild.synthesis.crosstalk import rebuild_without
from hearbuild.synthesis.fit import FIT_VERSION, FITTED_STAGE, Slot, fit_take, within_slot
from hearbuild.synthesis.requests import Crosstalk, Speech, SwapRequest
from hearbuild.synthesis.synthesizer import Attempts, Synthesizer, Take, run_together
from hearbuild.timeline import Span

_TAKES_PER_REFERENCE = 2
_ENOUGH_TO_RANK = 3  # two are equally near their mean


@dataclass(frozen=True)
class SwapResult:
    request: SwapRequest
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


def make_swaps(synthesizer: Synthesizer, requests: Sequence[SwapRequest]) -> list[SwapResult]:
    """The takes of each swap, and then of the matched controls of those that pass."""
    results = _attempt(synthesizer, requests)
    wanted = {n: r.request.control for n, r in enumerate(results) if r.winner and r.request.control}
    for n, control in zip(wanted, _attempt(synthesizer, list(wanted.values())), strict=True):
        results[n] = replace(results[n], control=control)
    return results


def _attempt(synthesizer: Synthesizer, requests: Sequence[SwapRequest]) -> list[SwapResult]:
    attempts = [_SwapAttempts(synthesizer, request) for request in requests]
    run_together(attempts, synthesizer.gates)
    return [SwapResult(own.request, tuple(own.takes)) for own in attempts]


def embed_voices(
    gates: GateChain, reference: Speech, replaced: Speech, held_out: Speech | None
) -> Voices:
    """The target's reference, the speaker who is replaced, and the target's other speech."""
    is_control = replaced.voice == reference.voice
    return Voices(
        gates.embed(reference.read(), reference.sources),
        None if is_control else gates.embed(replaced.read(), replaced.sources),
        gates.embed(held_out.read(), held_out.sources) if held_out else None,
    )


class _SwapAttempts(Attempts):
    """One request's takes so far, and what was read for them."""

    _fitted: Samples  # the last take, with its cross-fades

    def __init__(self, synthesizer: Synthesizer, request: SwapRequest) -> None:
        super().__init__(1 if request.recorded else synthesizer.max_takes)
        self.request, self._synthesizer, self._seed = request, synthesizer, synthesizer.seed
        self._engine, self._gates = synthesizer.engine, synthesizer.gates
        self._cache = synthesizer.cache
        self._slot = Slot(request.slot.read(), read_span(request.slot.tracks, request.surroundings))
        self._references: dict[int, Samples] = {}
        self._voices: dict[int, Voices] = {}
        if not self._slot.speech_seconds:
            self.takes.append(Take(0, self._seed, 0, "empty_slot", Scores(), None))
            self.allowed = 1

    def choose(self, attempt: int) -> tuple[int, int]:
        # The takes of one pass share their reference.
        turn = attempt // max(_TAKES_PER_REFERENCE, self._engine.usage.takes_per_pass)
        return self._line(attempt).seed, self._ranking[turn % len(self._ranking)]

    def make(self, take: Take) -> tuple[str, FittedTake]:
        request, slot, reference = self.request, self._slot, self.request.references[take.reference]
        recorded = request.recorded.sources if request.recorded else ()
        sources = (*request.slot.sources, *reference.sources, *recorded)
        raw = request.recorded.read() if request.recorded else self._raw(take, sources)
        heard = map(audio_digest, (raw, slot.original, slot.surroundings))
        key = digest(FIT_VERSION, take.seed, *heard)
        self._fitted = self._cache.fetch_audio(
            FITTED_STAGE, key, sources, lambda: fit_take(raw, slot, take.seed)
        )
        if take.reference not in self._voices:
            voices = embed_voices(self._gates, reference, request.replaced, request.held_out)
            self._voices[take.reference] = voices
        voices = self._voices[take.reference]
        return key, FittedTake(within_slot(self._fitted), request.text, voices, sources)

    def settle(self, fitted: FittedTake) -> None:
        take = self.takes[-1]
        if take.reason is None and self.request.crosstalk:
            key = self._mix_others_in(self.request.crosstalk, fitted.sources)
            self.takes[-1] = replace(take, fitted_key=key)
        elif self.is_open and (words := self._hopeless_words()):
            # A spare swap is a better bet than another take.
            self.takes[-1] = replace(take, detail=f"given up; never heard: {' '.join(words)}")
            self.allowed = len(self.takes)

    @cached_property
    def _ranking(self) -> list[int]:
        """The clean references, by closeness to their mean: an odd one may hold another voice."""
        references = self.request.references
        if len(references) < _ENOUGH_TO_RANK:
            return list(range(len(references)))
        vectors = np.array([self._gates.embed(r.read(), r.sources) for r in references])
        closeness = vectors @ vectors.mean(axis=0)
        return sorted(range(len(vectors)), key=lambda index: -closeness[index])

    def _line(self, attempt: int) -> Line:
        # Seeded by what is said, so that another clip with this slot reuses the takes.
        text = self.request.text
        return Line(text, self._slot.speech_seconds, seed_for(self._seed, text, attempt), attempt)

    def _raw(self, take: Take, sources: Sequence[str]) -> Samples:
        reference = self.request.references[take.reference]
        if take.reference not in self._references:
            self._references[take.reference] = reference.read()
        place = take.attempt % self._engine.usage.takes_per_pass
        line, samples = self._line(take.attempt - place), self._references[take.reference]
        return self._synthesizer.speak(line, samples, reference.sources, sources, place)

    def _hopeless_words(self) -> list[str]:
        limit = self._gates.context.models.transcriber.usage.max_mishearings
        heard = [take.scores.heard_text or "" for take in self.takes if take.scores.wer is not None]
        if not limit or len(heard) < limit:
            return []
        return always_misheard(self.request.text, heard, self._gates.context.thresholds.max_wer)

    def _mix_others_in(self, crosstalk: Crosstalk, sources: Sequence[str]) -> str:
        """After the gates, which judge the take alone. Gives the key of what is spliced in."""
        slot = self.request.slot.spans[0]
        faded = Span(slot.start - CROSS_FADE_SECONDS, slot.end + CROSS_FADE_SECONDS)
        others = rebuild_without(crosstalk.speaker, crosstalk.headsets, crosstalk.speech, faded)
        key = digest(audio_digest(self._fitted), audio_digest(others))
        self._cache.fetch_audio(FITTED_STAGE, key, sources, lambda: self._fitted + others)
        return key
