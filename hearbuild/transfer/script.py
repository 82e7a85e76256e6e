"""The words of an item, and who says them in each of its twins."""

from collections.abc import Iterator, Sequence
from importlib.resources import files
from typing import Any, NamedTuple, TypeVar

import yaml

from hearbuild.release.shards import TrackEvent

_Each = TypeVar("_Each")


class ScriptLine(NamedTuple):
    """One turn of a script."""

    text: str
    speakers: tuple[int, int]  # its place in the cast, in each twin
    option: str | None = None  # the option that the line ties to its speaker
    event: TrackEvent | None = None
    spares: tuple[str, ...] = ()  # other words that mean the same, in case these fail the gates


class Script(NamedTuple):
    """An item before it is cast. Its twins differ only in who speaks some of its lines."""

    key: str  # equal for two items that would be repeats
    lines: tuple[ScriptLine, ...]
    deciding_line: int  # whose speaker the question is about
    question: str
    options: tuple[str, ...]

    @property
    def words(self) -> frozenset[str]:
        """Its texts and options, as in `ItemRecord.words`, to find it among released rows."""
        return frozenset([*(line.text for line in self.lines), *self.options])

    @property
    def identity(self) -> tuple[object, ...]:
        """What its rows' ids hash."""
        lines = [(line.text, line.speakers, line.option) for line in self.lines]
        return self.key, lines, self.deciding_line, self.question, self.options

    def with_spares(self, index: int) -> Iterator["Script"]:
        """Yields the script with each spare wording of that line that it does not hold already."""
        line, used = self.lines[index], self.words
        for text in (text for text in line.spares if text not in used):
            spares = line.spares[line.spares.index(text) + 1 :]
            other = line._replace(text=text, option=line.option and text, spares=spares)
            lines = (*self.lines[:index], other, *self.lines[index + 1 :])
            options = tuple(text if each == line.option else each for each in self.options)
            yield self._replace(lines=lines, options=options)


class CastScripts(NamedTuple):
    """Scripts for one cast. They share lines, each of which is then spoken and gated once."""

    speakers: int  # how many
    scripts: tuple[Script, ...]


def shipped_texts(name: str) -> Any:
    """The content of a YAML file in `texts/`."""
    return yaml.safe_load((files(__package__) / "texts" / name).read_text(encoding="utf-8"))


def chunks(values: Sequence[_Each], size: int) -> Iterator[Sequence[_Each]]:
    """The values in runs of `size`, of which the last may be shorter."""
    return (values[start : start + size] for start in range(0, len(values), size))
