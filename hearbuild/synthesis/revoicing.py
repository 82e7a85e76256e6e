"""Re-voicing an utterance in a worker: takes by one engine after another, until one passes.

`make_swaps` is the entry. This file holds what is particular to a swap: whether its slot can be
cut, which reference the engine gets, whom a take is compared with, and when to stop trying.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean, stdev

import numpy as np
from numpy.typing import NDArray

from hearbuild.audio.clean_speech import CROSS_FADE_SECONDS
from hearbuild.audio.io import Samples, read_span, sample_at
from hearbuild.audio.measures import trim_silence
from hearbuild.cache import audio_digest
from hearbuild.gates.chain import SOURCE_AUDIO, GateChain, gate_of
from hearbuild.gates.gate import FittedTake, GateContext, Scores, Thresholds, Voices
from hearbuild.gates.words import always_misheard, other_words_in
from hearbuild.models import Embedding, EngineFailedError, Line
from hearbuild.storage.hashing import digest, seed_for
from hearbuild.synthesis.requests import Crosstalk, SwapRequest, VoiceStretches
from hearbuild.synthesis.splice import (
    FIT_VERSION,
    FITTED_STAGE,
    Cut,
    Slot,
    fit_take,
    rebuild_without,
    within_slot,
)
from hearbuild.synthesis.takes import (
    Attempts,
    RawTake,
    Reference,
    Synthesizer,
    Take,
    TakeRequest,
    draw_together,
    passed_take,
)
from hearbuild.timeline import Span

_MISSES_BEFORE_A_TRIAL = 2  # at the speaker gate

_ENOUGH_TO_RANK = 3  # two are equally near their mean

# Takes of one line are reported to differ in similarity by 0.04 to 0.06.
_LEAST_SPREAD = 0.05
_SPREADS_SHORT = 2  # about one take in forty would make that up
_ENOUGH_MISFITS = 6  # takes, none of which could be fitted to the slot


@dataclass(frozen=True)
class SwapResult:
    """What became of a swap with the last engine that got it. `before` has the earlier ones."""

    request: SwapRequest
    takes: tuple[Take, ...]  # empty where every engine was skipped for the voice
    control: "SwapResult | None" = None  # of the matched control, if one was asked for
    engine: str = ""
    before: "SwapResult | None" = None  # of the engine before, which failed
    # Each has a trial take, which other swaps share.
    tried_references: tuple[VoiceStretches, ...] = ()

    def about(self, request: SwapRequest) -> "SwapResult":
        """The same result, about this request.

        A worker sends back a copy of the request, which shares no memory with the others.
        """
        return replace(
            self,
            request=request,
            control=self.control and self.control.about(request.control or self.control.request),
            before=self.before and self.before.about(request),
            tried_references=request.references if self.tried_references else (),
        )

    @property
    def winner(self) -> Take | None:
        """The take that passed. None too if the matched control failed, as a pair needs both."""
        return passed_take(self.takes) if not self.control or self.control.winner else None

    @property
    def is_slot_refused(self) -> bool:
        """Whether the recording allows no take here, so that no engine or voice is to blame."""
        return any(take.reason and gate_of(take.reason) == SOURCE_AUDIO for take in self.takes)

    @property
    def by_engine(self) -> tuple["SwapResult", ...]:
        """The result of each engine that tried, in order."""
        return (*(self.before.by_engine if self.before else ()), self)

    @property
    def parts(self) -> Iterator["SwapResult"]:
        """Each engine's swap and control, in the order in which they were made."""
        return (part for each in self.by_engine for part in (each, each.control) if part)

    @property
    def all_takes(self) -> tuple[Take, ...]:
        """The takes of every engine, with those of the matched controls."""
        return tuple(take for part in self.parts for take in part.takes)


def make_swaps(synthesizer: Synthesizer, requests: Sequence[SwapRequest]) -> list[SwapResult]:
    """Makes the swaps together, so that they share the models' batches. Gives a result for each.

    A swap that one engine cannot pass, or whose matched control it cannot, goes to the next engine.
    """
    results = [SwapResult(request, ()) for request in requests]
    for engine in (synthesizer, *synthesizer.fallbacks):
        waiting = [n for n, result in enumerate(results) if _is_for(engine.name, result)]
        for n, result in zip(
            waiting, _swaps_by_engine(engine, [requests[n] for n in waiting]), strict=True
        ):
            results[n] = replace(result, before=results[n] if results[n].takes else None)
    return results


