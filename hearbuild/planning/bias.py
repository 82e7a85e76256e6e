"""Bias: by how much each blind guess, such as "the longest option", beats chance on a row.

A task is free of a shortcut when that guess's biases sum to nothing over its rows. They depend
only on the right option's rank by the feature: how many options lie below it and how many above.
That fits a byte, so ranks are what is worked out and kept.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hearbuild.questions.facts import ClipFacts
from hearbuild.questions.features.ranges import range_features, range_splice_features
from hearbuild.questions.features.ranking import Indexes, Values, credit
from hearbuild.questions.features.utterances import splice_features, utterance_features
from hearbuild.questions.question import LETTERS, Proposal, Task
from hearbuild.timeline import Span

Ranks = NDArray[np.uint8]  # five times the options below, plus those above

RANKED_OPTIONS = ("ranges", "utterances")
"""The kinds of option that shortcut features tell apart."""
CHANCE = 1 / len(LETTERS)
# Gives a rank's bias the variance of a guess's, so that one allowance serves both.
_RANK_SCALE = 7

_BELOW, _ABOVE = np.divmod(np.arange(len(LETTERS) ** 2, dtype=np.float32), len(LETTERS))
_ABOVE = np.minimum(_ABOVE, len(LETTERS) - 1 - _BELOW)  # the others cannot occur
_AT_PLACE = np.array(
    [credit(_BELOW, _ABOVE, place) - np.float32(CHANCE) for place in range(len(LETTERS))]
)
_RANK = (_BELOW - _ABOVE) / _RANK_SCALE


def feature_ranks(
    task: Task,
    facts: ClipFacts,
    proposals: Sequence[Proposal],
    options: Indexes,
    rows: Sequence[tuple[int, int | None]],
) -> Ranks:
    """By question, row and feature.

    Each line of `options` holds a question's items, and the lines take the proposals in turn. A
    row is its right option's column and its re-voiced utterance: the original, then the twins.
    """
    if task.options not in RANKED_OPTIONS:
        return np.zeros((len(options), len(rows), 0), np.uint8)
    turns = np.arange(len(options))
    revoiced = [index for _, index in rows[1:] or rows]
    if task.options == "utterances":
        anchors = np.array([proposal.anchors for proposal in proposals], np.int64).take(
            turns, 0, mode="wrap"
        )
        features = utterance_features(facts.transcript, options, anchors)
        splices = [splice_features(options, anchors, index) for index in revoiced]
    else:
        starts = options.astype(np.float32)
        lengths = np.array([proposal.range_seconds for proposal in proposals], np.float32)
        ends = starts + lengths.take(turns, mode="wrap")[:, None]
        features = range_features(facts.transcript, facts.clip.span.seconds, starts, ends)
        splices = [range_splice_features(starts, ends, _span(facts, index)) for index in revoiced]
    found = np.empty(
        (len(options), len(rows), len(features.names) + len(splices[0].names)), np.uint8
    )
    for row, (right, index) in enumerate(rows):
        if row == 0 or row > 1:
            parts = (features.values, splices[max(row - 1, 0)].values)
            by_option = np.empty((len(LETTERS), *found[:, row].shape), np.float32)
            np.concatenate(parts, axis=2, out=by_option.transpose(1, 0, 2))
        own = by_option[right]
        below, above = (by_option < own).view(np.uint8), (by_option > own).view(np.uint8)
        found[:, row] = np.add.reduce(below * np.uint8(len(LETTERS)) + above, 0, np.uint8)
        if index is None:
            found[:, row, len(features.names) :] = 0  # an original has no splice
    return found


def biases(found: Ranks) -> Values:
    """By guess, where `found` is by feature."""
    # The first feature is the position, where every place is a guess of its own.
    inner = [place.take(found[..., :1]) for place in _AT_PLACE[1:-1]]
    lowest, highest = _AT_PLACE[0].take(found), _AT_PLACE[-1].take(found)
    return np.concatenate([lowest, highest, *inner, _RANK.take(found)], axis=-1)


def weighted_biases(weights: Values) -> Values:
    """By row, feature and rank: the sum of its biases, given weights by row and guess."""
    features = (weights.shape[1] - len(_AT_PLACE[1:-1])) // 3
    lowest, highest, inner, rank = np.split(
        weights.astype(float), [features, 2 * features, -features], axis=1
    )
    sums: Values = np.stack([lowest, highest, rank], axis=-1) @ [*_AT_PLACE[[0, -1]], _RANK]
    sums[:, 0] += inner @ _AT_PLACE[1:-1]
    return sums


def letter_biases(answers: Sequence[int]) -> Values:
    return np.eye(len(LETTERS), dtype=np.float32)[list(answers)] - np.float32(CHANCE)


def _span(facts: ClipFacts, index: int | None) -> Span | None:
    return None if index is None else Span(*facts.timeline[index][1:3])
