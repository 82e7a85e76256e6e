"""Having the lines of scripted items spoken, until enough items have all of theirs.

`LineRounds` runs in the driver. It says which lines to ask for next, and repairs or drops an item
whose line fails. `speak_lines` runs in a worker, and draws the takes of one voice.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from hearbuild.audio.clean_speech import REFERENCE_SECONDS
from hearbuild.audio.io import (
    RATE,
    Samples,
    audio_seconds,
    read_span,
    sample_at,
)
from hearbuild.cache import audio_digest
from hearbuild.errors import InputError
from hearbuild.gates.chain import stored_rejection
from hearbuild.gates.gate import FittedTake, Scores, Thresholds, Voices
from hearbuild.models import Embedding, Line
from hearbuild.models.stock_voices import stock_of
from hearbuild.release.layout import ITEM_SCHEMA
from hearbuild.release.shards import ItemRecord
from hearbuild.storage.files import JsonLine, write_jsonl
from hearbuild.storage.hashing import digest, seed_for
from hearbuild.synthesis.scheduler import (
    MAX_BATCH,
    Batch,
    Funnel,
    Rounds,
    SynthesisSetup,
    Tally,
    count_takes,
)
from hearbuild.synthesis.splice import FIT_VERSION, FITTED_STAGE, Slot, fit_take, within_slot
from hearbuild.synthesis.takes import (
    Attempts,
    Reference,
    Synthesizer,
    Take,
    TakeRequest,
    draw_together,
    passed_take,
)
from hearbuild.table import table_of
from hearbuild.timeline import Span, Track
from hearbuild.transfer.items import SPEECH_LEVEL, Item, LineRequest, SpokenTurns, seconds_for
from hearbuild.transfer.plan import TransferPlan
from hearbuild.transfer.script import chunks
from hearbuild.transfer.voices import Speaker

# Why an item is dropped. These are keys in funnel.json.
_LINE_FAILED, _NOT_DISTINCT = "a line failed the gates", "its voices were not distinct"

_MOST_NAMED = 5  # pairs of voices in a note
_MOST_MENDS = 6  # of an item, and one more for each line that has spare wordings

_HELD_OUT_SECONDS = (3.0, 30.0)  # the least and the most of a speaker's audio after the reference
_SILENCE = np.zeros(RATE // 10, dtype=np.float32)

_Attempt = Callable[[Sequence[LineRequest]], Iterable["LineResult"]]


@dataclass(frozen=True)
class LineResult:
    """The takes of one line in one voice."""

    request: LineRequest
    takes: tuple[Take, ...]
    embedding: Embedding | None  # of the take that passed

    @property
    def winner(self) -> Take | None:
        """The take that passed, if one did."""
        return passed_take(self.takes)


class _Fault(NamedTuple):
    """Why an item cannot be released as it is, and the line to replace."""

    reason: str
    line: LineRequest


@dataclass(frozen=True)
class ItemFunnel(Funnel):
    """The funnel of a scripted benchmark, in which a line in one voice counts as a swap."""

    items_lost: dict[str, int]  # by reason

    def lines(self) -> list[tuple[str, int]]:
        return [
            ("Items wanted", self.questions_planned),
            ("Lines tried", self.swaps_tried),
            ("Takes", self.takes),
            *self.rejection_lines(),
            ("Lines passed", self.swaps_passed),
            *((f"Items dropped: {why}", count) for why, count in self.items_lost.items()),
            ("Pairs", self.pairs),
            ("Rows", self.rows),
        ]

    def losses(self) -> str:
        lost = "".join(f"; {count} dropped, as {why}" for why, count in self.items_lost.items())
        return f"{self.swaps_passed} of {self.swaps_tried} lines passed the gates{lost}"


class LineRounds(Rounds[LineRequest, LineResult]):
    """The rounds of a scripted benchmark. Each asks for the lines that its items still lack.

    Args:
        voices: The embedding of each speaker's reference.
        released: The rows that stay. They count towards the items that are wanted.
        earlier: The log of takes that the folder's last build left.
    """

    unit = "items"

    def __init__(
        self,
        plan: TransferPlan,
        voices: Mapping[Speaker, Embedding],
        thresholds: Thresholds,
        released: Iterable[ItemRecord] = (),
        earlier: Sequence[JsonLine] = (),
    ) -> None:
        self._plan, self._voices, self._thresholds = plan, voices, thresholds
        self._released, self._earlier = {record.words for record in released}, earlier
        self.results: dict[LineRequest, LineResult] = {}
        self._awaited = 0  # lines of this round
        self._likeness: dict[Item, _Fault | None] = {}  # of items whose lines have all passed
        self._lost: Counter[str] = Counter()

    def run(self, attempt: _Attempt) -> Iterator[LineResult]:
        while requests := self._next_lines():
            self._awaited = len(requests)
            for result in attempt(requests):
                self.results[result.request] = result
                self._awaited -= 1
                yield result

    def restore(self, recall: _Attempt) -> None:
        speakers = {speaker.id: speaker for speaker in self._plan.speakers}
        said = dict.fromkeys((line["speaker"], line["text"]) for line in self._earlier)
        requests = [LineRequest(speakers[who], text) for who, text in said if who in speakers]
        self.results |= {result.request: result for result in recall(requests)}

    def batches(
        self, setup: SynthesisSetup, requests: Sequence[LineRequest], workers: int
    ) -> list[Batch]:
        """Divides the lines into jobs of one voice each.

        The earliest go first, so that a build that is stopped has whole items.
        """
        rank = {request: n for n, request in enumerate(requests)}
        by_speaker = defaultdict(list)
        for request in requests:
            by_speaker[request.speaker].append(request)
        size = min(MAX_BATCH, math.ceil(len(requests) / workers))
        cut = [
            Batch(setup, speak_lines, some, stock_voice=speaker.stock_voice)
            for speaker, own in by_speaker.items()
            for some in chunks(own, size)
        ]
        return sorted(cut, key=lambda batch: rank[batch.requests[0]])

    def progress(self) -> tuple[float, float, str]:
        done, total = len(self.results), len(self.results) + self._awaited
        return done, total, f"{done} of {total} lines"

    def tally(self) -> Tally:
        passed = len(self._released) + sum(map(self._is_spoken, self._hopeful()))
        return Tally(passed, passed + self._lost.total(), self._plan.wanted)

    def funnel(self, pairs: int = 0, rows: int = 0) -> Funnel:
        results = self.results.values()
        takes, rejections = count_takes(take for result in results for take in result.takes)
        return ItemFunnel(
            recordings=0,
            clips=rows,
            questions_planned=self._plan.wanted,
            swaps_tried=len(results),
            swaps_skipped=0,
            takes=takes,
            rejections=rejections,
            swaps_passed=sum(result.winner is not None for result in results),
            pairs=pairs,
            rows=rows,
            items_lost=dict(sorted(self._lost.items())),
        )

    def write_log(self, path: Path) -> None:
        lines = [
            {"speaker": speaker.id, "text": text} | asdict(take)
            for (speaker, text), result in self.results.items()
            for take in result.takes
        ]
        write_jsonl(path, sorted(lines, key=lambda line: (line["speaker"], line["text"])))

    def rows(self) -> tuple[pa.Table, dict[str, SpokenTurns]]:
        """The rows of the new items whose lines have all passed, and each row's audio by its id."""
        whole = filter(self._is_spoken, self._hopeful())
        records, sources = [], {}
        for record, lines in self._plan.rows(whole, after=len(self._released)):
            records.append(self._scored(record, lines))
            keys = tuple(str(self._winner(line).fitted_key) for line in lines)
            sources[record.question_id] = SpokenTurns(keys, record.seconds)
        return table_of(records, ITEM_SCHEMA), sources

    def are_distinct(self, first: Speaker, second: Speaker) -> bool:
        """Whether the speaker gate would not take one speaker for the other."""
        return float(self._voices[first] @ self._voices[second]) <= self._thresholds.similarity

    def notes_on_voices(self) -> list[str]:
        """A note that names the voices which are too alike to share an item, if any are."""
        alike = [
            f"{first.name} and {second.name}"
            for first, second in combinations(self._plan.speakers, 2)
            if first.sex == second.sex and not self.are_distinct(first, second)
        ]
        named = "; ".join(alike[:_MOST_NAMED]) + ("; and more" if alike[_MOST_NAMED:] else "")
        if not alike:
            return []
        return [f"Too alike for the speaker gate to tell apart, so never cast together: {named}."]

    def _next_lines(self) -> list[LineRequest]:
        lines = (line for item in self._hopeful() for line in item.lines)
        return [line for line in dict.fromkeys(lines) if line not in self.results]

    def _hopeful(self) -> list[Item]:
        """The new items that the release gets if every line still to be spoken passes."""
        self._lost.clear()
        candidates = self._plan.candidates(self.are_distinct)
        chosen = self._plan.choose(mended for item in candidates if (mended := self._mended(item)))
        new = [item for item in chosen if item.script.words not in self._released]
        return new[: max(0, self._plan.wanted - len(self._released))]

    def _mended(self, item: Item) -> Item | None:
        """The item, or a form of it in which no fault is known. None if it must be dropped."""
        tried = {item}
        most = _MOST_MENDS + sum(bool(line.spares) for line in item.script.lines)
        while fault := self._fault(item):
            forms = item.without(fault.line, self._stand_ins(item, fault.line.speaker))
            other = next((f for f in forms if f not in tried and self._plan.allows_length(f)), None)
            if other is None or len(tried) > most:
                self._lost[fault.reason] += 1
                return None
            tried.add(item := other)
        return item

    def _stand_ins(self, item: Item, replaced: Speaker) -> Iterator[Speaker]:
        """The speakers who could take the place of `replaced`.

        They come in one order for a whole cast, so that its items go on sharing their lines.
        """
        rest = [each for each in item.cast if each != replaced]
        for other in sorted(self._plan.speakers, key=lambda s: digest(item.cast_id, s.id)):
            is_free = other.sex == replaced.sex and other not in item.cast
            if is_free and all(self.are_distinct(other, each) for each in rest):
                yield other

    def _is_spoken(self, item: Item) -> bool:
        return all(line in self.results for line in item.lines)

    def _fault(self, item: Item) -> _Fault | None:
        for line in item.lines:
            if line in self.results and not self.results[line].winner:
                return _Fault(_LINE_FAILED, line)
        if item not in self._likeness and self._is_spoken(item):
            faults = (self._too_alike(item.lines_of(twin)) for twin in (0, 1))
            self._likeness[item] = next(filter(None, faults), None)
        return self._likeness.get(item)

    def _too_alike(self, lines: Sequence[LineRequest]) -> _Fault | None:
        """The first of a twin's lines that could be taken for another of its voices."""
        for index, line in enumerate(lines):
            is_like_an_earlier = self._nearest(line, lines[:index]) > self._thresholds.similarity
            if is_like_an_earlier or stored_rejection(self._scores(line, lines), self._thresholds):
                return _Fault(_NOT_DISTINCT, line)
        return None

    def _winner(self, line: LineRequest) -> Take:
        winner = self.results[line].winner
        assert winner is not None, "the line has passed"
        return winner

    def _embedding(self, line: LineRequest) -> Embedding:
        embedding = self.results[line].embedding
        assert embedding is not None, "the line has passed"
        return embedding

    def _nearest(self, line: LineRequest, lines: Sequence[LineRequest]) -> float:
        """The line's highest similarity to one of the lines that another voice speaks."""
        own, others = self._embedding(line), (o for o in lines if o.speaker != line.speaker)
        return max((float(self._embedding(other) @ own) for other in others), default=0.0)

    def _scores(self, line: LineRequest, lines: Sequence[LineRequest]) -> Scores:
        """The line's scores in this item, whose nearest other voice counts as the one replaced."""
        others = {each.speaker for each in lines} - {line.speaker}
        nearest = max(float(self._embedding(line) @ self._voices[other]) for other in others)
        scores = self._winner(line).scores
        margin = (self._thresholds.gated(scores) or 0) - nearest
        return replace(scores, source_similarity=nearest, margin=margin)

    def _scored(self, record: ItemRecord, lines: Sequence[LineRequest]) -> ItemRecord:
        turns = tuple(
            turn.model_copy(update={"scores": self._scores(line, lines)})
            for turn, line in zip(record.turns, lines, strict=True)
        )
        closest = max(self._nearest(line, lines) for line in lines)
        return record.model_copy(update={"turns": turns, "closest_voices": closest})


