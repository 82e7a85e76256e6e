"""A worker's engine behind the cache, with the gates that judge its takes."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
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

# MERGED synthesis.references
# What an engine is given of a voice: real speech of a length that it takes, and its words.

Transcript = Sequence[Word]
"""Words, or whole utterances where words are not timed, in seconds of the audio that they label."""


@dataclass(frozen=True, eq=False)
class Reference:
    samples: Samples
    words: Transcript = ()  # empty where they are not known
    sources: Sequence[str] = ()  # the recordings and voices in it, for the cache

    @property
    def text(self) -> str | None:
        return joined([word.text for word in self.words]) or None

    @cached_property
    def digest(self) -> str:
        return audio_digest(self.samples)

    def at_most(self, seconds: float | None) -> "Reference":
        """Cut between words. If that leaves under half the length, anywhere, and without words."""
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
    """Of a speaker's clean spans, played one after another. `utterances` are that speaker's."""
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


# MERGED synthesis.synthesizer

_VOICE_VERSION = 1
_TAKE_VERSION = 1
_RAW_PEAK = 0.9

_CHECK_SECONDS = 3.8
_CHECK_ATTEMPTS = 3
_CHECK_MAX_WER = 0.35  # This looks for garbling. It gates no row.

RawTake = Samples | EngineFailedError


class TakeRequest(NamedTuple):
    line: Line
    reference: Reference
    sources: Sequence[str] = ()  # the recordings and voices in the take
    place: int = 0  # among the takes that `speak_several` gives for the line


@dataclass(frozen=True)
class Synthesizer:
    engine: Model[Engine]
    gates: GateChain
    seed: int
    max_takes: int  # of one text in one voice
    name: str = ""  # of the engine, in the records
    fallbacks: tuple["Synthesizer", ...] = ()

    @property
    def cache(self) -> Cache:
        return self.gates.context.cache

    @property
    def takes_a_line(self) -> int:
        """More than one for `speak_several`, which draws them all from one random stream."""
        return 1 if self.engine.usage.batches else self.engine.usage.takes_per_pass

    def speak(self, line: Line, reference: Reference) -> Samples:
        [take] = self.speak_all([TakeRequest(line, reference, reference.sources)])
        if isinstance(take, EngineFailedError):
            raise take
        return take

    def speak_all(self, requests: Sequence[TakeRequest]) -> list[RawTake]:
        """The raw takes. Those that are not stored are drawn together, and stored."""
        limit = self.engine.usage.max_reference_seconds
        cut = {whole: whole.at_most(limit) for whole in {each.reference for each in requests}}
        given = [each._replace(reference=cut[each.reference]) for each in requests]
        keys, found = [self._take_key(each) for each in given], dict[str, RawTake]()
        for key in keys:
            if (stored := self.cache.read_audio("takes", key)) is not None:
                found[key] = stored
        missing = {
            self._take_key(placed): placed
            for key, each in zip(keys, given, strict=True)
            if key not in found
            for placed in (each._replace(place=n) for n in range(self.takes_a_line))
        }
        found |= self._draw(missing)
        return [found[key] for key in keys]

    def sound_check(self) -> Samples:
        """A known sentence that Whisper makes out. Some library versions garble XTTS silently."""
        reference, heard, sentence = _narrator(), "", self.gates.context.language.sound_check
        for attempt in range(_CHECK_ATTEMPTS):
            take = self.speak(Line(sentence, _CHECK_SECONDS, attempt, attempt), reference)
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
        take = FittedTake(samples, sentence, Voices(narrator, None, narrator))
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
        """By key. A failure is not stored, so that the next build tries again."""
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
        """One call of the engine, which answers the first one or more."""
        engine, first = self.engine(), requests[0]
        if self.engine.usage.batches:
            lines, own = [r.line for r in requests], [voices[r.reference] for r in requests]
            return cast(BatchEngine, engine).speak_batch(lines, own)
        voice, count = voices[first.reference], self.takes_a_line
        places = [each.place for each in takewhile(lambda r: r[:2] == first[:2], requests)]
        try:
            if count == 1:
                return [engine.speak(first.line, voice)]
            takes = cast(SeveralTakesEngine, engine).speak_several(first.line, voice, count)
        except EngineFailedError as error:
            return [error] * len(places)
        return [takes[place] for place in places]


def _narrator() -> Reference:
    """Our own stock voice: a corpus speaker says only words of the transcript."""
    parts = [announcement(name) for name in ANNOUNCEMENTS]
    times = pairwise(accumulate((len(part) / RATE for part in parts), initial=0))
    words = (Word(text, *span) for text, span in zip(ANNOUNCEMENTS.values(), times, strict=True))
    return Reference(np.concatenate(parts), tuple(words))


def at_full_scale(raw: Samples) -> Samples:
    if not raw.any() or not np.isfinite(raw).all():
        return raw[:0]
    return raw * np.float32(_RAW_PEAK / float(np.abs(raw).max()))


# MERGED synthesis.attempts
# Drawing takes of many texts together, until each has one that passes or is given up.

_MOST_AT_ONCE = 8


@dataclass(frozen=True)
class Take:
    """What is known of one attempt. Its audio is in the cache, under `fitted_key`."""

    attempt: int
    seed: int
    reference: int  # index in the request's references
    reason: str | None  # None if it passed
    scores: Scores
    fitted_key: str | None
    detail: str | None = None


def passed_take(takes: Sequence[Take]) -> Take | None:
    return next((take for take in takes if take.reason is None), None)


class Attempts(ABC):
    """The takes of one text in one voice."""

    def __init__(self, synthesizer: Synthesizer, allowed: int) -> None:
        self.synthesizer, self.allowed = synthesizer, allowed
        self.takes: list[Take] = []

    @property
    def is_open(self) -> bool:
        return len(self.takes) < self.allowed and not passed_take(self.takes)

    def next_takes(self) -> list[Take]:
        """More at once as they fail, so that a batch stays full while other texts leave it."""
        usage, drawn = self.synthesizer.engine.usage, len(self.takes)
        count = usage.takes_per_pass
        if usage.batches and count > 1:
            count = max(count, min(drawn, _MOST_AT_ONCE))
        attempts = range(drawn, min(drawn + count, self.allowed))
        return [Take(n, *self.choose(n), None, Scores(), None) for n in attempts]

    @abstractmethod
    def choose(self, attempt: int) -> tuple[int, int]:
        """The take's seed, and the index of its reference."""

    @abstractmethod
    def source(self, take: Take) -> TakeRequest | Samples:
        """What to ask of the engine, or a recording that stands for its take."""

    @abstractmethod
    def fit(self, take: Take, raw: Samples) -> tuple[str, FittedTake]:
        """The fitted take's key, and what the gates are to judge."""

    @abstractmethod
    def accept(self, take: Take, fitted: FittedTake) -> Take:
        """Called with the take that has passed. Gives it as it is to be kept."""

    def why_hopeless(self) -> str | None:
        """Asked while no take has passed. An answer gives the text up."""
        return None


def draw_together(attempts: Sequence[Attempts], synthesizer: Synthesizer) -> None:
    """The next takes of each. A text gets what it would get alone, but they share batches."""
    planned = [own.next_takes() for own in attempts]
    sources = [own.source(t) for own, takes in zip(attempts, planned, strict=True) for t in takes]
    spoken = iter(synthesizer.speak_all([s for s in sources if isinstance(s, TakeRequest)]))
    raw = (next(spoken) if isinstance(source, TakeRequest) else source for source in sources)
    fitted = [
        _add(own, takes, list(islice(raw, len(takes))))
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


def _add(own: Attempts, takes: Sequence[Take], raws: Sequence[RawTake]) -> dict[int, FittedTake]:
    """Gives those that reach the gates, by attempt."""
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
