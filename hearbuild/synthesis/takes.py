"""Drawing takes of a text in a voice, and having them fitted and judged, until one passes.

`draw_together` is the loop's one step. `Attempts` holds the takes of one text, and is subclassed
for swaps and for scripted lines. `Synthesizer` is a worker's engine behind the cache.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, islice, pairwise, takewhile
from typing import NamedTuple, cast

import numpy as np

from hearbuild.audio.announcements import ANNOUNCEMENTS, announcement
from hearbuild.audio.io import RATE, Samples, sample_at
from hearbuild.cache import Cache, audio_digest
from hearbuild.errors import BuildError
from hearbuild.gates.chain import GateChain
from hearbuild.gates.gate import FittedTake, GateResult, Scores, Voices
from hearbuild.gates.speaker import SPEAKER_GATE
from hearbuild.gates.words import WORD_GATE
from hearbuild.languages.readings import joined
from hearbuild.models import (
    BatchEngine,
    Engine,
    EngineFailedError,
    Line,
    SeveralTakesEngine,
    TranscriptEngine,
    Voice,
)
from hearbuild.models.registry import Model
from hearbuild.storage.hashing import digest
from hearbuild.synthesis.splice import MisfitError
from hearbuild.timeline import Span, Utterance, Word

# In cache keys. Raise one when the same inputs give another result.
_VOICE_VERSION = 1
_TAKE_VERSION = 1

_RAW_PEAK = 0.9  # of a take as it is stored

_MOST_AT_ONCE = 8  # takes of one text in a pass, as they fail

# The sound check.
_CHECK_SECONDS = 3.8
_CHECK_ATTEMPTS = 3
_CHECK_MAX_WER = 0.35  # This looks for garbling. It gates no row.

Transcript = Sequence[Word]
"""Words, or whole utterances where words are not timed, in seconds of the audio that they label."""

RawTake = Samples | EngineFailedError
"""What an engine gave for one request, before it is fitted."""


@dataclass(frozen=True, eq=False)
class Reference:
    """What an engine is given of a voice: real speech, and its words."""

    samples: Samples
    words: Transcript = ()  # empty where they are not known
    sources: Sequence[str] = ()  # the recordings and voices in it, for the cache

    @property
    def text(self) -> str | None:
        """The words as one string, or None if they are not known."""
        return joined([word.text for word in self.words]) or None

    @cached_property
    def digest(self) -> str:
        """The hash of the audio, for cache keys."""
        return audio_digest(self.samples)

    def at_most(self, seconds: float | None) -> "Reference":
        """The reference cut to an engine's limit, between words so that its transcript stays exact.

        If that would leave under half the length, it is cut anywhere and has no words.
        """
        if seconds is None or len(self.samples) <= seconds * RATE:
            return self
        for number, first in enumerate(self.words):
            run = [word for word in self.words[number:] if word.end - first.start <= seconds]
            if run and run[-1].end - first.start >= seconds / 2:
                samples = self.samples[sample_at(first.start) :][: int(seconds * RATE)]
                words = tuple(_shifted(run, -first.start))
                return Reference(samples[: sample_at(words[-1].end)], words, self.sources)
        return Reference(self.samples[: int(seconds * RATE)], (), self.sources)


def transcript_of(spans: Iterable[Span], utterances: Sequence[Utterance]) -> Transcript:
    """The words in a speaker's clean spans, timed as if the spans were played one after another.

    `utterances` are that speaker's.
    """
    words: list[Word] = []
    played = 0.0
    for span in spans:
        said = (
            word
            for each in utterances
            if each.start < span.end and span.start < each.end
            for word in each.words or [Word(each.spoken or each.text, each.start, each.end)]
        )
        within = (word for word in said if span.start <= word.start and word.end <= span.end)
        words += _shifted(within, played - span.start)
        played += span.seconds
    return tuple(words)


def _shifted(words: Iterable[Word], seconds: float) -> Iterator[Word]:
    return (Word(text, start + seconds, end + seconds) for text, start, end in words)


class TakeRequest(NamedTuple):
    """One take to ask of an engine."""

    line: Line
    reference: Reference
    sources: Sequence[str] = ()  # the recordings and voices in the take
    place: int = 0  # among the takes that `speak_several` gives for the line


@dataclass(frozen=True)
class Take:
    """What is known of one attempt. Its audio is in the cache, under `fitted_key`."""

    attempt: int
    seed: int
    reference: int  # index in the request's references
    reason: str | None = None  # why it was rejected; None if it passed
    scores: Scores = field(default_factory=Scores)
    fitted_key: str | None = None  # None if it never reached the gates
    detail: str | None = None  # more on the reason, for people


def passed_take(takes: Sequence[Take]) -> Take | None:
    """The take that passed the gates, if one did."""
    return next((take for take in takes if take.reason is None), None)


@dataclass(frozen=True)
class Synthesizer:
    """An engine behind the cache, with the gates that judge its takes."""

    engine: Model[Engine]
    gates: GateChain
    seed: int
    max_takes: int  # of one text in one voice
    name: str = ""  # of the engine, in the records
    fallbacks: tuple["Synthesizer", ...] = ()  # they get, in turn, what this one cannot pass

    @property
    def cache(self) -> Cache:
        """Where voices, takes and scores are stored."""
        return self.gates.context.cache

    @property
    def takes_a_line(self) -> int:
        """How many takes one line and seed give.

        It is more than one only for `speak_several`, which draws them all from one random stream.
        """
        return 1 if self.engine.usage.batches else self.engine.usage.takes_per_pass

    def speak(self, line: Line, reference: Reference) -> Samples:
        """One raw take of the line in the reference's voice. Raises if the engine fails."""
        [take] = self.speak_all([TakeRequest(line, reference, reference.sources)])
        if isinstance(take, EngineFailedError):
            raise take
        return take

    def speak_all(self, requests: Sequence[TakeRequest]) -> list[RawTake]:
        """A raw take for each request. Those that are not stored are drawn together, and stored."""
        limit = self.engine.usage.max_reference_seconds
        cut = {whole: whole.at_most(limit) for whole in {each.reference for each in requests}}
        given = [each._replace(reference=cut[each.reference]) for each in requests]
        keys = [self._take_key(each) for each in given]
        found: dict[str, RawTake] = {}
        for key in keys:
            if (stored := self.cache.read_audio("takes", key)) is not None:
                found[key] = stored
        # An engine that draws several takes of a line at once is asked for them all.
        missing = {
            self._take_key(placed): placed
            for key, each in zip(keys, given, strict=True)
            if key not in found
            for placed in (each._replace(place=n) for n in range(self.takes_a_line))
        }
        found |= self._draw(missing)
        return [found[key] for key in keys]

    def sound_check(self) -> Samples:
        """Has the engine say a known sentence, and raises `BuildError` unless Whisper makes it out.

        Some library versions garble XTTS without any error. Returns the take.
        """
        reference, heard, sentence = _narrator(), "", self.gates.context.language.sound_check
        for attempt in range(_CHECK_ATTEMPTS):
            take = self.speak(
                Line(sentence, _CHECK_SECONDS, seed=attempt, attempt=attempt), reference
            )
            if len(take):
                [words] = WORD_GATE.run([FittedTake(take, sentence)], self.gates.context)
                if words.scores.wer is not None and words.scores.wer <= _CHECK_MAX_WER:
                    return take
                heard = words.scores.heard_text or ""
        raise BuildError(
            f'The {self.name} engine failed its sound check: asked to say "{sentence}", it '
            f'was heard as "{heard[:80]}". Check its weights, and install the versions in '
            "constraints.txt."
        )

    def gate_check(self) -> GateResult:
        """Both gates' scores for the sound check's take, even if the first gate rejects it."""
        samples, narrator = self.sound_check(), self.gates.embed(_narrator().samples)
        # The narrator has no other speech, so a gate on held-out speech gets the reference too.
        sentence = self.gates.context.language.sound_check
        take = FittedTake(samples, sentence, Voices(narrator, replaced=None, held_out=narrator))
        [voice] = SPEAKER_GATE.run([take], self.gates.context)
        [words] = WORD_GATE.run([take._replace(scores=voice.scores)], self.gates.context)
        return GateResult(voice.reason or words.reason, words.scores)

    def _voice_key(self, reference: Reference) -> str:
        words = [reference.text] if self.engine.usage.takes_transcript else []
        return digest(_VOICE_VERSION, self.engine.fingerprint, reference.digest, *words)

    def _take_key(self, request: TakeRequest) -> str:
        place = (self.takes_a_line, request.place) if self.takes_a_line > 1 else ()
        return digest(_TAKE_VERSION, self._voice_key(request.reference), request.line, *place)

    def _draw(self, requests: dict[str, TakeRequest]) -> dict[str, RawTake]:
        """Draws and stores the takes, by key. A failure is not stored, so it is tried again."""
        references = dict.fromkeys(each.reference for each in requests.values())
        voices: dict[Reference, Voice] = {}
        failed: dict[str, RawTake] = {}
        for reference in references:
            try:
                voices[reference] = self._prepared(reference)
            except EngineFailedError as error:
                failed |= {k: error for k, each in requests.items() if each.reference is reference}

        def compute(keys: list[str]) -> Iterator[Samples | None]:
            for key, take in zip(
                keys, self._say([requests[k] for k in keys], voices), strict=False
            ):
                if isinstance(take, EngineFailedError):
                    failed[key] = take
                yield None if isinstance(take, EngineFailedError) else at_full_scale(take)

        sources = {key: each.sources for key, each in requests.items() if key not in failed}
        return {**self.cache.fetch_many_audio("takes", sources, compute), **failed}

    def _prepared(self, reference: Reference) -> Voice:
        """The engine's own form of the voice, which is computed once for each reference."""

        def prepare() -> Voice:
            if self.engine.usage.takes_transcript:
                return cast(TranscriptEngine, self.engine()).prepare(
                    reference.samples, reference.text
                )
            return self.engine().prepare(reference.samples)

        return self.cache.fetch("voices", self._voice_key(reference), reference.sources, prepare)

    def _say(
        self, requests: Sequence[TakeRequest], voices: dict[Reference, Voice]
    ) -> Sequence[RawTake]:
        """Calls the engine once, which gives the takes of the first one or more requests."""
        engine, first = self.engine(), requests[0]
        if self.engine.usage.batches:
            lines, own = [r.line for r in requests], [voices[r.reference] for r in requests]
            return cast(BatchEngine, engine).speak_batch(lines, own)
        voice, count = voices[first.reference], self.takes_a_line
        same = takewhile(lambda r: (r.line, r.reference) == (first.line, first.reference), requests)
        places = [each.place for each in same]
        try:
            if count == 1:
                return [engine.speak(first.line, voice)]
            takes = cast(SeveralTakesEngine, engine).speak_several(first.line, voice, count)
        except EngineFailedError as error:
            return [error] * len(places)
        return [takes[place] for place in places]


