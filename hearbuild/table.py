"""Helpers for Arrow tables of rows: columns, records, and masks that remove rows.

Rows are one table because that takes a tenth of the memory of a record for each. `text_table` lays
out any figures for people.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import groupby, islice
from typing import Any, NamedTuple, TypeVar

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, ValidationError

from hearbuild.errors import UnreadableError

Record = TypeVar("Record", bound=BaseModel)
_Key = TypeVar("_Key", bound=Hashable)

_ROWS_A_BATCH = 200


class Mask(NamedTuple):
    """What a rule removes from a table: a truth value for each row, and why those go."""

    hits: Sequence[object]
    reason: str

    @classmethod
    def of_all(cls, rows: pa.Table, reason: str) -> "Mask":
        """A mask that removes every row."""
        return cls([True] * len(rows), reason)


def reasons_of(rows: pa.Table, masks: Iterable[Mask]) -> list[str | None]:
    """For each row, the reason of the first mask that hits it."""
    reasons: list[str | None] = [None] * len(rows)
    for hits, reason in masks:
        reasons = [own or (reason if hit else None) for own, hit in zip(reasons, hits, strict=True)]
    return reasons


def where(rows: pa.Table, wanted: Iterable[object]) -> pa.Table:
    """The rows whose value in `wanted` is true. If that is all of them, nothing is copied."""
    kept = list(map(bool, wanted))
    return rows if all(kept) else rows.filter(pa.array(kept))


def column(rows: pa.Table, name: str) -> list[Any]:
    """One column's values. A dotted name, such as `swap.recipe`, is a field of a struct."""
    outer, *inner = name.split(".")
    return list((pc.struct_field(rows[outer], inner) if inner else rows[outer]).to_pylist())


def columns(rows: pa.Table, *names: str) -> list[tuple[Any, ...]]:
    """For each row, its values in those columns."""
    return list(zip(*(column(rows, name) for name in names), strict=True))


def with_column(rows: pa.Table, name: str, values: Sequence[object]) -> pa.Table:
    """The table with other values in one of its columns, which keeps its type."""
    field = rows.schema.field(name)
    return rows.set_column(rows.schema.get_field_index(name), field, pa.array(values, field.type))


def places_by(keys: Iterable[_Key]) -> dict[_Key, list[int]]:
    """Given a key for each row, the places of the rows with each key."""
    places = defaultdict(list)
    for place, key in enumerate(keys):
        places[key].append(place)
    return dict(places)


def rows_at(rows: pa.Table, places: Iterable[int]) -> pa.Table:
    """The rows at these places. `Table.take` would copy the whole table to give a few."""
    runs = [list(run) for _, run in groupby(enumerate(places), lambda at: at[1] - at[0])]
    return pa.concat_tables([rows.slice(run[0][1], len(run)) for run in runs] or [rows[:0]])


def table_of(records: Iterable[BaseModel], schema: pa.Schema) -> pa.Table:
    """Makes a table of records, a batch at a time. A column that the records lack is null."""
    values = (record.model_dump() for record in records)
    batches = iter(lambda: list(islice(values, _ROWS_A_BATCH)), [])
    return pa.Table.from_batches([pa.RecordBatch.from_pylist(b, schema) for b in batches], schema)


def records_in(rows: pa.Table, model: type[Record]) -> Iterator[Record]:
    """A view of each row in turn. One takes ten times its row's memory, so do not keep them all."""
    for batch in rows.to_batches(_ROWS_A_BATCH):
        for values in batch.to_pylist():
            try:
                yield model.model_validate(values)
            except ValidationError as error:
                fault = f"{values.get('question_id')}: {first_fault(error)}"
                raise UnreadableError(f"The table does not hold row records ({fault}).") from error


def record_at(rows: pa.Table, place: int, model: type[Record]) -> Record:
    """The row at this place, as a record."""
    return next(records_in(rows.slice(place, 1), model))


def first_fault(error: ValidationError) -> str:
    """The field and message of a validation's first error, for a one-line message."""
    detail = error.errors()[0]
    return " ".join([*map(str, detail["loc"]), detail["msg"]])


def text_table(lines: Sequence[Sequence[object]], *, align_right: bool = True) -> str:
    """Lays cells out in columns for people to read, with commas in whole numbers.

    The first column is set left. The others are set right, as suits figures, if `align_right`.
    """
    cells = [[f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row] for row in lines]
    widths = [max(map(len, cells_below)) for cells_below in zip(*cells, strict=True)]
    align = str.rjust if align_right else str.ljust
    laid_out = ([label.ljust(widths[0]), *map(align, rest, widths[1:])] for label, *rest in cells)
    return "\n".join("  ".join(row).rstrip() for row in laid_out)
