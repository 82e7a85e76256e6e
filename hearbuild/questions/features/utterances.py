"""Features for options that are utterances: where they stand, how they read, what they share."""

from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import chain

import numpy as np

from hearbuild.questions.features.ranking import GAPS, Features, Indexes, Values, gaps, stacked
from hearbuild.questions.transcript import (
    ACKNOWLEDGEMENTS,
    FILLERS,
    FUNCTION_WORDS,
    ClipText,
    word_set,
)

_CONNECTIVES = word_set("and because but cause or so then which")
_REPLIES = ACKNOWLEDGEMENTS | word_set("no oh well")
_EMPTY_WORDS = FILLERS | FUNCTION_WORDS
_FAR = 1000
_OFFSETS = np.arange(-_FAR, _FAR + 1)
_BY_SPLICE = stacked(
    {
        "is re-voiced": _OFFSETS == 0,
        "wait after the re-voiced one": np.where(_OFFSETS > 0, _OFFSETS, _FAR),
        "lead on the re-voiced one": np.where(_OFFSETS < 0, -_OFFSETS, _FAR),
        "is within 2 lines of the re-voiced one": (np.abs(_OFFSETS) <= 2) & (_OFFSETS != 0),
    }
)
_BY_SPLICE = _BY_SPLICE._replace(values=_BY_SPLICE.values.copy())


def utterance_features(transcript: ClipText, options: Indexes, anchors: Indexes) -> Features:
    """`options` and `anchors` hold timeline indexes, a line for each question."""
    own, pairs, shared = _tables(transcript)
    count = len(transcript.texts)
    among = shared.take(options.T[:, :, None] + options * count)
    parts = [own.values.take(options, 0), gaps(options), np.add.reduce(among)[:, :, None]]
    parts += [pairs.values.take(column[:, None] * count + options, 0) for column in anchors.T]
    names = _names(own.names, pairs.names, anchors.shape[1])
    return Features(names, np.concatenate(parts, axis=2))


@cache
def _names(own: tuple[str, ...], pairs: tuple[str, ...], anchors: int) -> tuple[str, ...]:
    named = ("the anchor", "the second anchor")[:anchors]
    to_anchors = (name.format(anchor) for anchor in named for name in pairs)
    return (*own, *GAPS, "words shared with the other options", *to_anchors)


def splice_features(options: Indexes, anchors: Indexes, revoiced: int | None) -> Features:
    """For a solver that can spot the synthetic utterance, but cannot tell voices apart."""
    offset = options - (revoiced or 0)
    # A re-voiced anchor tells nothing that the question does not.
    offset[slice(None) if revoiced is None else (anchors == revoiced).nonzero()[0]] = _FAR
    return Features(_BY_SPLICE.names, _BY_SPLICE.values.take(offset + _FAR, 0, mode="clip"))


def overlap_of(bags: Sequence[Sequence[str]]) -> Values:
    """How many distinct words each two bags share."""
    held, _ = _held(bags)
    return held @ held.T


def _held(bags: Sequence[Sequence[str]]) -> tuple[Values, list[str]]:
    """Whether each bag holds each of the words."""
    every = list(chain.from_iterable(bags))
    words = list(dict.fromkeys(every))
    column_of = dict(zip(words, range(len(words)), strict=True))
    columns = np.fromiter(map(column_of.__getitem__, every), np.int64, len(every))
    held = np.zeros((len(bags), len(words)), np.float32)
    held[np.arange(len(bags)).repeat(list(map(len, bags))), columns] = 1
    return held, words


@lru_cache(maxsize=4)
def _tables(transcript: ClipText) -> tuple[Features, Features, Values]:
    own = _own_features(transcript)
    index, turn_starts = own["position"], own["signs of a new turn"] >= 2
    remarks = np.logical_not(transcript.is_backchannel).cumsum(dtype=np.float32)
    turns = turn_starts.cumsum(dtype=np.float32)
    offset, remarks_away, turns_away = (own - own[:, None] for own in (index, remarks, turns))
    remarks_apart = np.abs(remarks_away)
    held, words = _held(transcript.words)
    common = held @ held.T
    held *= np.fromiter([word not in _EMPTY_WORDS for word in words], bool, len(words))
    topical = held @ held.T
    topical.flat[:: len(topical) + 1] = 0
    sizes = np.maximum(common.diagonal(), 1)
    pairs = stacked(
        {
            "distance from {}": np.abs(offset),
            "wait after {}": np.where(offset > 0, offset, _FAR),
            "lead on {}": np.where(offset < 0, -offset, _FAR),
            "comes after {}": offset > 0,
            "directly follows {}": remarks_away == 1,
            "directly precedes {}": remarks_away == -1,
            "within 3 remarks of {}": remarks_apart <= 3,
            "within 8 remarks of {}": remarks_apart <= 8,
            "reads as the same turn as {}": turns_away == 0,
            "reads as the turn after {}": turns_away == 1,
            "content words shared with {}": topical,
            "words shared with {}": common,
            "likeness to {}": common / (sizes + sizes[:, None] - common),
        }
    )
    by_pair = np.ascontiguousarray(pairs.values).reshape(-1, len(pairs.names))
    return Features(tuple(own), stacked(own).values.copy()), Features(pairs.names, by_pair), topical


def _own_features(transcript: ClipText) -> dict[str, Values]:
    lines = [
        (
            len(words),
            len(said),
            len(text),
            is_backchannel,
            text[-1:] == "?",
            not text.endswith((".", "?", "!")),
            bool(words) and words[0] in _REPLIES,
            bool(said) and said[0] in _CONNECTIVES,
            text[:1].islower(),
        )
        for text, words, said, is_backchannel in zip(
            transcript.texts,
            transcript.words,
            transcript.said,
            transcript.is_backchannel,
            strict=True,
        )
    ]
    # With a line of zeros beyond each edge of the clip.
    padded = np.zeros((len(lines) + 2, len(lines[0])), np.float32)
    padded[1:-1] = np.fromiter(chain.from_iterable(lines), np.float32).reshape(len(lines), -1)
    words, said, letters, backchannel, asks, unfinished, replies, connects, lower_case = padded[
        1:-1
    ].T
    words_before, _, _, backchannel_before, asks_before, unfinished_before, *_ = padded[:-2].T
    words_after, _, _, backchannel_after, *_ = padded[2:].T
    earlier = (1 - backchannel).cumsum() - 1
    later = earlier[-1] - earlier
    turn_signs = 1 + replies + asks_before + backchannel_before / 2
    turn_signs = (turn_signs - connects / 2 - lower_case) * (1 - backchannel)
    return {
        "position": np.arange(len(lines), dtype=np.float32),
        "length in words": words,
        "length in letters": letters,
        "is the first remark": earlier == 0,
        "is among the first 3 remarks": earlier < 3,
        "is among the first 8 remarks": earlier < 8,
        "is the last remark": later == 0,
        "is among the last 3 remarks": later < 3,
        "is among the last 8 remarks": later < 8,
        "is a question": asks,
        "is unfinished": unfinished,
        "opens as a reply": replies,
        "opens with a connective": connects,
        "opens in lower case": lower_case,
        "share of fillers": 1 - said / np.maximum(words, 1),
        "follows a backchannel": backchannel_before,
        "precedes a backchannel": backchannel_after,
        "follows a question": asks_before,
        "follows an unfinished line": unfinished_before,
        "length of the line before": words_before,
        "length of the line after": words_after,
        "signs of a new turn": turn_signs,
        "signs of a new turn after it": np.concatenate([turn_signs[1:], padded[0, :1]]),
    }
