"""Bias: by how much each blind guess, such as "the longest option", beats chance on a row.

A task is free of a shortcut when that guess's biases sum to nothing over its rows. They depend
only on the right option's rank by the feature: how many options lie below it and how many above.
That fits a byte, so ranks are what is worked out and kept. A solver that tells voices apart guesses
only among the contenders, so its ranks and its chance are among those.
"""

from collections.abc import Sequence
from random import Random

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from hearbuild.questions.facts import ClipFacts, Revoicing
from hearbuild.questions.features import (
    TALK,
    VOICE_FEATURES,
    Indexes,
    Values,
    credit,
    is_given_away,
    range_features,
    range_splice_features,
    splice_features,
    utterance_features,
)
from hearbuild.questions.question import LETTERS, Proposal, Task, contenders

Ranks = NDArray[np.uint8]  # in base five: the options ruled out, those below, and those above

RANKED_OPTIONS = ("ranges", "utterances")
"""The kinds of option that shortcut features tell apart."""
CHANCE = 1 / len(LETTERS)
# Gives a rank's bias the variance of a guess's, so that one allowance serves both.
_RANK_SCALE = 7

# Tables with an entry for each possible rank.
_OUT, _BELOW, _ABOVE = np.indices((len(LETTERS),) * 3, np.float32).reshape(3, -1)
_LEFT = len(LETTERS) - _OUT
# The others cannot occur.
_BELOW = np.minimum(_BELOW, _LEFT - 1)
_ABOVE = np.minimum(_ABOVE, _LEFT - 1 - _BELOW)
_INNER = np.arange(1, len(LETTERS) - 1)[:, None]
_AT_PLACE = np.vstack(
    [
        credit(_BELOW, _ABOVE, 0, _LEFT) - 1 / _LEFT,
        (credit(_BELOW, _ABOVE, _INNER, _LEFT) - 1 / _LEFT) * (_OUT == 0),
        credit(_BELOW, _ABOVE, _LEFT - 1, _LEFT) - 1 / _LEFT,
    ],
    dtype=np.float32,
)
# Two ranks with one option left, and so with no bias.
_GIVEN_AWAY, _ABOUT_NOBODY = len(_OUT) - 1, len(_OUT) - 2
_RANK = (_BELOW - _ABOVE) / _RANK_SCALE

_QUESTIONS_A_BLOCK = 8  # fits the processor's cache
_ITERATIONS = 40
_RIDGE = 10.0  # keeps the weights small
# The weight of asking nothing. A question with no good set is dropped later, and must not push
# all the others to the opposite extreme.
_WEIGHT_OF_NONE = 0.15
# Coarse steps, so that the last bits of a machine's arithmetic leave the plan as it is.
_STEP = 1 / 16


def feature_ranks(
    task: Task,
    facts: ClipFacts,
    proposals: Sequence[Proposal],
    options: Indexes,
    rows: Sequence[tuple[int, Revoicing | None]],
) -> Ranks:
    """The right option's rank by each shortcut feature: an array by question, row and feature.

    Args:
        options: A line of five items for each question. The lines take the proposals in turn.
        rows: For the original and then each twin, its right option's column and its swap.
    """
    slots = [(right, swap.utterance if swap else None) for right, swap in rows]
    blind = _blind_ranks(task, facts, proposals, options, slots)
    if task.options == "counts":
        return blind
    by_voice = np.full((len(options), len(rows), len(VOICE_FEATURES)), _ABOUT_NOBODY, np.uint8)
    for row, (right, swap) in enumerate(rows):
        cast = facts.cast_of(swap.twin if swap else facts.timeline)
        if found := contenders(task, cast, proposals, options):
            contends, (_, values) = found
            own, counted = values[:, right, None], contends[:, :, None]
            below, above = (((side) & counted).sum(axis=1) for side in (values < own, values > own))
            ruled_out = len(LETTERS) - counted.sum(axis=1)
            ranks = (ruled_out * len(LETTERS) + below) * len(LETTERS) + above
            by_voice[contends[:, right], row] = ranks[contends[:, right]]
            by_voice[is_given_away(*found, right), row] = _GIVEN_AWAY
    if len(rows) > 1:
        # Most slots are the main speaker's, so balancing this would drop two pairs in three.
        by_voice[..., VOICE_FEATURES.index(TALK)] = _ABOUT_NOBODY
    return np.concatenate([blind, by_voice], axis=2)


