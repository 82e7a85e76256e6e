"""Choosing among a question's candidates so that, over a task, the tells cancel out.

This is entropy balancing: a candidate is drawn with weight exp(-tells . tilt), and the tilt that
makes the expected tells vanish is the minimum of a convex function. It is fitted once, on a
sample of clips. After that a question depends only on its own clip and swap.
"""

from collections.abc import Sequence
from random import Random

import numpy as np
from threadpoolctl import threadpool_limits

from hearbuild.planning.tells import Standings, weighted_tells
from hearbuild.planning.tilt_loss import Loss
from hearbuild.planning.tilt_loss_single import SinglePrecisionLoss
from hearbuild.questions.features.ranking import Values

_ITERATIONS = 40
# Coarse steps, so that the last bits of a machine's arithmetic leave the plan as it is.
_STEP = 1 / 16


class Tilt:
    def __init__(self, weights: Values) -> None:
        """`weights` is by row and guess."""
        self._costs = weighted_tells(weights)
        rows, cues, standings = self._costs.shape
        self._offsets = np.arange(rows * cues) * standings

    def draw(self, candidates: Standings, rng: Random) -> int:
        """The index of one candidate."""
        flat = candidates.reshape(len(candidates), -1)
        # Each cost is a short binary fraction, so their sum is exact in any order.
        costs = np.add.reduce(self._costs.take(flat + self._offsets), 1).round(4)
        return rng.choices(range(len(costs)), np.exp(costs.min() - costs).tolist())[0]


def fit_tilt(questions: Sequence[Standings], single_precision: bool = False) -> Tilt:
    """`questions` holds each question's standings, by candidate, row and cue."""
    from scipy.optimize import minimize

    loss = SinglePrecisionLoss(questions) if single_precision else Loss(questions)
    # Threads would add up in another order, and the plan would depend on the number of cores.
    with threadpool_limits(1):
        start, options = np.zeros(loss.shape).ravel(), {"maxiter": _ITERATIONS}
        tilt = minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x
    loss.close()
    return Tilt((np.round(tilt / _STEP) * _STEP).reshape(loss.shape))
