"""The words of an item, and who says them in each of its twins."""

from collections.abc import Iterator, Sequence
from importlib.resources import files
from typing import Any, NamedTuple, TypeVar

import yaml

_Each = TypeVar("_Each")


class ScriptLine(NamedTuple):
    text: str
    speakers: tuple[int, int]  # its place in the cast, in each twin
    option: str | None = None  # the option that the line ties to its speaker


class Script(NamedTuple):
    key: str  # equal for two items that would be repeats
    lines: tuple[ScriptLine, ...]
    deciding_line: int  # whose speaker the question is about
    question: str
    options: tuple[str, ...]

    @property
    def words(self) -> frozenset[str]:
        """As in the records of its rows."""
        return frozenset([*(line.text for line in self.lines), *self.options])


class CastScripts(NamedTuple):
    """Scripts for one cast. They share lines, each of which is then spoken and gated once."""

    speakers: int
    scripts: tuple[Script, ...]


def shipped_texts(name: str) -> Any:
    return yaml.safe_load((files(__package__) / "texts" / name).read_text(encoding="utf-8"))


def chunks(values: Sequence[_Each], size: int) -> Iterator[Sequence[_Each]]:
    return (values[start : start + size] for start in range(0, len(values), size))