def _narrator() -> Reference:
    """A reference in our own stock voice, since a corpus speaker may say only their own words."""
    parts = [announcement(name) for name in ANNOUNCEMENTS]
    times = pairwise(accumulate((len(part) / RATE for part in parts), initial=0))
    words = (Word(text, *span) for text, span in zip(ANNOUNCEMENTS.values(), times, strict=True))
    return Reference(np.concatenate(parts), tuple(words))


def at_full_scale(raw: Samples) -> Samples:
    """The take at a fixed peak, as it is stored. It is empty if silent, or if not all numbers."""
    if not raw.any() or not np.isfinite(raw).all():
        return raw[:0]
    return raw * np.float32(_RAW_PEAK / float(np.abs(raw).max()))


class Attempts(ABC):
    """The takes so far of one text in one voice, of which `allowed` may be drawn.

    A subclass says how a take is requested and fitted, and `draw_together` calls it.
    """

    def __init__(self, synthesizer: Synthesizer, allowed: int) -> None:
        self.synthesizer, self.allowed = synthesizer, allowed
        self.takes: list[Take] = []

    @property
    def is_open(self) -> bool:
        """Whether none has passed, and more may be drawn."""
        return len(self.takes) < self.allowed and not passed_take(self.takes)

    def next_takes(self) -> list[Take]:
        """The takes to draw in the next pass, not yet judged.

        An engine that batches gets more at once as they fail, so that its batch stays full while
        other texts leave it.
        """
        usage, drawn = self.synthesizer.engine.usage, len(self.takes)
        count = usage.takes_per_pass
        if usage.batches and count > 1:
            count = max(count, min(drawn, _MOST_AT_ONCE))
        takes = []
        for attempt in range(drawn, min(drawn + count, self.allowed)):
            seed, reference = self.choose(attempt)
            takes.append(Take(attempt, seed, reference))
        return takes

    @abstractmethod
    def choose(self, attempt: int) -> tuple[int, int]:
        """The seed of this attempt, and the index of its reference."""

    @abstractmethod
    def source(self, take: Take) -> TakeRequest | Samples:
        """What to ask of the engine, or a recording that stands for its take."""

    @abstractmethod
    def fit(self, take: Take, raw: Samples) -> tuple[str, FittedTake]:
        """Fits and stores a raw take. Gives its cache key, and what the gates are to judge.

        Raises `MisfitError` if it cannot be made to fit.
        """

    @abstractmethod
    def accept(self, take: Take, fitted: FittedTake) -> Take:
        """Finishes the take that has passed, and gives it as it is to be recorded."""

    def why_hopeless(self) -> str | None:
        """Why no more takes should be drawn, or None to go on. Asked only while none has passed."""
        return None


