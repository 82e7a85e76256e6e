"""Cues for options that are utterances: where they stand, how they read, what they share."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from hearbuild.questions.cues.ranking import Cues, Indexes, Values, gaps, joined, stacked
from hearbuild.questions.script import ACKNOWLEDGEMENTS, FUNCTION_WORDS, Script, word_set

_CONNECTIVES = word_set("and because but cause or so then which")
_REPLIES = ACKNOWLEDGEMENTS | word_set("no oh well")
_FAR = 1000


def utterance_cues(script: Script, options: Indexes, anchors: Indexes) -> Cues:
    """`options` and `anchors` hold timeline indexes, a line for each question."""
    own, pairs, shared = _tables(script)
    among = gaps(options)
    among["words shared with the other options"] = shared[
        options[:, :, None], options[:, None, :]
    ].sum(axis=2)
    parts = [Cues(own.names, own.values[options]), stacked(among)]
    for column, anchor in zip(anchors.T, ("the anchor", "the second anchor"), strict=False):
        names = tuple(name.format(anchor) for name in pairs.names)
        parts.append(Cues(names, pairs.values[column[:, None], options]))
    return joined(*parts)


def splice_cues(options: Indexes, anchors: Indexes, revoiced: int | None) -> Cues:
    """For a solver that can spot the synthetic utterance, but cannot tell voices apart."""
    offset = options - (revoiced or 0)
    # A re-voiced anchor tells nothing that the question does not.
    offset[(anchors == revoiced).any(axis=1) | (revoiced is None)] = _FAR
    return stacked(
        {
            "is re-voiced": offset == 0,
            "wait after the re-voiced one": np.where(offset > 0, offset, _FAR),
            "lead on the re-voiced one": np.where(offset < 0, -offset, _FAR),
            "is within 2 lines of the re-voiced one": (np.abs(offset) <= 2) & (offset != 0),
        }
    )


def overlap_of(bags: Sequence[Sequence[str]]) -> Values:
    """How many distinct words each two bags share."""
    columns: dict[str, int] = {}
    cells = [
        (row, columns.setdefault(word, len(columns)))
        for row, bag in enumerate(bags)
        for word in bag
    ]
    held = np.zeros((len(bags), len(columns)), np.float32)
    if cells:
        held[tuple(zip(*cells, strict=True))] = 1
    return held @ held.T


def _shifted(values: Values, by: int) -> Values:
    """Each line's neighbour `by` places on, and 0 beyond the clip's edge."""
    padding = np.zeros(abs(by), np.float32)
    return np.concatenate([padding, values, padding])[abs(by) + by :][: len(values)]


@lru_cache(maxsize=4)
def _tables(script: Script) -> tuple[Cues, Cues, Values]:
    own = _own_cues(script)
    index, turn_starts = own["position"], own["signs of a new turn"] >= 2
    remarks = np.cumsum(np.logical_not(script.is_backchannel), dtype=np.float32)
    turns = np.cumsum(turn_starts, dtype=np.float32)
    offset = index - index[:, None]
    remarks_away = remarks - remarks[:, None]
    topical = overlap_of([[w for w in said if w not in FUNCTION_WORDS] for said in script.said])
    common = overlap_of(script.words)
    sizes = np.maximum(common.diagonal(), 1)
    pairs = {
        "distance from {}": np.abs(offset),
        "wait after {}": np.where(offset > 0, offset, _FAR),
        "lead on {}": np.where(offset < 0, -offset, _FAR),
        "comes after {}": offset > 0,
        "directly follows {}": remarks_away == 1,
        "directly precedes {}": remarks_away == -1,
        "within 3 remarks of {}": np.abs(remarks_away) <= 3,
        "within 8 remarks of {}": np.abs(remarks_away) <= 8,
        "reads as the same turn as {}": turns == turns[:, None],
        "reads as the turn after {}": turns == turns[:, None] + 1,
        "content words shared with {}": topical,
        "words shared with {}": common,
        "likeness to {}": common / (sizes + sizes[:, None] - common),
    }
    np.fill_diagonal(topical, 0)
    return stacked(own), stacked(pairs), topical


def _own_cues(script: Script) -> dict[str, Values]:
    def each(values: Sequence[float]) -> Values:
        return np.array(values, np.float32)

    texts = script.texts
    words = each([len(words) for words in script.words])
    backchannel = each(script.is_backchannel)
    asks = each([text.endswith("?") for text in texts])
    unfinished = each([not text.endswith((".", "?", "!")) for text in texts])
    replies = each([bool(words) and words[0] in _REPLIES for words in script.words])
    connects = each([bool(said) and said[0] in _CONNECTIVES for said in script.said])
    lower_case = each([text[:1].islower() for text in texts])
    earlier = np.cumsum(1 - backchannel) - 1
    later = earlier[-1] - earlier
    turn_signs = 1 + replies + _shifted(asks, -1) + _shifted(backchannel, -1) / 2
    turn_signs = (turn_signs - connects / 2 - lower_case) * (1 - backchannel)
    return {
        "position": np.arange(len(texts), dtype=np.float32),
        "length in words": words,
        "length in letters": each([len(text) for text in texts]),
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
        "share of fillers": 1 - each([len(said) for said in script.said]) / np.maximum(words, 1),
        "follows a backchannel": _shifted(backchannel, -1),
        "precedes a backchannel": _shifted(backchannel, 1),
        "follows a question": _shifted(asks, -1),
        "follows an unfinished line": _shifted(unfinished, -1),
        "length of the line before": _shifted(words, -1),
        "length of the line after": _shifted(words, 1),
        "signs of a new turn": turn_signs,
        "signs of a new turn after it": _shifted(turn_signs, 1),
    }