# What runs in a worker.


class _CastVoice(NamedTuple):
    reference: Reference  # what the engine is given: nothing, for a stock voice
    voices: Voices


def speak_lines(synthesizer: Synthesizer, requests: Sequence[LineRequest]) -> list[LineResult]:
    """A worker's job: draws takes of each line until one passes. All are of one speaker."""
    voice = _voice_of(synthesizer, requests[0].speaker)
    attempts = [_LineAttempts(synthesizer, request, voice) for request in requests]
    while waiting := [own for own in attempts if own.is_open]:
        draw_together(waiting, synthesizer)
    return [LineResult(own.request, tuple(own.takes), own.embedding) for own in attempts]


def embed_speakers(
    synthesizer: Synthesizer, speakers: Sequence[Speaker]
) -> list[tuple[Speaker, Embedding]]:
    """A worker's job: each speaker with the embedding of their reference."""
    return [(each, _voice_of(synthesizer, each).voices.reference) for each in speakers]


def _voice_of(synthesizer: Synthesizer, speaker: Speaker) -> _CastVoice:
    """The speaker's reference and embeddings. A stock voice is known by a passage that it says."""
    embed, sources = synthesizer.gates.embed, speaker.sources
    if speaker.audio is None:
        passage = stock_of(synthesizer.gates.context.language).passage
        line = Line(passage, seconds_for(passage), seed=0, attempt=0)
        nothing = Reference(_SILENCE[:0], sources=sources)
        voice = embed(synthesizer.speak(line, nothing), sources)
        return _CastVoice(nothing, Voices(voice, replaced=None, held_out=voice))
    longest = min(audio_seconds(speaker.audio), REFERENCE_SECONDS + _HELD_OUT_SECONDS[1])
    speech = read_span([Track(speaker.audio)], Span(0, longest))
    samples, rest = np.split(speech, [sample_at(REFERENCE_SECONDS)])
    voice = embed(samples, sources)
    if not voice.any():
        raise InputError(f"{speaker.audio}: the speaker model finds no speech in it. Replace it.")
    has_rest = len(rest) >= sample_at(_HELD_OUT_SECONDS[0])
    held_out = embed(rest, sources) if has_rest else None
    return _CastVoice(
        Reference(samples, sources=sources), Voices(voice, replaced=None, held_out=held_out)
    )


