"""The forms that a recording takes while it is read.

A format's parser gives a `Transcript` of `Segment`s. A reader fills in a `Draft`, whose `finish`
takes the last steps that all readers share and gives the `Recording`. `with_word_columns` then
packs its timed words to save memory.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar, overload

import pyarrow as pa

from hearbuild.corpora.tokens import NO_TIME, Token, sentences
from hearbuild.errors import InputError
from hearbuild.languages.mandarin import MANDARIN
from hearbuild.languages.readings import has_characters, joined
from hearbuild.storage.text import clean, name_key
from hearbuild.timeline import (
    UNINTELLIGIBLE,
    Barrier,
    Mark,
    Recording,
    Sound,
    Span,
    SpanIndex,
    Track,
    Utterance,
    Word,
    many,
)

_Event = TypeVar("_Event", Sound, Barrier)

LAUGH = "laugh"
# Transcribers pad a segment, so one that ends this little after the audio has lost no word.
_PADDING_SECONDS = 0.25
# A segment may last this long, plus the next figure for each word. In a longer one there is no
# telling when the words are said.
_LONGEST_SLACK_SECONDS = 8.0
_SLOWEST_SECONDS_A_WORD = 1.5
# No word takes this long: the alignment has failed, and who speaks when is not known there.
_MAX_WORD_SECONDS = 5.0
_LAUGHING = re.compile(r"laugh|chuckl|giggl|笑|\br[ií]e|\brisa|ضحك", re.IGNORECASE)
_SINGING = re.compile(r"\b(sing|sings|singing|sung|sang)\b", re.IGNORECASE)


_WORD_COLUMN_TYPES = (pa.string(), pa.float64(), pa.float64())


class TimedWord(NamedTuple):
    """A word of a `Segment`. Either time may be unknown."""

    text: str
    start: float = NO_TIME
    end: float = NO_TIME
    speaker: str | None = None  # where it is not its segment's


class Segment(NamedTuple):
    """A row, cue or interval of a transcript. `words` has their times, where it gives them."""

    speaker: str | None
    span: Span
    text: str | None  # None in a turn, which says only who speaks when
    words: tuple[TimedWord, ...] = ()

    @property
    def names(self) -> list[str | None]:
        """Every speaker's name in it as typed: its own, and those of its words."""
        return [self.speaker, *(word.speaker for word in self.words)]


@dataclass
class PartialLabels:
    """The two halves of a transcript that has yet to be put together. A model fills in a None."""

    cause: str  # what is lacking, and in which file
    speech: list[Segment] | None = None
    turns: list[Segment] | None = None


class NotATranscriptError(InputError):
    """Some other table or JSON file, which may well lie among the recordings."""


@dataclass
class Session:
    """What one file says about one recording."""

    segments: list[Segment] = field(default_factory=list)
    barriers: list[Barrier] = field(default_factory=list)
    sexes: dict[str, str] = field(default_factory=dict)
    audio: list[str] | None = None  # the audio's files as a manifest names them
    covered: list[Span] = field(default_factory=list)  # all that was transcribed, if not the whole


@dataclass
class Transcript:
    """One file, which may transcribe several recordings."""

    path: Path
    # By the recording's name, or under None in a file that names no recording.
    sessions: dict[str | None, Session] = field(default_factory=dict)
    model_labelled: bool = False
    language: str | None = None  # as the file states it
    has_cuts: bool = False  # Lhotse's, which may cover only parts of a recording
    yields: bool = False  # a fallback, which is read only if no other file has the words
    warnings: list[str] = field(default_factory=list)
    _spellings: dict[str, str] = field(default_factory=dict)

    def session(self, name: str | None = None) -> Session:
        """What the file says about the recording of this name, which starts empty.

        Names that differ only in case or spacing are one recording.
        """
        if name is not None and name not in self.sessions:
            name = self._spellings.setdefault(name_key(name), clean(name))
        return self.sessions.setdefault(name, Session())


