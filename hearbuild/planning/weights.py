"""Choosing among a question's option sets so that, over a task, the biases cancel out.

This is entropy balancing: a set is drawn in proportion to exp(-biases . weights), and the weights
that make the expected biases vanish are the minimum of a convex function. They are fitted once,
on a sample of clips. After that a question depends only on its own clip and swap.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from random import Random

import numpy as np
from threadpoolctl import threadpool_limits

from hearbuild.parallel import forked_map
from hearbuild.planning.bias import Ranks, biases, weighted_biases
from hearbuild.planning.distractors import OptionSampler
from hearbuild.planning.rows import Swap
from hearbuild.questions.facts import ClipFacts
from hearbuild.questions.features.ranking import Values
from hearbuild.questions.question import Task, running
from hearbuild.storage.spill import DiskList, Spill
from hearbuild.timeline import Clip

CLIPS_A_BATCH = 16
_QUESTIONS_FITTED = 1500
_QUESTIONS_A_BLOCK = 8  # fits the processor's cache
_ITERATIONS = 40
_RIDGE = 10.0
# The weight of asking nothing. A question with no good set is dropped later, and must not push
# all the others to the opposite extreme.
_WEIGHT_OF_NONE = 0.15
# Coarse steps, so that the last bits of a machine's arithmetic leave the plan as it is.
_STEP = 1 / 16

Kind = tuple[Task, bool]
"""A task, and whether its question has a twin."""
ClipsWithSwaps = Sequence[tuple[Clip, tuple[Swap, ...]]]


class BiasWeights:
    """The fitted weights of one kind of question, by row and guess."""

    def __init__(self, weights: Values) -> None:
        self._costs = weighted_biases(weights)
        rows, features, ranks = self._costs.shape
        self._offsets = np.arange(rows * features) * ranks

    def draw(self, sets: Ranks, rng: Random) -> int:
        """The index of one option set."""
        flat = sets.reshape(len(sets), -1)
        # Each cost is a short binary fraction, so their sum is exact in any order.
        costs = np.add.reduce(self._costs.take(flat + self._offsets), 1).round(4)
        return rng.choices(range(len(costs)), np.exp(costs.min() - costs).tolist())[0]


def fit_kinds(
    kinds: Sequence[Kind],
    sample: ClipsWithSwaps,
    facts_of: Callable[[Clip], ClipFacts],
    sampler: OptionSampler,
    forks: int,
) -> dict[Kind, BiasWeights]:
    """Each kind is fitted on its first questions, in the sample's order."""
    # A fork and this process name a kind by its index, since a task does not travel.
    found: dict[int, DiskList[Ranks]] = defaultdict(DiskList)

    def has_room(kind: int) -> bool:
        return len(found[kind]) < _QUESTIONS_FITTED

    def survey(
        job: tuple[int, list[int]],
    ) -> list[tuple[int, str | None, bytes | None, list[Ranks]]]:
        (clip, swaps), wanted = sample[job[0]], job[1]
        asked = [(n, swap) for n in wanted for swap in (swaps if kinds[n][1] else (None,))]
        if not asked:
            return []
        facts, results = facts_of(clip), []
        for kind, swap in asked:
            with running(task := kinds[kind][0]):
                results.append(
                    (kind, swap.id if swap else None, *sampler.survey(task, facts, swap))
                )
        return results

    jobs = ((index, list(filter(has_room, range(len(kinds))))) for index in range(len(sample)))
    for (clip, _), own in zip(sample, forked_map(survey, jobs, forks, CLIPS_A_BATCH), strict=True):
        for kind, swap_id, first, questions in own:
            sampler.keep(clip.id, kinds[kind][0].name, swap_id, first)
            # A fork's job may be older than the question that filled its kind.
            for ranks in questions if has_room(kind) else ():
                found[kind].append(ranks)

    def fit(kind: int) -> BiasWeights:
        with running(kinds[kind][0]):
            return fit_weights(list(found[kind]))

    fitted = [kind for kind in range(len(kinds)) if found[kind]]
    return dict(zip([kinds[kind] for kind in fitted], forked_map(fit, fitted, forks), strict=True))


def fit_weights(questions: Sequence[Ranks]) -> BiasWeights:
    """`questions` holds each question's ranks, by option set, row and feature."""
    from scipy.optimize import minimize

    loss = Loss(questions)
    # Threads would add up in another order, and the plan would depend on the number of cores.
    with threadpool_limits(1):
        start, options = np.zeros(loss.shape).ravel(), {"maxiter": _ITERATIONS}
        weights = minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x
    # SciPy leaves the loss in a cycle, which would keep its file until a collection.
    loss.blocks.clear()
    return BiasWeights((np.round(weights / _STEP) * _STEP).reshape(loss.shape))


class Loss:
    """The function that the weights minimise, and its gradient, summed block by block.

    In double precision, or the order in which a CPU adds would move a weight by a step.
    """

    def __init__(self, questions: Sequence[Ranks]) -> None:
        self.shape, spill = biases(questions[0][0]).shape, Spill()
        self.blocks = []
        for first in range(0, len(questions), _QUESTIONS_A_BLOCK):
            own = questions[first : first + _QUESTIONS_A_BLOCK]
            sizes = np.array([len(sets) for sets in own])
            self.blocks.append((sizes, spill.put(biases(np.concatenate(own)).tobytes())))

    def __call__(self, weights: Values) -> tuple[float, Values]:
        value, gradient = _RIDGE / 2 * weights @ weights, _RIDGE * weights
        for sizes, data in self.blocks:
            block = np.frombuffer(bytes(data), np.float32).reshape(-1, len(weights)).astype(float)
            odds = np.exp(np.minimum(-(block @ weights), 60)) / sizes.repeat(sizes)
            totals = np.add.reduceat(odds, sizes.cumsum() - sizes) + _WEIGHT_OF_NONE
            value += np.log(totals).sum()
            gradient -= (odds / totals.repeat(sizes)) @ block
        return float(value), gradient