class _LineAttempts(Attempts):
    """The takes of one line. Its slot is as long as its words call for, whoever speaks it."""

    def __init__(self, synthesizer: Synthesizer, request: LineRequest, voice: _CastVoice) -> None:
        super().__init__(synthesizer, synthesizer.max_takes)
        self.request, self._voice = request, voice
        self.embedding: Embedding | None = None

    def choose(self, attempt: int) -> tuple[int, int]:
        first_of_pass = attempt - attempt % self.synthesizer.takes_a_line
        return seed_for(self.synthesizer.seed, self.request.text, first_of_pass), 0

    def source(self, take: Take) -> TakeRequest:
        text, place = self.request.text, take.attempt % self.synthesizer.takes_a_line
        line = Line(text, seconds_for(text), seed=take.seed, attempt=take.attempt - place)
        return TakeRequest(line, self._voice.reference, self.request.speaker.sources, place)

    def fit(self, take: Take, raw: Samples) -> tuple[str, FittedTake]:
        text, sources = self.request.text, self.request.speaker.sources
        seconds = seconds_for(text)
        # An even slot in a silent room: the take gets its length and level, and no room tone.
        slot = Slot(np.full(sample_at(seconds), SPEECH_LEVEL, dtype=np.float32), _SILENCE)
        key = digest(FIT_VERSION, audio_digest(raw), seconds, SPEECH_LEVEL)
        audio = self.synthesizer.cache.fetch_audio(
            FITTED_STAGE, key, sources, lambda: within_slot(fit_take(raw, slot, seed=0))
        )
        return key, FittedTake(audio, text, self._voice.voices, sources)

    def accept(self, take: Take, fitted: FittedTake) -> Take:
        self.embedding = self.synthesizer.gates.embed(fitted.samples, fitted.sources)
        return take
