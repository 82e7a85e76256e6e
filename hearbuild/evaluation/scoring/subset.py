"""The part of a release that an evaluation asks. Its replies name it, so that `score` agrees."""

from collections.abc import Sequence

from pydantic import BaseModel, Field, field_validator

from hearbuild.errors import InputError
from hearbuild.evaluation.scoring import gold
from hearbuild.release.pairs import ReleaseRow
from hearbuild.storage.hashing import digest


class Subset(BaseModel, frozen=True):
    """By default, every row."""

    tasks: tuple[str, ...] = ()  # also sub-dimensions and axes
    sample: int | None = Field(None, ge=1)  # questions, each with its twins
    seed: int = 0

    @field_validator("tasks")
    @classmethod
    def _in_one_spelling(cls, tasks: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(sorted({name.strip().lower() for each in tasks for name in each.split(",")}))

    def of(self, rows: Sequence[ReleaseRow]) -> list[ReleaseRow]:
        """In their order. A larger sample with the same seed holds the smaller one."""
        if self.tasks:
            known = {name.lower() for row in rows for name in _names(row)}
            if unknown := [name for name in self.tasks if name not in known]:
                tasks = ", ".join(sorted({row.task for row in rows}))
                raise InputError(f"--task {unknown[0]!r}: the release has only {tasks}.")
            rows = [row for row in rows if any(n.lower() in self.tasks for n in _names(row))]
        if self.sample:
            units = sorted(set(map(gold.unit, rows)), key=lambda unit: digest(self.seed, unit))
            drawn = set(units[: self.sample])
            rows = [row for row in rows if gold.unit(row) in drawn]
        return list(rows)


def _names(row: ReleaseRow) -> list[str]:
    return list(filter(None, (row.task, gold.sub_dimension(row), gold.axis(row))))