def _is_for(engine: str, so_far: SwapResult) -> bool:
    """Whether this engine should try the swap, after what has come of it so far."""
    needs_no_engine = so_far.is_slot_refused or (
        so_far.request.recorded and so_far.takes and not so_far.control
    )
    return not (so_far.winner or needs_no_engine or engine in so_far.request.skipped_engines)


def _swaps_by_engine(synthesizer: Synthesizer, requests: Sequence[SwapRequest]) -> list[SwapResult]:
    """One engine's results: first the swaps, then the matched controls of those that passed."""
    results = _draw_until_decided(synthesizer, requests)
    wanted = {n: r.request.control for n, r in enumerate(results) if r.winner and r.request.control}
    for n, control in zip(
        wanted, _draw_until_decided(synthesizer, list(wanted.values())), strict=True
    ):
        results[n] = replace(results[n], control=control)
    return results


def _draw_until_decided(
    synthesizer: Synthesizer, requests: Sequence[SwapRequest]
) -> list[SwapResult]:
    """Draws takes until each request has one that passes, or may have no more."""
    chooser = _ReferenceChooser(synthesizer)
    attempts = [_SwapAttempts(synthesizer, request, chooser) for request in requests]
    while waiting := [own for own in attempts if own.is_open]:
        due = [own for own in waiting if own.wants_a_trial]
        for own, best in zip(due, chooser.best([own.request for own in due]), strict=True):
            own.reference, own.tried_references = best, own.request.references
        draw_together(waiting, synthesizer)
    return [
        SwapResult(
            own.request,
            tuple(own.takes),
            engine=synthesizer.name,
            tried_references=own.tried_references,
        )
        for own in attempts
    ]


