"""Shortcut features: what can be known of an option without following the question.

The planner balances them and the audit's solvers use them. There is a function for each kind of
option. Those for a blind solver work from a `ClipText`, which holds no speakers and no times, so
neither can leak in.

`voice_features` are for a solver that tells voices apart, but not whom the question is about. It
can try each speaker as the one asked about, and the options that are then right are the
*contenders*. With one contender it is certain, and with few it beats chance, so the planner offers
many.
"""

from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from itertools import accumulate, chain, pairwise
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hearbuild.languages import Language
from hearbuild.questions.transcript import ClipText, utterances_with
from hearbuild.timeline import Timeline, Turn

Values = NDArray[Any]  # numbers or truth values
Indexes = NDArray[np.int64]

# Utterances closer than this read as one person's turn.
_PASSAGE_GAP = 4

_FAR = 1000  # a distance in utterances that stands for "never"
_OFFSETS = np.arange(-_FAR, _FAR + 1)

_GAPS = (
    "gap to the nearest other option",
    "gap to the second nearest option",
    "distance from the other options",
    "is beside another option",
    "is within 2 lines of another option",
    "is within 5 lines of another option",
    "is within 3 lines of two others",
)
# What each of those is worked out from, given an option's distances to all five, in order.
_NEAREST, _SECOND = np.eye(5, dtype=np.float32)[1:3]
_MEASURES = np.array([_NEAREST, _SECOND, np.ones_like(_SECOND), *[_NEAREST] * 3, _SECOND]).T
_LIMITS = np.array([1, 2, 5, 3], np.float32)

# Placing by words is some seconds out, so a reader would look round the range as well.
_SURROUNDINGS_SECONDS = 6
_CLUSTER_SECONDS = 32
# Steps, so that very few and very many are balanced too, and not only the order.
_STEPS = (0, 1, 2, 4)
_TIMES_THE_USUAL = (0.5, 0.8, 1.2, 1.6)
_STEPS_BY_FEATURE = np.array(_STEPS, np.float32)[:, None, None]
_TIMES_BY_FEATURE = np.array(_TIMES_THE_USUAL, np.float32)[:, None, None, None]

_COUNTED = ("utterances", "backchannels", "unfinished lines", "questions", "long utterances")
_RANGE_NAMES = (
    "position",
    "distance from the clip's middle",
    "opens the clip",
    "closes the clip",
    "distance from the other options",
    "position, in a huddle",
    "distance from the other options, in a huddle",
    "gap to the nearest other option",
    *(f"{name} in it" for name in _COUNTED),
    *(f"{name} round it" for name in _COUNTED),
    *(
        f"{name} round it over {times} of the usual"
        for times in _TIMES_THE_USUAL
        for name in _COUNTED[:3]
    ),
    *(f"over {n} utterances in it" for n in _STEPS),
)

Fits = NDArray[np.uint8]
"""By item and speaker: what the item would be, were the question about that speaker."""
# Summed over five options, these give `RIGHT` only for one that is right and four that are wrong.
WRONG, RIGHT, NEITHER = np.arange(3, dtype=np.uint8)

# The features of a solver that tells voices apart.
SHARING = "options in its voice"
TALK = "speaking time of its voice"
VOICE_FEATURES = (SHARING, TALK, "options of its sex", "is a woman's")
_SIGNS = {"f": 1, "m": -1}


class Features(NamedTuple):
    """Named shortcut features."""

    names: tuple[str, ...]
    values: Values  # by question, option and feature


def stacked(features: dict[str, Values]) -> Features:
    """Named arrays of one shape as `Features`, with the feature as the last axis."""
    values = np.array(list(features.values()), np.float32)
    return Features(tuple(features), values.transpose(*range(1, values.ndim), 0))


_BY_SPLICE = stacked(
    {
        "is re-voiced": _OFFSETS == 0,
        "wait after the re-voiced one": np.where(_OFFSETS > 0, _OFFSETS, _FAR),
        "lead on the re-voiced one": np.where(_OFFSETS < 0, -_OFFSETS, _FAR),
        "is within 2 lines of the re-voiced one": (np.abs(_OFFSETS) <= 2) & (_OFFSETS != 0),
    }
)
_BY_SPLICE = _BY_SPLICE._replace(values=_BY_SPLICE.values.copy())


def credit(below: Values, above: Values, place: Values | int, options: Values | int = 5) -> Values:
    """The chance that a solver picks an option when it takes the one at `place` from the bottom.

    `below` and `above` count the options on either side of it. Ties are drawn at random.
    """
    chance: Values = ((below <= place) & (above < options - place)) / (options - below - above)
    return chance


