"""The function that a tilt minimises, and its gradient."""

from collections.abc import Sequence

import numpy as np

from hearbuild.planning.tells import Standings, tells
from hearbuild.questions.features.ranking import Values
from hearbuild.storage.spill import Spill

# The weight of asking nothing. A question with no good candidate is dropped later, and must not
# push all the others to the opposite extreme.
WEIGHT_OF_NONE = 0.15
RIDGE = 10.0
_QUESTIONS_A_BLOCK = 8  # fits the processor's cache


class Loss:
    """In double precision, or the order in which a CPU adds would move a tilt by a step.

    The tells pass through memory block by block.
    """

    def __init__(self, questions: Sequence[Standings]) -> None:
        self.shape, spill = tells(questions[0][0]).shape, Spill()
        self._blocks = []
        for first in range(0, len(questions), _QUESTIONS_A_BLOCK):
            own = questions[first : first + _QUESTIONS_A_BLOCK]
            sizes = np.array([len(candidates) for candidates in own])
            self._blocks.append((sizes, spill.put(tells(np.concatenate(own)).tobytes())))

    def __call__(self, tilt: Values) -> tuple[float, Values]:
        value, gradient = RIDGE / 2 * tilt @ tilt, RIDGE * tilt
        for sizes, data in self._blocks:
            block = np.frombuffer(bytes(data), np.float32).reshape(-1, len(tilt)).astype(float)
            weights = np.exp(np.minimum(-(block @ tilt), 60)) / sizes.repeat(sizes)
            totals = np.add.reduceat(weights, sizes.cumsum() - sizes) + WEIGHT_OF_NONE
            value += np.log(totals).sum()
            gradient -= (weights / totals.repeat(sizes)) @ block
        return float(value), gradient

    def close(self) -> None:
        """SciPy leaves this object in a cycle, which would keep its file until a collection."""
        self._blocks.clear()
