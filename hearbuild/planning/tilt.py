"""Choosing among a question's candidates so that, over a task, the tells cancel out.

This is entropy balancing: a candidate is drawn with weight exp(-tells . tilt), and the tilt that
makes the expected tells vanish is the minimum of a convex function. It is fitted once, on a
sample of clips. After that a question depends only on its own clip and swap.
"""

from collections.abc import Sequence
from random import Random

import numpy as np

from hearbuild.questions.cues.ranking import Values

# The weight of asking nothing. A question with no good candidate is dropped later, and must not
# push all the others to the opposite extreme.
_WEIGHT_OF_NONE = 0.15
_RIDGE = 10.0
_ITERATIONS = 40
# Coarse steps, so that the last bits of a machine's arithmetic leave the plan as it is.
_STEP = 1 / 16


def fit_tilt(questions: Sequence[Values]) -> Values:
    """`questions` holds each question's tells, by candidate, row and guess."""
    from scipy.optimize import minimize

    sizes = np.array([len(tells) for tells in questions])
    starts = np.cumsum(sizes) - sizes
    flat = np.concatenate(questions).reshape(sizes.sum(), -1)
    shares = 1 / np.repeat(sizes, sizes)

    def loss(tilt: Values) -> tuple[float, Values]:
        weights = shares * np.exp(np.minimum(-(flat @ tilt.astype(np.float32)), 60), dtype=float)
        totals = np.add.reduceat(weights, starts) + _WEIGHT_OF_NONE
        chances = (weights / np.repeat(totals, sizes)).astype(np.float32)
        return np.log(totals).sum() + _RIDGE / 2 * tilt @ tilt, _RIDGE * tilt - chances @ flat

    tilt = np.zeros(flat.shape[1])
    tilt = minimize(loss, tilt, jac=True, method="L-BFGS-B", options={"maxiter": _ITERATIONS}).x
    return np.asarray(np.round(tilt / _STEP) * _STEP, np.float32)


def draw(tells: Values, tilt: Values | None, rng: Random) -> int:
    """The index of one candidate."""
    if tilt is None:
        return rng.randrange(len(tells))
    costs = np.round(tells.reshape(len(tells), -1).astype(float) @ tilt, 4)
    return rng.choices(range(len(tells)), np.exp(costs.min() - costs).tolist())[0]
