"""A work folder's queue joined with its decisions."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from hearbuild.errors import InputError
from hearbuild.planning.records import RowRecord
from hearbuild.release.manifest import MANIFEST_FILE, read_manifest
from hearbuild.release.reading import read_records
from hearbuild.review.case import ClipReview
from hearbuild.review.clips import Prompt, Queue, QueuedClip, hash_rows, items_of
from hearbuild.review.folder import ReviewFolder, file_stamp
from hearbuild.review.journal import Journal
from hearbuild.review.queue import ReleasedQueue, StoredQueue
from hearbuild.storage.cache import Arrays, Cache

_CLIPS_KEPT_RENDERED = 6


class ReviewState:
    def __init__(self, folder: ReviewFolder, released: Sequence[RowRecord] | None = None) -> None:
        """Given `released` rows, it is about those, whatever the queue holds."""
        self._folder = folder
        self._released = released
        self._hashes = Cache(folder.hashes.parent)
        self._rendered = functools.lru_cache(_CLIPS_KEPT_RENDERED)(self._render)
        self._cases: dict[str, ClipReview] = {}
        self._stamp = self._queue_stamp()
        self.queue = self._read_queue()
        self.journal = Journal(folder.decisions)

    def refresh(self) -> None:
        """Follows a rebuild, a takedown, and other servers' decisions."""
        if (stamp := self._queue_stamp()) != self._stamp:
            self._rendered.cache_clear()
            self._cases.clear()
            self.queue = self._read_queue()
            self._stamp = stamp
        self.journal.refresh()

    def case(self, clip_id: str) -> ClipReview:
        events = self.journal.by_clip.get(clip_id, [])
        if clip_id not in self._cases:
            clip = self.queue.clip(clip_id)
            self._cases[clip_id] = ClipReview(
                clip, items_of(clip.records, self._hashed(clip)), events
            )
        elif self._cases[clip_id].events != events:
            self._cases[clip_id] = replace(self._cases[clip_id], events=events)
        return self._cases[clip_id]

    def cases(self) -> Iterator[ClipReview]:
        """Of the clips that have decisions, so no other is rendered."""
        return (self.case(name) for name in self.journal.by_clip if name in self.queue.sizes)

    def prompts(self, clip_id: str) -> Mapping[str, Prompt]:
        """The audio that the clip's case has the hashes of."""
        prompts, hashes = self._rendered(clip_id)
        case = self.case(clip_id)
        if items_of(case.clip.records, hashes) != case.items:
            del self._cases[clip_id]
            raise InputError(f"The audio of {clip_id} has changed on disk. Run the build again.")
        return prompts

    def _hashed(self, clip: QueuedClip) -> list[tuple[str, str]]:
        """Remembered on disk, or every start would render all that was ever reviewed."""

        def compute() -> Arrays:
            return {"hashes": np.array(self._rendered(clip.id)[1])}

        stored = self._hashes.fetch(self._folder.hashes.name, clip.stamp, (), compute)
        return [(row, take) for row, take in stored["hashes"].tolist()]

    def _render(self, clip_id: str) -> tuple[Mapping[str, Prompt], list[tuple[str, str]]]:
        clip = self.queue.clip(clip_id)
        prompts = clip.render()
        return prompts, hash_rows(clip.records, prompts)

    def _queue_stamp(self) -> object:
        folder = self._folder
        return file_stamp(folder.queue), file_stamp(folder.work.release / MANIFEST_FILE)

    def _read_queue(self) -> Queue:
        work = self._folder.work
        if self._released is not None:
            return ReleasedQueue(work, self._released)
        if self._folder.queue.is_file():
            return StoredQueue(self._folder)
        if (work.release / MANIFEST_FILE).is_file():
            read_manifest(work.release)
            return ReleasedQueue(work, read_records(work.release))
        raise InputError(f"{work.root}: has no rows with audio yet. Run `hearbuild build` first.")