def count_features(transcript: ClipText, phrase: str | None) -> dict[str, float]:
    """The features of a question whose options are counts. They are the same for all options."""
    if phrase:
        holders = utterances_with(transcript, phrase) or [0]
        return {
            "utterances with the phrase": len(holders),
            "passages with the phrase": 1 + sum(b - a > _PASSAGE_GAP for a, b in pairwise(holders)),
            "utterances in the clip": len(transcript.texts),
            "utterances between its first and last": holders[-1] - holders[0],
        }
    lines = len(transcript.texts)
    return {
        "utterances": lines,
        "backchannels": sum(transcript.is_backchannel),
        "words an utterance": sum(map(len, transcript.words)) / lines,
    }


def range_features(
    transcript: ClipText, clip_seconds: float, starts: Values, ends: Values
) -> Features:
    """The features of options that are time ranges.

    `starts` and `ends` hold a line for each question. A reader has no times, so word counts place
    the utterances in the clip.
    """
    shares, totals = _running_totals(transcript)
    margin = _SURROUNDINGS_SECONDS
    edges = np.array([starts, ends, starts - margin, ends + margin]) / clip_seconds
    # From here on by feature, question and option.
    reached = totals.take(shares.searchsorted(edges), axis=1)
    inside, around = reached[:, 1] - reached[:, 0], reached[:, 3] - reached[:, 2]
    usual = totals[:3, -1:, None] * (edges[3] - edges[2])
    is_busy = around[:3] / np.maximum(usual, 0.1) > _TIMES_BY_FEATURE
    nearest, _, spread, *_ = _gaps(starts).transpose(2, 0, 1)
    is_clustered = (starts.max(axis=1) - starts.min(axis=1) < _CLUSTER_SECONDS)[:, None]
    places = [
        starts,
        np.abs((starts + ends) / 2 - clip_seconds / 2),
        starts < margin,
        ends > clip_seconds - margin,
        spread,
        starts * is_clustered,
        spread * is_clustered,
        nearest,
    ]
    steps = is_busy.reshape(-1, *starts.shape), inside[0] > _STEPS_BY_FEATURE
    return Features(
        _RANGE_NAMES, np.concatenate([places, inside, around, *steps]).transpose(1, 2, 0)
    )


def range_splice_features(starts: Values, ends: Values, revoiced: Turn | None) -> Features:
    """The features of time ranges, for a solver that can spot the synthetic utterance."""
    start, end = (revoiced.start, revoiced.end) if revoiced else (-1.0, -1.0)
    return stacked(
        {
            "holds re-voiced speech": (starts < end) & (ends > start),
            "holds a splice": ((starts < start) & (start < ends)) | ((starts < end) & (end < ends)),
        }
    )


@lru_cache(maxsize=4)
def _running_totals(transcript: ClipText) -> tuple[Values, Values]:
    """Where in the clip, from 0 to 1, each utterance seems to start; and counts, by kind."""
    lengths = [len(words) or 1 for words in transcript.words]
    language = transcript.language
    kinds = [
        [0] + [1] * len(lengths),
        [0, *transcript.is_backchannel],
        [0] + [text[-1:] not in language.full_stops for text in transcript.texts],
        [0] + [text[-1:] in language.question_marks for text in transcript.texts],
        [0] + [length >= 15 for length in lengths],
    ]
    reached = np.array([0, *accumulate(lengths)], np.float32)
    return reached[:-1] / reached[-1], np.array(kinds, np.float32).cumsum(axis=1)


def utterance_features(transcript: ClipText, options: Indexes, anchors: Indexes) -> Features:
    """The features of options that are utterances.

    `options` and `anchors` hold timeline indexes, a line for each question.
    """
    own, pairs, shared = _tables(transcript)
    count = len(transcript.texts)
    among = shared.take(options.T[:, :, None] + options * count)
    parts = [own.values.take(options, 0), _gaps(options), np.add.reduce(among)[:, :, None]]
    parts += [pairs.values.take(column[:, None] * count + options, 0) for column in anchors.T]
    names = _names(own.names, pairs.names, anchors.shape[1])
    return Features(names, np.concatenate(parts, axis=2))


def splice_features(options: Indexes, anchors: Indexes, revoiced: int | None) -> Features:
    """The features of utterances, for a solver that can spot the synthetic one."""
    offset = options - (revoiced or 0)
    # A re-voiced anchor tells nothing that the question does not.
    offset[slice(None) if revoiced is None else (anchors == revoiced).nonzero()[0]] = _FAR
    return Features(_BY_SPLICE.names, _BY_SPLICE.values.take(offset + _FAR, 0, mode="clip"))


def words_held(bags: Sequence[Sequence[str]]) -> tuple[Values, list[str]]:
    """A matrix of whether each bag of words holds each word, and the words of its columns."""
    every = list(chain.from_iterable(bags))
    words = list(dict.fromkeys(every))
    column_of = dict(zip(words, range(len(words)), strict=True))
    columns = np.fromiter(map(column_of.__getitem__, every), np.int64, len(every))
    held = np.zeros((len(bags), len(words)), np.float32)
    held[np.arange(len(bags)).repeat(list(map(len, bags))), columns] = 1
    return held, words


