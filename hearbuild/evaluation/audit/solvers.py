"""The blind solvers. Each gives how many rows it gets right, with ties shared out evenly."""

from collections import Counter
from string import ascii_uppercase

import numpy as np
from threadpoolctl import ThreadpoolController

from hearbuild.evaluation.audit.blind import FeatureTable
from hearbuild.questions.features.ranking import Values, below_and_above, credit

MIN_ROWS_TO_LEARN = 100
_FOLDS = 4

_PLACES = {
    "position": ("earliest", "second earliest", "middle in time", "second latest", "latest"),
    "number": ("least", "second least", "middle number", "second greatest", "greatest"),
}


def hand_written(table: FeatureTable) -> dict[str, float]:
    count = table.features.values.shape[1]
    right = {
        f"always {ascii_uppercase[n]}": float((table.answers == n).sum()) for n in range(count)
    }
    right["commonest answer"] = _commonest_elsewhere(table)
    values = table.features.values
    below, above = below_and_above(values, values[np.arange(len(values)), table.answers])
    by_place = [credit(below, above, n, count).sum(axis=0, dtype=float) for n in range(count)]
    for column, feature in enumerate(table.features.names):
        if feature in _PLACES:
            right |= {name: by_place[place][column] for place, name in enumerate(_PLACES[feature])}
        else:
            right[f"lowest: {feature}"] = by_place[0][column]
            right[f"highest: {feature}"] = by_place[-1][column]
    return right


def _commonest_elsewhere(table: FeatureTable) -> float:
    """The option most often right. A row's own answer is left out of the tally."""
    golds = [options[answer] for options, answer in zip(table.options, table.answers, strict=True)]
    tally = Counter(golds)
    if table.features.names == ("number",):
        scores = [[tally[option] for option in options] for options in table.options]
    else:
        # Twins and neighbouring questions share options, so a whole recording is left out.
        own = Counter(zip(table.recordings, golds, strict=True))
        scores = [
            [tally[option] - own[recording, option] for option in options]
            for recording, options in zip(table.recordings, table.options, strict=True)
        ]
    return _right_by_score(np.array(scores, np.float32), table)


def _right_by_score(scores: Values, table: FeatureTable) -> float:
    below, above = below_and_above(scores, scores[np.arange(len(scores)), table.answers])
    count = scores.shape[1]
    return float(credit(below, above, count - 1, count).sum(dtype=float))


def learned(table: FeatureTable, seed: int) -> float | None:
    """Boosted trees on every feature, cross-validated by recording; None with too few rows."""
    recordings = table.recordings.max() + 1
    if len(table.answers) < MIN_ROWS_TO_LEARN or recordings < 2:
        return None
    from sklearn.ensemble import HistGradientBoostingClassifier

    features, pools = _features(table), ThreadpoolController().select(user_api="openmp")
    is_right = table.answers[:, None] == np.arange(features.shape[1])
    folds = np.random.default_rng(seed).permutation(recordings)[table.recordings] % _FOLDS
    scores = np.zeros(is_right.shape, np.float32)
    for fold in np.unique(folds):
        held_out = folds == fold
        model = HistGradientBoostingClassifier(
            max_iter=60, max_leaf_nodes=16, max_bins=32, early_stopping=False, random_state=seed
        )
        with pools.limit(limits=1):  # where a core is busy, threads that wait for it are far slower
            model.fit(np.concatenate(features[~held_out]), is_right[~held_out].ravel())
            guesses = model.decision_function(np.concatenate(features[held_out]))
        scores[held_out] = guesses.reshape(-1, features.shape[1])
    return _right_by_score(scores, table)


def _features(table: FeatureTable) -> Values:
    """By row and option: each feature, its rank among the options, and the row's context."""
    values = table.features.values
    ranks = np.stack(
        [
            np.subtract(*below_and_above(values, values[:, option]))
            for option in range(values.shape[1])
        ],
        1,
    )
    context = np.repeat(table.context[:, None], values.shape[1], axis=1)
    return np.concatenate([values, ranks, context], axis=-1)
