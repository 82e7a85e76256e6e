"""Keeping what is large and seldom needed on disk, so that memory does not grow with the corpus."""

import os
import pickle
import tempfile
import threading
import weakref
from array import array
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeVar, overload

from hearbuild.errors import BuildError

Item = TypeVar("Item")


class Spill:
    """A temporary file with no name.

    Nobody else can open it, so it is safe to unpickle from, and it ends with the process.
    """

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._size = 0
        self._lock = threading.Lock()

    def put(self, data: bytes) -> "Spilled":
        with self._lock:
            offset = self._size
            self._size += len(data)
        done = 0
        try:
            while done < len(data):
                done += os.pwrite(self._file.fileno(), data[done:], offset + done)
        except OSError as error:
            raise BuildError(
                f"{tempfile.gettempdir()}: a temporary file cannot be written "
                f"({error.strerror}). Make room there, or set TMPDIR to another folder."
            ) from error
        return Spilled(self, offset, len(data))

    def read(self, offset: int, size: int) -> bytes:
        return os.pread(self._file.fileno(), size, offset)


@dataclass(slots=True, eq=False)
class Spilled:
    """Stands for some bytes; `bytes()` reads them back."""

    spill: Spill
    offset: int
    size: int

    def __bytes__(self) -> bytes:
        return self.spill.read(self.offset, self.size)


class LazySequence(Sequence[Item]):
    """Compares and pickles as a tuple of its items, which it makes only when they are asked for."""

    __slots__ = ()

    def item(self, index: int) -> Item:
        raise NotImplementedError

    def part(self, indexes: slice) -> Sequence[Item]:
        return tuple(map(self.item, range(len(self))[indexes]))

    @overload
    def __getitem__(self, index: int) -> Item: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Item]: ...
    def __getitem__(self, index: int | slice) -> Item | Sequence[Item]:
        return self.part(index) if isinstance(index, slice) else self.item(range(len(self))[index])

    def __iter__(self) -> Iterator[Item]:
        return map(self.item, range(len(self)))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, LazySequence | tuple):
            return NotImplemented
        return len(self) == len(other) and all(a == b for a, b in zip(self, other, strict=True))

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (tuple(self),)


class DiskTuple(LazySequence[Item]):
    """Items that are read back together. The last few such groups stay in memory."""

    __slots__ = ("_data", "_decode", "_length")

    def __init__(
        self, data: Spilled, decode: Callable[[bytes], tuple[Item, ...]], length: int
    ) -> None:
        self._data, self._decode, self._length = data, decode, length

    def whole(self) -> tuple[Item, ...]:
        return _decoded(self._data, self._decode)

    def item(self, index: int) -> Item:
        return self.whole()[index]

    def part(self, indexes: slice) -> Sequence[Item]:
        return self.whole()[indexes]

    def __iter__(self) -> Iterator[Item]:
        return iter(self.whole())

    def __len__(self) -> int:
        return self._length


@lru_cache(maxsize=6)
def _decoded(data: Spilled, decode: Callable[[bytes], tuple[Any, ...]]) -> tuple[Any, ...]:
    return decode(bytes(data))


class DiskList(LazySequence[Item]):
    """A list whose items are pickled, and read back one at a time."""

    def __init__(self, spill: Spill | None = None) -> None:
        self.spill = spill or Spill()
        self._places = array("q")  # each item's offset and size

    def append(self, item: Item) -> None:
        data = self.spill.put(pickle.dumps(item, pickle.HIGHEST_PROTOCOL))
        self._places.extend((data.offset, data.size))

    def item(self, index: int) -> Item:
        item: Item = pickle.loads(self.spill.read(*self._places[2 * index : 2 * index + 2]))
        return item

    def __len__(self) -> int:
        return len(self._places) // 2
