"""A recording's timed words as Arrow columns, in a tenth of the memory that objects take."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, overload

import pyarrow as pa

from hearbuild.timeline import Recording, Utterance, Word, many

_TYPES = (pa.string(), pa.float64(), pa.float64())


class Words(Sequence[Word]):
    """One utterance's part of the columns. It equals the tuple of its words."""

    __slots__ = ("_columns", "_count", "_first")

    def __init__(self, columns: tuple[pa.Array, ...], first: int, count: int) -> None:
        self._columns, self._first, self._count = columns, first, count

    def __iter__(self) -> Iterator[Word]:
        own = [column.slice(self._first, self._count).to_pylist() for column in self._columns]
        return many(Word, zip(*own, strict=True))

    def __len__(self) -> int:
        return self._count

    @overload
    def __getitem__(self, index: int) -> Word: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Word]: ...
    def __getitem__(self, index: int | slice) -> Word | Sequence[Word]:
        return tuple(self)[index]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Words | tuple) and tuple(self) == tuple(other)

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return Words, (self._columns, self._first, self._count)


def with_word_columns(recording: Recording) -> Recording:
    """An equal recording, whose utterances share one set of columns for their words."""
    if not (words := list(chain.from_iterable(each.words for each in recording.utterances))):
        return recording
    columns = tuple(map(pa.array, zip(*words, strict=True), _TYPES))
    utterances, first = [], 0
    for u in recording.utterances:
        own = Words(columns, first, len(u.words)) if u.words else ()
        utterances.append(Utterance(u.speaker, u.start, u.end, u.text, own, u.marks, u.spoken))
        first += len(own)
    return replace(recording, utterances=tuple(utterances))
