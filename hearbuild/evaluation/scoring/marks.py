"""Rows marked right or wrong, and their accuracy in groups. Models and the listener share this."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from hearbuild.evaluation.intervals import Accuracy
from hearbuild.evaluation.scoring import gold
from hearbuild.release.pairs import ReleaseRow

Key = Callable[[ReleaseRow], str | None]


class MarkedRow(NamedTuple):
    """A row, or a unit of rows under its first."""

    row: ReleaseRow
    right: bool


def accuracy(marks: Iterable[MarkedRow]) -> Accuracy:
    return Accuracy.of((gold.recording(mark.row), mark.right) for mark in marks)


def grouped(marks: Iterable[MarkedRow], key: Key) -> dict[str, list[MarkedRow]]:
    groups = defaultdict(list)
    for mark in marks:
        if (name := key(mark.row)) is not None:
            groups[name].append(mark)
    return dict(sorted(groups.items()))


def accuracy_by(marks: Iterable[MarkedRow], key: Key) -> dict[str, Accuracy]:
    return {name: accuracy(group) for name, group in grouped(marks, key).items()}


def units_of(marks: Iterable[MarkedRow]) -> list[MarkedRow]:
    """One mark for each question, which is right if all its twins are too."""
    members = grouped(marks, gold.unit).values()
    return [MarkedRow(unit[0].row, all(mark.right for mark in unit)) for unit in members]


def pairs_among(marks: Sequence[MarkedRow]) -> list[MarkedRow]:
    paired = {gold.unit(row) for row, _ in marks if row.is_twin}
    return units_of(mark for mark in marks if gold.unit(mark.row) in paired)


def rows_by_recipe(marks: Sequence[MarkedRow]) -> dict[str, list[MarkedRow]]:
    """Each recipe's twins, with their originals."""
    originals = {gold.unit(mark.row): mark for mark in marks if not mark.row.is_twin}
    return {
        recipe: [*(originals[u] for u in grouped(twins, gold.unit) if u in originals), *twins]
        for recipe, twins in grouped(marks, gold.recipe).items()
    }