@dataclass
class Draft:
    """A recording that is being read. A reader fills it in, in any order, and calls `finish`."""

    utterances: list[Utterance] = field(default_factory=list)
    sounds: list[Sound] = field(default_factory=list)
    barriers: list[Barrier] = field(default_factory=list)
    drops: Counter[str] = field(default_factory=Counter)
    unknown_markup: Counter[str] = field(default_factory=Counter)
    audio: tuple[Track, ...] = ()
    audio_hint: str = ""  # what to tell a user whose copy lacks the audio
    headsets: dict[str, Track] = field(default_factory=dict)
    sexes: dict[str, Literal["f", "m"]] = field(default_factory=dict)
    global_speakers: bool = True
    model_labelled: bool = False
    language: str | None = None  # as its transcript states it
    partial_labels: PartialLabels | None = None  # words and speakers that are still to be matched
    warnings: list[str] = field(default_factory=list)

    def add_sound(self, speaker: str, span: Span, description: str) -> None:
        """Adds a laugh, cough or other sound of a speaker. Song is kept out of clips instead."""
        if is_singing(description):
            self.bar(span, "singing")
        else:
            kind = LAUGH if is_laughing(description) else description or "other"
            self.sounds.append(Sound(speaker, span.start, span.end, kind))

    def add_sentences(self, speaker: str, tokens: Sequence[Token]) -> None:
        """Adds a speaker's tokens as utterances. They must be in spoken order, and all timed."""
        self.utterances += sentences(speaker, tokens)
        for token in tokens:
            if token.end - token.start > _MAX_WORD_SECONDS and token.text != UNINTELLIGIBLE:
                self.bar(Span(token.start, token.end), "unreliable_timing")

    def note_sex(self, speaker: str, stated: str) -> None:
        """Records a speaker's sex if `stated` is f, m, female or male."""
        if stated.lower() in ("f", "female"):
            self.sexes[speaker] = "f"
        elif stated.lower() in ("m", "male"):
            self.sexes[speaker] = "m"

    def bar(self, span: Span, reason: str, words: int = 0) -> None:
        """Keep a stretch out of clips, and count the words that go with it."""
        self.barriers.append(Barrier(span.start, span.end, reason))
        self.drops[reason] += words

    def set_aside(self, utterances: Iterable[Utterance], reason: str) -> None:
        """Keeps the utterances' stretches out of clips, and counts their words under `reason`."""
        for utterance in utterances:
            self.bar(utterance.span, reason, words_in(utterance))

    def mark(self, spans: Iterable[Span], mark: Mark, speaker: str | None = None) -> None:
        """Mark the utterances, of one speaker or of all, that meet any of the spans."""
        index = SpanIndex(spans)
        for position, utterance in enumerate(self.utterances):
            if speaker in (None, utterance.speaker) and index.meets(utterance.start, utterance.end):
                self.utterances[position] = replace(utterance, marks=utterance.marks | {mark})

    def finish(self, corpus: str, name: str, split: str | None, seconds: float | None) -> Recording:
        """Makes the `Recording`: sorted, cut at the end of the audio, and with bad times barred.

        `seconds` is the length of the audio, or None where there is none at hand.
        """
        for speaker in {sound.speaker for sound in self.sounds}:
            laughs = (s for s in self.sounds if s.kind == LAUGH and s.speaker == speaker)
            self.mark((Span(s.start, s.end) for s in laughs), Mark.LAUGHTER, speaker)
        for utterance in self.utterances:
            if _is_mostly_silence(utterance):
                self.bar(utterance.span, "unreliable_timing")
        last = max((utterance.end for utterance in self.utterances), default=0.0)
        if seconds is None:
            ends = [sound.end for sound in self.sounds] + [bar.end for bar in self.barriers]
            seconds = max([last, *filter(math.isfinite, ends)])
        elif last > seconds:
            self.utterances = list(self._cut_to(seconds))
            if last > seconds + _PADDING_SECONDS or self.drops["beyond_audio"]:
                self.warnings.append(
                    f"the transcript runs to {last:g} s but the audio ends at {seconds:g} s; "
                    f"it was cut there, and {self.drops['beyond_audio']} words were left out."
                )
        return Recording(
            corpus=corpus,
            id=name,
            seconds=seconds,
            utterances=tuple(
                sorted(self.utterances, key=lambda u: (u.start, u.end, u.speaker, u.text))
            ),
            sounds=_within(self.sounds, seconds),
            barriers=_within(self.barriers, seconds),
            audio=self.audio,
            headsets=dict(sorted(self.headsets.items())),
            sexes=dict(sorted(self.sexes.items())),
            split=split,
            global_speakers=self.global_speakers,
            model_labelled=self.model_labelled,
            language_tag=self.language,
            drops=dict(sorted((+self.drops).items())),
            unknown_markup=dict(sorted(self.unknown_markup.items())),
        )

    def _cut_to(self, seconds: float) -> Iterator[Utterance]:
        for utterance in self.utterances:
            if utterance.end <= seconds:
                yield utterance
                continue
            words = tuple(
                word._replace(end=min(word.end, seconds))
                for word in utterance.words
                if word.start < seconds
            )
            is_padding = utterance.start < seconds and utterance.end <= seconds + _PADDING_SECONDS
            if is_padding and len(words) == len(utterance.words):
                yield replace(utterance, end=seconds, words=words)
            elif words:
                text = joined([word.text for word in words])
                marks = utterance.marks | {Mark.CUT_OFF}
                cut = Utterance(
                    speaker=utterance.speaker,
                    start=utterance.start,
                    end=seconds,
                    text=text,
                    words=words,
                    marks=marks,
                )
                self.drops["beyond_audio"] += words_in(utterance) - words_in(cut)
                yield cut
            else:
                # Without word times there is no telling which of its words can be heard.
                self.set_aside([utterance], "beyond_audio")


