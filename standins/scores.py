"""Simulated scores, whose true accuracy is known."""

import numpy as np

from hearbuild.evaluation.scoring import clustered_interval


def coverage(recordings, accuracy, correlation, rows, uneven, draws):
    """Each recording has its own accuracy, so that its rows have this correlation."""
    random, spread, held = np.random.default_rng(0), 1 / correlation - 1, 0
    for _ in range(draws):
        totals = random.geometric(1 / rows, recordings) if uneven else np.full(recordings, rows)
        own = random.beta(accuracy * spread, (1 - accuracy) * spread, recordings)
        low, high = clustered_interval(random.binomial(totals, own), totals)
        held += low <= accuracy <= high
    return held / draws