def draw_together(attempts: Sequence[Attempts], synthesizer: Synthesizer) -> None:
    """Draws, fits and judges the next takes of each text, and records them in its `takes`.

    A text gets what it would get alone, but they all share the models' batches.
    """
    planned = [own.next_takes() for own in attempts]
    sources = [own.source(t) for own, takes in zip(attempts, planned, strict=True) for t in takes]
    spoken = iter(synthesizer.speak_all([s for s in sources if isinstance(s, TakeRequest)]))
    raw = (next(spoken) if isinstance(source, TakeRequest) else source for source in sources)
    fitted = [
        _fit_and_record(own, takes, list(islice(raw, len(takes))))
        for own, takes in zip(attempts, planned, strict=True)
    ]
    verdicts = synthesizer.gates.choose([list(own.values()) for own in fitted])
    for own, made, results in zip(attempts, fitted, verdicts, strict=True):
        for attempt, result in zip(made, results, strict=True):
            take = replace(own.takes[attempt], **result._asdict())
            own.takes[attempt] = take if take.reason else own.accept(take, made[attempt])
        if own.is_open and (why := own.why_hopeless()):
            own.takes[-1] = replace(own.takes[-1], detail=f"given up; {why}")
            own.allowed = len(own.takes)


def _fit_and_record(
    own: Attempts, takes: Sequence[Take], raws: Sequence[RawTake]
) -> dict[int, FittedTake]:
    """Fits each raw take and records it in `own`. Gives those that reach the gates, by attempt."""
    fitted = {}
    for take, raw in zip(takes, raws, strict=True):
        if isinstance(raw, EngineFailedError):
            own.takes.append(replace(take, reason="engine_failed", detail=str(raw)))
            continue
        try:
            key, fitted[take.attempt] = own.fit(take, raw)
            own.takes.append(replace(take, fitted_key=key))
        except MisfitError as misfit:
            own.takes.append(replace(take, reason=str(misfit)))
    return fitted