def _is_mostly_silence(utterance: Utterance) -> bool:
    """Whether a segment is so long for its words that there is no telling when they are said."""
    spare = utterance.end - utterance.start - _LONGEST_SLACK_SECONDS
    if spare <= 0 or utterance.words or UNINTELLIGIBLE in utterance.text:
        return False
    return spare > _SLOWEST_SECONDS_A_WORD * count_words(utterance.text)


def _within(events: Iterable[_Event], seconds: float) -> tuple[_Event, ...]:
    kept = {event._replace(end=min(event.end, seconds)) for event in events}
    return tuple(sorted((e for e in kept if e.start < seconds), key=lambda e: (e.start, e.end, e)))


def is_laughing(description: str) -> bool:
    """Whether a transcriber's note on a sound says that it is laughter."""
    return bool(_LAUGHING.search(description))


def is_singing(description: str) -> bool:
    """Whether a transcriber's note on a sound says that it is song."""
    return bool(_SINGING.search(description))


def count_words(text: str) -> int:
    """How many words a text has. Punctuation and unintelligible speech do not count."""
    if has_characters(text):
        return len(MANDARIN.words_of(joined(text.split())))
    return sum(any(map(str.isalnum, word)) for word in text.replace(UNINTELLIGIBLE, " ").split())


def words_in(utterance: Utterance) -> int:
    """How many words an utterance has, by its timed words where it has them."""
    if utterance.words and not has_characters(utterance.text):
        return sum(word.text != UNINTELLIGIBLE for word in utterance.words)
    return count_words(utterance.text)


class Words(Sequence[Word]):
    """One utterance's timed words, as a view of its recording's Arrow columns.

    It equals the tuple of its words.
    """

    __slots__ = ("_columns", "_count", "_first")

    def __init__(self, columns: tuple[pa.Array, ...], first: int, count: int) -> None:
        self._columns, self._first, self._count = columns, first, count

    def __iter__(self) -> Iterator[Word]:
        own = [column.slice(self._first, self._count).to_pylist() for column in self._columns]
        return many(Word, zip(*own, strict=True))

    def __len__(self) -> int:
        return self._count

    @overload
    def __getitem__(self, index: int) -> Word: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Word]: ...
    def __getitem__(self, index: int | slice) -> Word | Sequence[Word]:
        return tuple(self)[index]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Words | tuple) and tuple(self) == tuple(other)

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return Words, (self._columns, self._first, self._count)


def with_word_columns(recording: Recording) -> Recording:
    """An equal recording whose timed words lie in Arrow columns, in a tenth of the memory."""
    if not (words := list(chain.from_iterable(each.words for each in recording.utterances))):
        return recording
    columns = tuple(map(pa.array, zip(*words, strict=True), _WORD_COLUMN_TYPES))
    utterances, first = [], 0
    for u in recording.utterances:
        own = Words(columns, first, len(u.words)) if u.words else ()
        utterances.append(
            Utterance(
                speaker=u.speaker,
                start=u.start,
                end=u.end,
                text=u.text,
                words=own,
                marks=u.marks,
                spoken=u.spoken,
            )
        )
        first += len(own)
    return replace(recording, utterances=tuple(utterances))
