"""What a reader hands over: a list of recordings, each parsed only if it is wanted."""

from collections.abc import Callable
from dataclasses import dataclass, field

from hearbuild.corpora.draft import Draft
from hearbuild.errors import InputError
from hearbuild.timeline import Track


class MissingError(InputError):
    """A recording's file is not there. Unlike a broken one, that is usual in a partial copy."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


@dataclass(frozen=True)
class Source:
    id: str
    split: str | None
    read: Callable[[], Draft]


@dataclass(frozen=True)
class Catalogue:
    sources: list[Source]
    has_splits: bool = True
    warnings: list[str] = field(default_factory=list)


def tracks_of(*found: Track | None) -> tuple[Track, ...]:
    """All of the tracks or none: a sum that lacks one would lack a speaker."""
    tracks = tuple(dict.fromkeys(track for track in found if track))
    return tracks if all(found) else ()
