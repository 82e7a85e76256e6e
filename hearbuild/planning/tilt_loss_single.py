"""The tilt's loss as the first editions summed it, so that their work folders keep their plans.

Its minimum moves a little with the order in which a CPU adds.
"""

from collections.abc import Iterator, Sequence
from itertools import chain, pairwise

import numpy as np

from hearbuild.planning.tells import Standings, tells
from hearbuild.planning.tilt_loss import RIDGE, WEIGHT_OF_NONE
from hearbuild.questions.features.ranking import Values
from hearbuild.storage.spill import Spill

# A multiple of what BLAS adds up at a time, so that sums by blocks equal those over the whole.
_CANDIDATES_A_BLOCK = 1024
_GUESSES_A_VECTOR = 4


class SinglePrecisionLoss:
    def __init__(self, questions: Sequence[Standings]) -> None:
        sizes = np.array([len(candidates) for candidates in questions])
        self._bounds = np.concatenate([[0], sizes.cumsum()])
        self._owners = np.arange(len(sizes)).repeat(sizes)
        self._shares = 1 / sizes.repeat(sizes)
        standings, spill = np.concatenate(questions), Spill()
        self.shape = tells(standings[0]).shape
        # BLAS sums the guesses after the last whole vector in one go, so those stay in memory.
        self._odd = np.prod(self.shape) % _GUESSES_A_VECTOR
        self._blocks, ends = [], []
        for first in range(0, len(standings), _CANDIDATES_A_BLOCK):
            block = tells(standings[first : first + _CANDIDATES_A_BLOCK])
            self._blocks.append((slice(first, first + len(block)), spill.put(block.tobytes())))
            ends.append(block.reshape(len(block), -1)[:, -self._odd - _GUESSES_A_VECTOR :].copy())
        self._ends = np.concatenate(ends)

    def __call__(self, tilt: Values) -> tuple[float, Values]:
        from scipy.linalg.blas import sgemv

        weights, totals = np.empty(len(self._owners)), np.empty(len(self._bounds) - 1)
        chances, expected = np.empty(len(weights), np.float32), np.zeros(len(tilt), np.float32)

        def weighed() -> Iterator[tuple[slice, Values]]:
            for own, data in self._blocks:
                block = np.frombuffer(bytes(data), np.float32).reshape(-1, len(tilt)).T
                costs = sgemv(1, block, tilt.astype(np.float32), trans=1)
                weights[own] = self._shares[own] * np.exp(np.minimum(-costs, 60), dtype=float)
                yield own, block

        # One block behind, since a question's candidates may reach into the next.
        for (own, block), _ in pairwise(chain(weighed(), [(slice(0), tilt)])):
            owners = self._owners[own]
            bounds = self._bounds[owners[0] : owners[-1] + 2]
            sums = np.add.reduceat(weights[: bounds[-1]], bounds[:-1])
            totals[owners[0] : owners[-1] + 1] = sums + WEIGHT_OF_NONE
            chances[own] = weights[own] / totals.take(owners)
            expected = sgemv(1, block, chances[own], 1, expected, overwrite_y=True)
        if self._odd:
            expected[-self._odd :] = (chances @ self._ends)[-self._odd :]
        return np.log(totals).sum() + RIDGE / 2 * tilt @ tilt, RIDGE * tilt - expected

    def close(self) -> None:
        """SciPy leaves this object in a cycle, which would keep its file until a collection."""
        self._blocks.clear()