class _SwapAttempts(Attempts):
    """The takes of one swap by one engine, and the audio that was read for them."""

    def __init__(
        self, synthesizer: Synthesizer, request: SwapRequest, chooser: "_ReferenceChooser"
    ) -> None:
        super().__init__(synthesizer, allowed=1 if request.recorded else synthesizer.max_takes)
        self.request, self._chooser = request, chooser
        self.tried_references: tuple[VoiceStretches, ...] = ()
        self._cut, self._slot = _cut_for(request)
        self._voices: dict[int, Voices] = {}
        self._with_fades: dict[int, Samples] = {}  # by attempt
        if refusal := self._refusal():
            reason, detail = refusal
            self.takes.append(
                Take(attempt=0, seed=synthesizer.seed, reference=0, reason=reason, detail=detail)
            )
            self.allowed = 1

    def _refusal(self) -> tuple[str, str | None] | None:
        """The reason and detail, if the recording allows no take here.

        The slot is heard first, because a twin must say what its original says.
        """
        if self._cut.breaks_a_word:
            return "edge_in_word", None
        if not self._slot.speech_seconds:
            return "empty_slot", None
        if self.request.hears_slot:
            slot = FittedTake(
                self.request.slot.read(), self.request.text, sources=self.request.slot.sources
            )
            if (heard := other_words_in(slot, self.synthesizer.gates.context)) is not None:
                return "other_words_in_slot", f"heard: {heard}"
        return None

    @cached_property
    def reference(self) -> int:
        """The index of the reference to clone. A trial may replace this first choice."""
        return self._chooser.most_typical(self.request)

    @property
    def wants_a_trial(self) -> bool:
        """Whether it is time to try each of the voice's references, to find the best.

        Where takes are drawn one by one, a trial costs more than most swaps do, so it waits until
        this swap has missed the speaker gate.
        """
        request, usage = self.request, self.synthesizer.engine.usage
        if self.tried_references or not request.trial or request.recorded:
            return False
        thresholds = self.synthesizer.gates.context.thresholds
        leads = (_speaker_lead(take.scores, thresholds) for take in self.takes)
        misses = sum(lead is not None and lead <= 0 for lead in leads)
        return (usage.batches and usage.takes_per_pass > 1) or misses >= _MISSES_BEFORE_A_TRIAL

    def choose(self, attempt: int) -> tuple[int, int]:
        return self._line(attempt).seed, self.reference

    def source(self, take: Take) -> TakeRequest | Samples:
        if self.request.recorded:
            return self.request.recorded.read()
        place = take.attempt % self.synthesizer.takes_a_line
        reference = self._chooser.read(self.request, take.reference)
        return TakeRequest(self._line(take.attempt - place), reference, self._sources(take), place)

    def fit(self, take: Take, raw: Samples) -> tuple[str, FittedTake]:
        request, slot, sources = self.request, self._slot, self._sources(take)
        heard = map(audio_digest, (raw, slot.original, slot.surroundings))
        key = digest(FIT_VERSION, take.seed, *heard)
        fitted = self._with_fades[take.attempt] = self.synthesizer.cache.fetch_audio(
            FITTED_STAGE, key, sources, lambda: self._cut.fill(fit_take(raw, slot, take.seed))
        )
        if take.reference not in self._voices:
            self._voices[take.reference] = embed_voices(
                self.synthesizer.gates,
                reference=request.references[take.reference],
                replaced=request.replaced,
                held_out=request.held_out,
                rivals=request.rivals,
            )
        voices = self._voices[take.reference]
        return key, FittedTake(within_slot(fitted), request.text, voices, sources)

    def accept(self, take: Take, fitted: FittedTake) -> Take:
        if not self.request.crosstalk:
            return take
        key = self._mix_others_in(self._with_fades[take.attempt], self.request.crosstalk, fitted)
        return replace(take, fitted_key=key)

    def why_hopeless(self) -> str | None:
        why = _why_hopeless(self.request.text, self.takes, self.synthesizer.gates.context)
        distinct = self.synthesizer.engine.usage.distinct_takes
        if not why and self.request.has_spares and distinct:
            is_misheard = any(take.reason == "word_errors" for take in self.takes)
            if is_misheard or len(self.takes) >= distinct:
                return "the engine would repeat itself, and there are spares"
        return why

    def _line(self, attempt: int) -> Line:
        # Seeded by what is said, so that another clip with this slot reuses the takes.
        text, seconds = self.request.text, self._slot.speech_seconds
        return Line(text, seconds, seed_for(self.synthesizer.seed, text, attempt), attempt)

    def _sources(self, take: Take) -> tuple[str, ...]:
        request = self.request
        recorded = request.recorded.sources if request.recorded else ()
        return (*request.slot.sources, *request.references[take.reference].sources, *recorded)

    def _mix_others_in(self, take: Samples, crosstalk: Crosstalk, fitted: FittedTake) -> str:
        """Stores the take with the other speakers' cross-talk added, and gives the key of that.

        It comes after the gates, which judge the take alone.
        """
        slot = self.request.slot.spans[0]
        faded = Span(slot.start - CROSS_FADE_SECONDS, slot.end + CROSS_FADE_SECONDS)
        others = rebuild_without(crosstalk.speaker, crosstalk.headsets, crosstalk.speech, faded)
        key = digest(audio_digest(take), audio_digest(others))
        self.synthesizer.cache.fetch_audio(FITTED_STAGE, key, fitted.sources, lambda: take + others)
        return key


def _cut_for(request: SwapRequest) -> tuple[Cut, Slot]:
    """Where the request's slot is cut, and the part of it that a take is fitted to."""
    whole, surroundings = request.slot.read(), read_span(request.slot.tracks, request.surroundings)
    start = sample_at(request.slot.spans[0].start) - sample_at(request.surroundings.start)
    cut = Cut.find(surroundings, slice(start, start + len(whole)), request.gaps)
    return cut, cut.replaced(whole, surroundings)


def embed_voices(
    gates: GateChain,
    reference: VoiceStretches,
    replaced: VoiceStretches,
    held_out: VoiceStretches | None,
    rivals: Sequence[VoiceStretches] = (),
) -> Voices:
    """Embeds the real speech with which the speaker gate compares a take.

    Args:
        reference: The target's speech that the engine was given.
        replaced: Speech of the speaker who is replaced.
        held_out: The target's speech that the engine was not given, if there is any.
        rivals: The clip's other voices.
    """

    def embed(speech: VoiceStretches) -> Embedding:
        return gates.embed(speech.read(), speech.sources)

    return Voices(
        reference=embed(reference),
        replaced=None if replaced.voice == reference.voice else embed(replaced),
        held_out=embed(held_out) if held_out else None,
        rivals=tuple(map(embed, rivals)),
    )


