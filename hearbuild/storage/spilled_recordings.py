"""Recordings and clips whose words lie in a spill, so that holding all of them costs little.

They are stored as plain tuples, since pickling the objects themselves takes several times as long.
"""

import marshal
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

from hearbuild.storage.spill import DiskTuple, LazySequence, Spill
from hearbuild.timeline import Clip, Mark, Recording, Sound, Timeline, Turn, Utterance, Word, many


@dataclass(frozen=True, eq=False)
class StoredClip(Clip):
    """A clip whose turns, utterances and sounds are read from a spill. It equals its `Clip`."""

    turns: Sequence[Turn] = field(default=(), repr=False)

    @property
    def timeline(self) -> Timeline:
        return tuple(self.turns[:])

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Clip):
            return NotImplemented
        return self is other or (self.id == other.id and loaded(self) == loaded(other))

    __hash__ = Clip.__hash__


class PackedWords(LazySequence[Word]):
    """An utterance's words as one object. Most stages look at few of their times."""

    __slots__ = ("_length", "data")

    def __init__(self, data: bytes, length: int) -> None:
        self.data, self._length = data, length

    @classmethod
    def of(cls, words: list[tuple[str, float, float]]) -> "PackedWords":
        return cls(marshal.dumps(words), len(words))

    def item(self, index: int) -> Word:
        return tuple(self)[index]

    def __iter__(self) -> Iterator[Word]:
        return many(Word, marshal.loads(self.data))

    def __len__(self) -> int:
        return self._length


class _Events(NamedTuple):
    utterances: bytes
    utterance_count: int
    sounds: bytes
    sound_count: int

    @classmethod
    def of(cls, source: Recording | Clip) -> "_Events":
        rows = [
            (u.speaker, u.start, u.end, u.text, _pack(u.words), _names(u.marks), u.spoken)
            for u in source.utterances
        ]
        return cls(marshal.dumps(rows), len(rows), _as_bytes(source.sounds), len(source.sounds))

    def stored(self, spill: Spill) -> tuple[DiskTuple[Utterance], DiskTuple[Sound]]:
        return (
            DiskTuple(spill.put(self.utterances), _utterances, self.utterance_count),
            DiskTuple(spill.put(self.sounds), _sounds, self.sound_count),
        )


class Packed(NamedTuple):
    """A recording whose utterances and sounds are bytes, which are quick to hand to a process."""

    rest: Recording
    events: _Events

    @classmethod
    def of(cls, recording: Recording) -> "Packed":
        return cls(replace(recording, utterances=(), sounds=()), _Events.of(recording))

    def stored(self, spill: Spill) -> Recording:
        """The recording again, with its utterances and sounds moved to the spill."""
        utterances, sounds = self.events.stored(spill)
        return replace(self.rest, utterances=utterances, sounds=sounds)


def stored_clip(clip: Clip, spill: Spill) -> Clip:
    """An equal clip, with its timeline, utterances and sounds moved to the spill."""
    turns = DiskTuple(spill.put(_as_bytes(clip.timeline)), _turns, len(clip.timeline))
    events = _Events.of(clip).stored(spill)
    stored = StoredClip(clip.corpus, clip.recording_id, *clip.span, *events, turns)
    vars(stored).update(id=clip.id, labels=clip.labels)
    return stored


def loaded(clip: Clip) -> Clip:
    """The clip with its timeline in memory, for work that looks at it many times."""
    if not isinstance(clip, StoredClip):
        return clip
    whole = Clip(clip.corpus, clip.recording_id, *clip.span, clip.utterances, clip.sounds)
    vars(whole).update(id=clip.id, labels=clip.labels, timeline=clip.timeline)
    return whole


def _as_bytes(events: Sequence[Turn] | Sequence[Sound]) -> bytes:
    return marshal.dumps([*map(tuple, events)])


def _pack(words: Sequence[Word]) -> tuple[bytes, int]:
    packed = words if type(words) is PackedWords else PackedWords.of([w[:] for w in words])
    return packed.data, len(packed)


def _utterances(data: bytes) -> tuple[Utterance, ...]:
    return tuple(
        Utterance(speaker, start, end, text, PackedWords(*words), _marks(marks), spoken)
        for speaker, start, end, text, words, marks, spoken in marshal.loads(data)
    )


def _sounds(data: bytes) -> tuple[Sound, ...]:
    return tuple(many(Sound, marshal.loads(data)))


def _turns(data: bytes) -> Timeline:
    return tuple(many(Turn, marshal.loads(data)))


@cache
def _names(marks: frozenset[Mark]) -> tuple[str, ...]:
    return tuple(mark.value for mark in marks)


@cache
def _marks(names: tuple[str, ...]) -> frozenset[Mark]:
    return frozenset(map(Mark, names))