def _gaps(positions: Values) -> Values:
    """How each option stands to the other four, given where each is in the clip: see `_GAPS`."""
    distances = np.abs(positions[:, :, None] - positions[:, None, :], dtype=np.float32)
    distances.sort()
    found: Values = distances.reshape(-1, len(_MEASURES)) @ _MEASURES
    found[:, -len(_LIMITS) :] = found[:, -len(_LIMITS) :] <= _LIMITS
    return found.reshape(*positions.shape, -1)


@cache
def _names(own: tuple[str, ...], pairs: tuple[str, ...], anchors: int) -> tuple[str, ...]:
    named = ("the anchor", "the second anchor")[:anchors]
    to_anchors = (name.format(anchor) for anchor in named for name in pairs)
    return (*own, *_GAPS, "words shared with the other options", *to_anchors)


@lru_cache(maxsize=4)
def _tables(transcript: ClipText) -> tuple[Features, Features, Values]:
    """The features of each utterance and of each pair, and the content words that pairs share."""
    own = _own_features(transcript)
    index, turn_starts = own["position"], own["signs of a new turn"] >= 2
    remarks = np.logical_not(transcript.is_backchannel).cumsum(dtype=np.float32)
    turns = turn_starts.cumsum(dtype=np.float32)
    offset, remarks_away, turns_away = (own - own[:, None] for own in (index, remarks, turns))
    remarks_apart = np.abs(remarks_away)
    held, words = words_held(transcript.words)
    common = held @ held.T
    empty = transcript.language.fillers | transcript.language.function_words
    held *= np.fromiter([word not in empty for word in words], bool, len(words))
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
    """The features that an utterance has whatever the question, each by utterance."""
    language, stops = transcript.language, tuple(transcript.language.full_stops)
    replying = language.acknowledgements | language.replies
    lines = [
        (
            len(words),
            len(said),
            len(text),
            is_backchannel,
            text[-1:] in language.question_marks,
            not text.endswith(stops),
            bool(words) and words[0] in replying,
            bool(said) and said[0] in language.connectives,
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


class Cast:
    """Who speaks in one timeline, as arrays. Speakers are numbered as in `names`.

    Args:
        sexes: Each voice's sex by label, as far as it is known.
        samples: The labels of the voices that a question can play.
    """

    def __init__(
        self,
        timeline: Timeline,
        sexes: Mapping[str, str],
        samples: Sequence[str],
        language: Language,
    ) -> None:
        numbers: dict[str, int] = {}
        self.timeline, self.samples, self.language = timeline, samples, language
        self.speakers = np.array([numbers.setdefault(t.speaker, len(numbers)) for t in timeline])
        self.names = list(numbers)
        self.says: Fits = np.eye(len(numbers), dtype=np.uint8)[self.speakers]
        seconds = [turn.end - turn.start for turn in timeline]
        self.seconds = np.bincount(self.speakers, seconds).round(3)
        self.sexes = np.array([_SIGNS.get(sexes.get(name, ""), 0) for name in numbers])
        self._in_ranges: dict[int, Values] = {}

    def samples_are(self) -> Fits:
        """By voice sample and speaker: whether the sample is that speaker's."""
        return np.array([[s == name for name in self.names] for s in self.samples], np.uint8)

    def in_ranges(self, length: int) -> Values:
        """Each speaker's seconds in a range of this length, by its first second."""
        if length not in self._in_ranges:
            starts, ends = np.array([turn[1:3] for turn in self.timeline]).T
            firsts = np.arange(ceil(ends.max()) + 1)[:, None]
            heard = np.minimum(ends, firsts + length) - np.maximum(starts, firsts)
            self._in_ranges[length] = (heard.clip(0) @ self.says).round(3)
        return self._in_ranges[length]


def voice_features(cast: Cast, fits: Fits, utterances: Indexes | None) -> tuple[Values, Features]:
    """Which options are contenders, and the features that tell those apart.

    Args:
        fits: By question, option and speaker.
        utterances: The options' timeline indexes, if they are utterances.
    """
    owns = (fits == RIGHT) & (np.add.reduce(fits, 1, np.uint8) == RIGHT)[:, None]
    contends = owns.any(axis=2)
    voices = owns.argmax(axis=2) if utterances is None else cast.speakers.take(utterances)
    is_known = contends | (utterances is not None)
    sexes = cast.sexes.take(voices) * is_known

    def alike(values: Values) -> Values:
        count: Values = ((values[:, :, None] == values[:, None]) & is_known[:, None]).sum(axis=2)
        return count

    values = (alike(voices), cast.seconds.take(voices), alike(sexes), sexes)
    return contends, stacked(dict(zip(VOICE_FEATURES, values, strict=True)))


def is_given_away(contends: Values, features: Features, right: int) -> Values:
    """For each question: whether its answer is the one contender, or alone in the rarest voice."""
    sharing = features.values[..., 0]
    is_rarest = (sharing <= sharing[:, right, None]).sum(axis=1) == 1
    given: Values = contends[:, right] & ((contends.sum(axis=1) == 1) | is_rarest)
    return given
