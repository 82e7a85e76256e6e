"""What is reviewed: a clip's questions, each with its twins, and hashes of how they sound."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from hearbuild.audio.io import sample_at
from hearbuild.planning.records import RowRecord
from hearbuild.review.lineups import KnownVoices
from hearbuild.storage.hashing import digest

Pcm = NDArray[np.int16]


class Prompt(NamedTuple):
    samples: Pcm
    option_lengths: tuple[int, ...]  # of the voices that follow the clip, in samples


@dataclass(frozen=True)
class QueuedClip:
    id: str
    records: tuple[RowRecord, ...]  # an original directly before its twins
    voices: Mapping[str, KnownVoices]  # by `take_key`
    stamp: str  # changes when the records or the files behind their audio do
    render: Callable[[], Mapping[str, Prompt]]  # by question id


class ClipSize(NamedTuple):
    questions: int
    pairs: int

    @classmethod
    def of(cls, records: Iterable[RowRecord]) -> "ClipSize":
        has_twin = {record.group_id: record.swap is not None for record in records}
        return cls(len(has_twin), sum(has_twin.values()))


class Queue(Protocol):
    sizes: dict[str, ClipSize]  # by clip id

    def clip(self, clip_id: str) -> QueuedClip: ...


class Version(NamedTuple):
    """One row. A decision names its hashes, and so covers nothing else."""

    record: RowRecord
    hash: str  # of the decoded prompt, the question, the options and the gold answer
    take: str | None  # of the re-voiced utterance, which many questions share


@dataclass(frozen=True)
class ReviewItem:
    """One question with its twins, which is approved or rejected whole."""

    id: str
    versions: tuple[Version, ...]  # the original first

    @property
    def record(self) -> RowRecord:
        return self.versions[0].record

    @property
    def hashes(self) -> frozenset[str]:
        return frozenset(version.hash for version in self.versions)

    @property
    def takes(self) -> tuple[str, ...]:
        return tuple(version.take for version in self.versions if version.take)


def hash_rows(records: Iterable[RowRecord], prompts: Mapping[str, Prompt]) -> list[tuple[str, str]]:
    """Each row's hash, and its take's or an empty one."""
    hashes = []
    for record in records:
        samples, take = prompts[record.question_id].samples, ""
        if splice := record.splice:
            turn = record.timeline[splice.utterance]
            slot = samples[sample_at(turn.start) : sample_at(turn.end)]
            take = digest(_sha256(slot), splice.utterance, splice.to_speaker)
        row = digest(_sha256(samples), record.question, record.options, record.answer_idx)
        hashes.append((row, take))
    return hashes


def items_of(
    records: Iterable[RowRecord], hashes: Iterable[tuple[str, str]]
) -> tuple[ReviewItem, ...]:
    versions: dict[str, list[Version]] = defaultdict(list)
    for record, (row, take) in zip(records, hashes, strict=True):
        versions[record.group_id].append(Version(record, row, take or None))
    return tuple(ReviewItem(name, tuple(own)) for name, own in versions.items())


def _sha256(samples: Pcm) -> str:
    return hashlib.sha256(samples.astype("<i2", copy=False).tobytes()).hexdigest()
