"""Who said what, and when: the types that every stage shares, and arithmetic on spans of time.

Times are seconds in the recording, rounded to the millisecond, except in a `Turn`.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from itertools import repeat
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

from hearbuild.storage.hashing import digest

Named = TypeVar("Named", bound=tuple[Any, ...])

UNINTELLIGIBLE = "[unintelligible]"
"""Stands in an utterance's text for speech that was left untranscribed."""


class Span(NamedTuple):
    """A stretch of time, in seconds."""

    start: float
    end: float

    @property
    def seconds(self) -> float:
        return self.end - self.start

    def meets(self, other: "Span", margin: float = 0.0) -> bool:
        """Whether the two overlap, or lie less than `margin` seconds apart."""
        return self.start < other.end + margin and other.start < self.end + margin


class Word(NamedTuple):
    """One word of a transcript, with its times."""

    text: str
    start: float
    end: float


class Mark(StrEnum):
    """What a transcript says about an utterance, beyond its words."""

    CUT_OFF = "cut_off"
    UNCERTAIN = "uncertain"
    LAUGHTER = "laughter"
    NOISE = "noise"
    OVERLAP = "overlap"  # flagged by the corpus or a model, whether or not the times show it


@dataclass(frozen=True, slots=True)
class Utterance:
    """One speaker's sentence, or one transcript segment.

    `text` is what a question quotes: no markup, a cut-off word ends in "-", and letters are
    joined ("TV"). `spoken` is set where an engine needs another form ("T V").
    """

    speaker: str
    start: float
    end: float
    text: str
    words: Sequence[Word] = ()  # empty where the transcript has no word times
    marks: frozenset[Mark] = frozenset()
    spoken: str | None = None

    @property
    def span(self) -> Span:
        return Span(self.start, self.end)


class Sound(NamedTuple):
    """A voice that says no word: a laugh, a cough, a hum."""

    speaker: str
    start: float
    end: float
    kind: str  # "laugh", or the corpus's own name for it


class Barrier(NamedTuple):
    """A stretch that stays out of clips and voice samples, such as singing or a censor tone."""

    start: float
    end: float
    reason: str


class Track(NamedTuple):
    """An audio file, or one of its channels, and how it goes into a recording's mix."""

    path: Path
    channel: int | None = None  # None averages the file's channels
    gain: float = 1.0
    offset: float = 0.0  # taken from each sample, before the gain


@dataclass(frozen=True)
class Recording:
    """One conversation of a corpus: its transcript, and where its audio is."""

    corpus: str
    id: str
    seconds: float
    utterances: Sequence[Utterance]  # by start
    sounds: Sequence[Sound] = ()
    barriers: tuple[Barrier, ...] = ()
    audio: tuple[Track, ...] = ()  # summed; empty where only the transcript is at hand
    headsets: Mapping[str, Track] = field(default_factory=dict)  # by speaker
    sexes: Mapping[str, Literal["f", "m"]] = field(default_factory=dict)
    split: str | None = None
    global_speakers: bool = True  # whether an id means the same person in every recording
    model_labelled: bool = False
    language_tag: str | None = None  # what its transcript says of its language, rightly or not
    drops: Mapping[str, int] = field(default_factory=dict)  # words left out, by reason
    unclonable: frozenset[str] = frozenset()  # speakers who may be heard, but never cloned
    excluded: frozenset[str] = frozenset()  # speakers who may be in no clip, sample or reference
    unknown_markup: Mapping[str, int] = field(default_factory=dict)  # how often each was met
    alias: str | None = None  # what rows call it, where its own name is private
    salt: str = field(default="", repr=False)  # in every public hash of that name

    @property
    def key(self) -> str:
        """Its private name across all corpora, such as `ami/ES2004a`."""
        return f"{self.corpus}/{self.id}"

    @property
    def public_id(self) -> str:
        """What a release calls it: its alias, or else its own id."""
        return self.alias or self.id

    @property
    def public_key(self) -> str:
        """As `key`, with the name that a release gives it."""
        return f"{self.corpus}/{self.public_id}"

    @property
    def is_sum_of_headsets(self) -> bool:
        """Whether its audio is just the headsets mixed, be they files or one file's channels."""
        mixed = {track.path for track in self.audio if track.channel is None}
        worn = set(self.headsets.values())
        are_channels = all(each.path in mixed and each.channel is not None for each in worn)
        return bool(worn) and (set(self.audio) == worn or are_channels)

    def voice_id(self, speaker: str) -> str:
        """Names one person across all recordings, as far as the corpus can tell."""
        return f"{self.corpus if self.global_speakers else self.key}/{speaker}"