class _ReferenceChooser:
    """Chooses which of a voice's references to give an engine.

    A choice is an index in a request's `references`, and depends on that request alone.
    """

    def __init__(self, synthesizer: Synthesizer) -> None:
        self._synthesizer = synthesizer
        self._read: dict[VoiceStretches, Reference] = {}

    def read(self, request: SwapRequest, index: int) -> Reference:
        """That reference with its audio, which is read once."""
        speech = request.references[index]
        if speech not in self._read:
            self._read[speech] = Reference(
                speech.read(), tuple(request.transcripts[index]), speech.sources
            )
        return self._read[speech]

    def most_typical(self, request: SwapRequest) -> int:
        """The reference that is most like the others, since an odd one may hold another voice."""
        if len(request.references) < _ENOUGH_TO_RANK:
            return 0
        vectors = self._vectors(request)
        return int(np.argmax(vectors @ vectors.mean(axis=0)))

    def best(self, requests: Sequence[SwapRequest]) -> list[int]:
        """For each request, the reference whose trial take sounds most like the voice.

        Each reference gets one take of the request's `trial`, which is stored for all swaps to that
        voice.
        """
        trials = [self._trial(each, n) for each in requests for n in range(len(each.references))]
        takes = iter(self._synthesizer.speak_all(trials))
        best = []
        for request in requests:
            vectors = self._vectors(request)
            # The gate compares with the reference, and the mean keeps an odd one from winning.
            aims, sources = vectors + vectors.mean(axis=0), request.references[0].sources
            best.append(int(np.argmax([self._score(next(takes), aim, sources) for aim in aims])))
        return best

    def _trial(self, request: SwapRequest, index: int) -> TakeRequest:
        assert request.trial is not None
        text, seconds = request.trial
        line = Line(text, seconds, seed=seed_for(self._synthesizer.seed, text, "trial"), attempt=0)
        reference = self.read(request, index)
        return TakeRequest(line, reference, reference.sources)

    def _score(self, take: RawTake, aim: NDArray[np.float32], sources: Sequence[str]) -> float:
        if isinstance(take, EngineFailedError) or not len(speech := trim_silence(take)):
            return -np.inf
        return float(self._synthesizer.gates.embed(speech, sources) @ aim)

    def _vectors(self, request: SwapRequest) -> NDArray[np.float32]:
        references = (self.read(request, n) for n in range(len(request.references)))
        embed = self._synthesizer.gates.embed
        return np.array([embed(each.samples, each.sources) for each in references])


def _why_hopeless(text: str, takes: Sequence[Take], context: GateContext) -> str | None:
    """Why more takes would fail as all these have, so that a spare swap is the better bet.

    None if another take may still pass. The words are stored in the log of takes.
    """
    thresholds, scores = context.thresholds, [take.scores for take in takes]
    if len(takes) >= _ENOUGH_MISFITS and not any(take.fitted_key for take in takes):
        return "no take reaches the gates"
    if short := _similarity_short(scores, thresholds):
        return f"{short:.2f} short of the speaker gate"
    heard = [each.heard_text or "" for each in scores if each.wer is not None]
    limit = context.models.transcriber.usage.max_mishearings
    if limit and len(heard) >= limit:
        words = always_misheard(text, heard, thresholds.max_wer, context.language)
        return f"never heard: {' '.join(words)}" if words else None
    return None


def _similarity_short(scores: Sequence[Scores], thresholds: Thresholds) -> float | None:
    """The takes' mean shortfall at the speaker gate, if the next is very unlikely to make it up."""
    leads = [lead for each in scores if (lead := _speaker_lead(each, thresholds)) is not None]
    if len(leads) <= 1:
        return None
    spread = max(stdev(leads), _LEAST_SPREAD) * math.sqrt(1 + 1 / len(leads))
    return -fmean(leads) if -fmean(leads) > _SPREADS_SHORT * spread else None


def _speaker_lead(scores: Scores, thresholds: Thresholds) -> float | None:
    """How far a take is inside the speaker gate's limits. None if it was not scored."""
    if (similarity := thresholds.gated(scores)) is None:
        return None
    margin = math.inf if scores.margin is None else scores.margin - thresholds.min_margin
    return min(similarity - thresholds.similarity, margin)