def _blind_ranks(
    task: Task,
    facts: ClipFacts,
    proposals: Sequence[Proposal],
    options: Indexes,
    rows: Sequence[tuple[int, int | None]],
) -> Ranks:
    """As `feature_ranks`, for the features that need no voices. A row names its swap's slot."""
    if task.options not in RANKED_OPTIONS:
        return np.zeros((len(options), len(rows), 0), np.uint8)
    turns = np.arange(len(options))
    revoiced = [index for _, index in rows[1:] or rows]
    if task.options == "utterances":
        anchors = np.array([proposal.anchors for proposal in proposals], np.int64)
        anchors = anchors.take(turns, 0, mode="wrap")
        features = utterance_features(facts.transcript, options, anchors)
        splices = [splice_features(options, anchors, index) for index in revoiced]
    else:
        starts = options.astype(np.float32)
        lengths = np.array([proposal.range_seconds for proposal in proposals], np.float32)
        ends = starts + lengths.take(turns, mode="wrap")[:, None]
        features = range_features(facts.transcript, facts.clip.span.seconds, starts, ends)
        slots = [None if index is None else facts.timeline[index] for index in revoiced]
        splices = [range_splice_features(starts, ends, slot) for slot in slots]
    columns = len(features.names) + len(splices[0].names)
    found = np.empty((len(options), len(rows), columns), np.uint8)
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


def gives_nothing_away(ranks: Ranks) -> Values:
    """For each question: whether the voices alone give away none of its rows."""
    is_safe: Values = (ranks != _GIVEN_AWAY).all(axis=(1, 2))
    return is_safe


def biases(found: Ranks) -> Values:
    """Turn ranks into biases: the last axis is by feature in `found`, and by guess in the result.

    The guesses are the lowest and the highest option by each feature, each inner position, and a
    leaning towards either end of each feature.
    """
    # The first feature is the position, where every place is a guess of its own.
    inner = [place.take(found[..., :1]) for place in _AT_PLACE[1:-1]]
    lowest, highest = _AT_PLACE[0].take(found), _AT_PLACE[-1].take(found)
    return np.concatenate([lowest, highest, *inner, _RANK.take(found)], axis=-1)


class BiasWeights:
    """Chooses among a question's option sets so that, over a task, the biases cancel out.

    This is entropy balancing: a set is drawn in proportion to exp(-biases . weights), and the
    weights that make the expected biases vanish are the minimum of a convex function. They are
    fitted once, on a sample of clips. After that a question depends only on its own clip and swap.
    """

    def __init__(self, weights: Values) -> None:
        """`weights` are by row and guess, in the order of `biases`."""
        features = (weights.shape[1] - len(_AT_PLACE[1:-1])) // 3
        lowest, highest, inner, rank = np.split(
            weights.astype(float), [features, 2 * features, -features], axis=1
        )
        # By row, feature and rank: the weighted sum of its biases.
        self._costs = np.stack([lowest, highest, rank], axis=-1) @ [*_AT_PLACE[[0, -1]], _RANK]
        self._costs[:, 0] += inner @ _AT_PLACE[1:-1]
        rows, _, ranks = self._costs.shape
        self._offsets = np.arange(rows * features) * ranks

    def draw(self, sets: Ranks, rng: Random) -> int:
        """Draw one of a question's option sets, given their ranks, and return its index."""
        flat = sets.reshape(len(sets), -1)
        # Each cost is a short binary fraction, so their sum is exact in any order.
        costs = np.add.reduce(self._costs.take(flat + self._offsets), 1).round(4)
        return rng.choices(range(len(costs)), np.exp(costs.min() - costs).tolist())[0]


def fit_weights(questions: Sequence[Ranks]) -> BiasWeights:
    """Fit the weights under which these questions' biases cancel out.

    `questions` holds each question's ranks, by option set, row and feature.
    """
    from scipy.optimize import minimize

    loss = Loss(questions)
    # Threads would add up in another order, and the plan would depend on the number of cores.
    with threadpool_limits(1):
        start, options = np.zeros(loss.shape).ravel(), {"maxiter": _ITERATIONS}
        weights = minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x
    # SciPy leaves the loss in a cycle, which would keep its blocks until a collection.
    loss.blocks.clear()
    return BiasWeights((np.round(weights / _STEP) * _STEP).reshape(loss.shape))


class Loss:
    """The function that the weights minimise, and its gradient, summed block by block.

    In double precision, or the order in which a CPU adds would move a weight by a step.
    """

    def __init__(self, questions: Sequence[Ranks]) -> None:
        self.shape = biases(questions[0][0]).shape
        self.blocks = []
        for first in range(0, len(questions), _QUESTIONS_A_BLOCK):
            own = questions[first : first + _QUESTIONS_A_BLOCK]
            sizes = np.array([len(sets) for sets in own])
            self.blocks.append((sizes, biases(np.concatenate(own))))

    def __call__(self, weights: Values) -> tuple[float, Values]:
        value, gradient = _RIDGE / 2 * weights @ weights, _RIDGE * weights
        for sizes, data in self.blocks:
            block = data.reshape(-1, len(weights)).astype(float)
            odds = np.exp(np.minimum(-(block @ weights), 60)) / sizes.repeat(sizes)
            totals = np.add.reduceat(odds, sizes.cumsum() - sizes) + _WEIGHT_OF_NONE
            value += np.log(totals).sum()
            gradient -= (odds / totals.repeat(sizes)) @ block
        return float(value), gradient
