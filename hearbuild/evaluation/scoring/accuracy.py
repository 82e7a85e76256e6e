"""Accuracy overall and by group, with intervals bootstrapped by recording."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hearbuild.errors import InputError
from hearbuild.evaluation.scoring.gold import Gold, read_gold
from hearbuild.evaluation.scoring.predictions import read_predictions

_RESAMPLES = 2000


@dataclass(frozen=True)
class Accuracy:
    """The share of some rows, or pairs, that are right."""

    right: int
    total: int
    accuracy: float
    interval: tuple[float, float] | None  # 95%; None with a single recording


@dataclass(frozen=True)
class Score:
    """Outside `per_row` and `reasoning_per_item`, a pair counts once: right if all of it is."""

    ver_a: Accuracy
    per_row: Accuracy
    reasoning_per_item: Accuracy | None
    reasoning_pair_strict: Accuracy | None
    by_axis: dict[str, Accuracy]
    by_task: dict[str, Accuracy]
    by_overlap: dict[str, Accuracy]
    by_condition: dict[str, Accuracy]  # of a transfer benchmark: noise, babble or gain
    column: str
    missing: tuple[str, ...]
    unreadable: tuple[str, ...]
    unknown: tuple[str, ...]


class _Marked(NamedTuple):
    gold: Gold
    right: bool


def score_release(release: Path, predictions_file: Path, column: str | None = None) -> Score:
    """`column` names the field that holds the prediction, where that cannot be guessed."""
    gold = read_gold(release)
    options = {row.question_id: row.options for row in gold if row.options}
    predictions = read_predictions(predictions_file, column, options)
    choices, ids = predictions.choices, [row.question_id for row in gold]
    if choices.keys().isdisjoint(ids):
        raise InputError(
            f"{predictions_file}: none of its ids is in {release}, whose first is {ids[0]}. "
            "Check that they belong together."
        )
    rows = [_Marked(row, choices.get(row.question_id) == row.answer_idx) for row in gold]
    members = _grouped(rows, lambda row: row.unit).values()
    units = [_Marked(unit[0].gold, all(row.right for row in unit)) for unit in members]
    items = [row for row in rows if row.gold.axis == "Reasoning" and not row.gold.is_twin]
    paired = {row.unit for row in gold if row.is_twin and row.axis == "Reasoning"}
    pairs = [unit for unit in units if unit.gold.unit in paired]
    return Score(
        ver_a=_accuracy(units),
        per_row=_accuracy(rows),
        reasoning_per_item=_accuracy(items) if items else None,
        reasoning_pair_strict=_accuracy(pairs) if pairs else None,
        by_axis=_by(units, lambda row: row.axis),
        by_task=_by(units, lambda row: row.task),
        by_overlap=_by(units, lambda row: row.overlap),
        by_condition=_by(units, lambda row: row.condition),
        column=predictions.column,
        missing=tuple(name for name in ids if name not in choices),
        unreadable=tuple(name for name in ids if choices.get(name, 0) is None),
        unknown=tuple(sorted(choices.keys() - set(ids))),
    )


def _grouped(
    rows: Iterable[_Marked], key: Callable[[Gold], str | None]
) -> dict[str, list[_Marked]]:
    groups = defaultdict(list)
    for row in rows:
        if (name := key(row.gold)) is not None:
            groups[name].append(row)
    return dict(sorted(groups.items()))


def _by(rows: Iterable[_Marked], key: Callable[[Gold], str | None]) -> dict[str, Accuracy]:
    return {name: _accuracy(group) for name, group in _grouped(rows, key).items()}


def _accuracy(rows: Sequence[_Marked]) -> Accuracy:
    recordings = _grouped(rows, lambda row: row.recording).values()
    right = np.array([sum(row.right for row in group) for group in recordings])
    total = np.array([len(group) for group in recordings])
    interval = None
    if len(total) > 1:
        draws = np.random.default_rng(0).integers(len(total), size=(_RESAMPLES, len(total)))
        shares = right[draws].sum(axis=1) / total[draws].sum(axis=1)
        low, high = np.percentile(shares, [2.5, 97.5])
        interval = (float(low), float(high))
    return Accuracy(int(right.sum()), len(rows), float(right.sum() / len(rows)), interval)
