"""What a user's transcript file says, whatever its format."""

from dataclasses import dataclass
from typing import NamedTuple

from hearbuild.corpora.tokens import NO_TIME
from hearbuild.timeline import Span


class TimedWord(NamedTuple):
    text: str
    start: float = NO_TIME
    end: float = NO_TIME
    speaker: str | None = None  # where it is not its entry's


class Entry(NamedTuple):
    """A row, cue or segment."""

    speaker: str | None
    span: Span
    text: str | None  # None in a turn, which says only who speaks when
    words: tuple[TimedWord, ...] = ()

    @property
    def names(self) -> list[str | None]:
        return [self.speaker, *(word.speaker for word in self.words)]


@dataclass
class Labels:
    """The two halves of a transcript that has yet to be put together. A model fills in a None."""

    cause: str  # what is lacking, and in which file
    speech: list[Entry] | None = None
    turns: list[Entry] | None = None
