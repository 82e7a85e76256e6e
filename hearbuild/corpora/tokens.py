"""A transcript's words: their spelling, times for those that have none, and sentences."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from operator import attrgetter

from hearbuild.languages.readings import joined
from hearbuild.timeline import UNINTELLIGIBLE, Mark, Span, Utterance, Word, many

NO_TIME = math.nan
"""Compares as false with everything, so `end > start` alone tells a well-timed token."""

# The length that an untimed word is given: at least, where there is no room, and at most.
_LEAST_SECONDS = 0.05
_USUAL_SECONDS = 0.3
_MOST_SECONDS = 3.0
# An apostrophe before a word belongs to it ('cause), as one hyphen after it does (th-).
_WORD = re.compile(r"'?[$£€#]?[^\W_](?:.*[^\W_])?[\u0300-\u036f\u064b-\u065f\u0670_%']*(?:-(?!-))?")
# AMI writes T_V_ and T_V_s; ICSI writes O_K, P_Z_Ms and C_one.
_LETTERS = re.compile(r"(?<![A-Za-z])(?:[A-Za-z]_)+(?:[A-Z](?![A-Z]))?")
_SUFFIX = re.compile(r"'?s\b")
MAX_PAUSE_SECONDS = 1.0  # A longer pause ends an utterance.
_FULL_STOPS = frozenset(".?!。\uff1f\uff01\u061f")
_NO_MARKS: frozenset[Mark] = frozenset()
_TIMED_TEXT = attrgetter("text", "start", "end")


@dataclass(slots=True)
class Token:
    """A word, or a stretch of untranscribed speech."""

    text: str
    start: float = NO_TIME
    end: float = NO_TIME
    spoken: str | None = None
    marks: tuple[Mark, ...] = ()
    before: str = ""  # opening punctuation
    after: str = ""  # closing punctuation
    ends_utterance: bool = False
    is_swallowed: bool = False  # its sound lies inside the previous word's time


def split_punctuation(piece: str) -> tuple[str, str, str]:
    """Splits `"Yes,` into opening punctuation, word and closing punctuation.

    The word is empty if the piece is all punctuation.
    """
    word = _WORD.search(piece)
    return (piece[: word.start()], word[0], piece[word.end() :]) if word else ("", "", piece)


def place_words(tokens: Sequence[Token], segment: Span) -> None:
    """Gives times to the tokens of one segment that have none, or empty or reversed ones.

    Each run of them shares the gap between its timed neighbours.
    """
    stop = 0
    for index, token in enumerate(tokens):
        if not token.end > token.start and index >= stop:
            stop = index + 1
            while stop < len(tokens) and _joins_run(tokens[stop - 1], tokens[stop]):
                stop += 1
            _share_room(tokens, index, stop, segment)


def _only_start(token: Token) -> bool:
    return math.isnan(token.end) and not math.isnan(token.start)


def _only_end(token: Token) -> bool:
    return math.isnan(token.start) and not math.isnan(token.end)


def _joins_run(previous: Token, token: Token) -> bool:
    return not (token.end > token.start or _only_start(token) or _only_end(previous))


def _share_room(tokens: Sequence[Token], first: int, stop: int, segment: Span) -> None:
    run = tokens[first:stop]
    left, right = _room(tokens, first, stop, segment)
    left = run[0].start if _only_start(run[0]) else left
    right = run[-1].end if _only_end(run[-1]) else right
    if not right - left >= _LEAST_SECONDS * len(run):
        # Aligners hand the time of what they cannot align to the word before it.
        wanted = _USUAL_SECONDS * len(run)
        if first:
            left, right = max(tokens[first - 1].start, left - wanted), max(left, right)
            right = max(right, left + _LEAST_SECONDS * len(run))
        else:
            left = min(left, right)
            right = left + wanted
        for token in run:
            token.is_swallowed = first > 0
    else:
        left, right = _narrow(Span(left, right), run[0].start, _MOST_SECONDS * len(run))
    weights = [4 if token.text == UNINTELLIGIBLE else len(token.text) + 2 for token in run]
    step = (right - left) / sum(weights)
    for token, weight in zip(run, weights, strict=True):
        token.start, token.end = round(left, 3), round(left + weight * step, 3)
        left += weight * step


def place_sound(stated: Span, position: int, tokens: Sequence[Token], segment: Span) -> Span:
    """The extent of a laugh or cough that stands before `tokens[position]`."""
    if stated.end > stated.start:
        return stated
    room = _room(tokens, position, position, segment)
    if room.seconds >= 2 * _LEAST_SECONDS:
        start, end = _narrow(room, stated.start, _MOST_SECONDS)
    elif position:
        start = max(tokens[position - 1].start, room.start - _MOST_SECONDS)
        end = room.start + _LEAST_SECONDS
    else:
        start, end = min(room), min(room) + _USUAL_SECONDS
    return Span(round(start, 3), round(end, 3))


def _room(tokens: Sequence[Token], first: int, stop: int, segment: Span) -> Span:
    """The gap that `tokens[first:stop]` must lie in."""
    right = tokens[stop].start if stop < len(tokens) else segment.end
    return Span(
        tokens[first - 1].end if first else segment.start,
        segment.end if math.isnan(right) else right,
    )


def _narrow(room: Span, near: float, most: float) -> Span:
    """At most `most` seconds of the room, from the stated time if there is one."""
    if room.seconds <= most or math.isnan(near):
        return room
    start = max(room.start, min(near, room.end - most))
    return Span(start, start + most)


def ends_sentence(punctuation: str) -> bool:
    """Whether the punctuation has a full stop, question mark or exclamation mark, in any script."""
    return not _FULL_STOPS.isdisjoint(punctuation)


def add_sign(token: Token, sign: str) -> None:
    """Keep punctuation, or a symbol that stands alone, with the word before it."""
    token.after += f" {sign}" if sign.strip(".,?!:;…\"'”\u060c\u061b\u061f") else sign
    token.ends_utterance |= ends_sentence(sign)


def sentences(speaker: str, tokens: Sequence[Token]) -> Iterator[Utterance]:
    """Cuts one speaker's timed tokens into utterances, at a sentence's end and at a long pause."""
    first = 0
    for index, (previous, token) in enumerate(pairwise(tokens), start=1):
        if token.is_swallowed:
            token.ends_utterance |= previous.ends_utterance
        elif (
            previous.ends_utterance
            or (
                (pause := token.start - previous.end) > MAX_PAUSE_SECONDS
                and round(pause, 3) > MAX_PAUSE_SECONDS
            )
            or token.end < previous.start
        ):
            yield _timed_utterance(speaker, tokens[first:index])
            first = index
    if tokens:
        yield _timed_utterance(speaker, tokens[first:])


def _timed_utterance(speaker: str, tokens: Sequence[Token]) -> Utterance:
    words = tuple(many(Word, map(_TIMED_TEXT, tokens)))
    _, starts, ends = zip(*words, strict=True)
    return utterance_of(speaker, (min(starts), max(ends)), tokens, words)


def utterance_of(
    speaker: str, span: tuple[float, float], tokens: Sequence[Token], words: Sequence[Word] = ()
) -> Utterance:
    """Joins tokens into an utterance with their text and marks. `words` has any word times."""
    text = joined([token.before + token.text + token.after for token in tokens])
    spoken, marks = None, _NO_MARKS
    for token in tokens:
        if token.spoken and spoken is None:
            spoken = joined([t.before + (t.spoken or t.text) + t.after for t in tokens])
        if token.marks:
            marks = marks.union(token.marks)
    return Utterance(speaker, span[0], span[1], text, words, marks, spoken)


def join_letters(word: str) -> tuple[str, str | None]:
    """The written form of a spelt word, and its spoken form where that differs.

    `T_V_s` gives `TVs` and `T V's`.
    """
    if "_" not in word:
        return word, None

    def join(match: re.Match[str]) -> str:
        rest = word[match.end() :]
        goes_on = rest[:1].islower() and not _SUFFIX.match(rest)
        return match[0].replace("_", "") + ("-" if goes_on else "")

    def spell(match: re.Match[str]) -> str:
        letters = " ".join(match[0].replace("_", "").upper())
        rest = word[match.end() :]
        if _SUFFIX.match(rest):
            return letters + ("'" if rest[0] == "s" else "")
        return letters + (" " if rest[:1].isalnum() else "")

    written = _LETTERS.sub(join, word).replace("_", "")
    spoken = "okay" if written == "OK" else _LETTERS.sub(spell, word).replace("_", " ").strip()
    return written, None if spoken == written else spoken