@dataclass(frozen=True, slots=True)
class Excerpt:
    """One speaker's real speech: spans of one recording, played one after another."""

    recording: str  # a `Recording.key`
    speaker: str
    spans: tuple[Span, ...]

    @property
    def seconds(self) -> float:
        return sum(span.seconds for span in self.spans)


class Turn(NamedTuple):
    """An utterance as a listener hears it: in clip seconds, by `S1`, `S2`... or `X1`..."""

    speaker: str
    start: float
    end: float
    text: str


Timeline = tuple[Turn, ...]


@dataclass(frozen=True)
class Clip:
    """An excerpt of a recording, about which questions are asked."""

    corpus: str
    recording_id: str
    start: float
    end: float
    utterances: Sequence[Utterance]  # by start; the timeline has the same indexes
    sounds: Sequence[Sound] = ()
    alias: str | None = None  # the recording's, as is the salt
    salt: str = field(default="", repr=False)

    def __hash__(self) -> int:
        return hash(self.id)

    @property
    def recording(self) -> str:
        """The `key` of its recording."""
        return f"{self.corpus}/{self.recording_id}"

    @property
    def span(self) -> Span:
        return Span(self.start, self.end)

    @cached_property
    def id(self) -> str:
        # A hash, because a recording's own name may not be safe as a file name.
        return (
            f"{self.corpus}_{digest(self.salt + self.recording, self.start, self.end, length=12)}"
        )

    @cached_property
    def labels(self) -> dict[str, str]:
        """Corpus speaker id to `S1`, `S2`... by first appearance."""
        speakers = dict.fromkeys(utterance.speaker for utterance in self.utterances)
        return {speaker: f"S{number}" for number, speaker in enumerate(speakers, start=1)}

    @cached_property
    def timeline(self) -> Timeline:
        """Its utterances as a listener hears them: in clip seconds, and by `labels`."""
        labels, zero = self.labels, self.start
        return tuple(
            Turn(labels[u.speaker], round(u.start - zero, 3), round(u.end - zero, 3), u.text)
            for u in self.utterances
        )


def many(kind: type[Named], fields: Iterable[tuple[Any, ...]]) -> Iterator[Named]:
    """Makes a named tuple of each of `fields`, several times as fast as its class would.

    A corpus has millions of words.
    """
    return map(tuple.__new__, repeat(kind), fields)


def source_labels(recording: str, voice: str) -> tuple[str, str]:
    """The labels stored with anything made from this speech, by which a takedown finds it."""
    return (f"recording:{recording}", f"voice:{voice}")


def is_talked_over(timeline: Timeline, index: int) -> bool:
    """Whether any other turn overlaps the one at `index`."""
    turn = timeline[index]
    return any(
        n != index and t.start < turn.end and turn.start < t.end for n, t in enumerate(timeline)
    )


def with_speaker(timeline: Timeline, index: int, speaker: str) -> Timeline:
    """The timeline of a twin: the same words and times, one utterance in another voice."""
    return (*timeline[:index], Turn(speaker, *timeline[index][1:]), *timeline[index + 1 :])


def union(spans: Iterable[Span]) -> list[Span]:
    """Merges the spans that touch or overlap, and gives them in order."""
    merged: list[Span] = []
    for span in sorted(spans):
        if merged and span.start <= merged[-1].end:
            merged[-1] = Span(merged[-1].start, max(merged[-1].end, span.end))
        else:
            merged.append(span)
    return merged


def shared(spans: Iterable[Span]) -> list[Span]:
    """Where two or more of the spans lie at once."""
    doubled = []
    reach = 0.0
    for span in sorted(spans):
        if span.start < reach:
            doubled.append(Span(span.start, min(span.end, reach)))
        reach = max(reach, span.end)
    return union(doubled)


class SpanIndex:
    """A set of spans, sorted for quick questions about what lies in a stretch of time."""

    def __init__(self, spans: Iterable[Span]) -> None:
        self._spans = union(spans)
        self._starts = [span.start for span in self._spans]

    def meets(self, start: float, end: float) -> bool:
        """Whether any of the spans overlaps this stretch."""
        index = bisect_left(self._starts, end) - 1
        return index >= 0 and self._spans[index].end > start

    def parts_in(self, span: Span) -> list[Span]:
        """The parts of `span` that the spans cover."""
        first = max(0, bisect_left(self._starts, span.start) - 1)
        near = self._spans[first : bisect_left(self._starts, span.end)]
        return [Span(max(s.start, span.start), min(s.end, span.end)) for s in near if s.meets(span)]

    def gaps_in(self, span: Span) -> list[Span]:
        """The parts of `span` that the spans leave free."""
        edges = [span.start, *(edge for part in self.parts_in(span) for edge in part), span.end]
        return [Span(a, b) for a, b in zip(edges[::2], edges[1::2], strict=True) if b > a]
