"""The rows to review: every one that passed the gates, whether it shipped or was held back.

A build writes them with no audio: a header line, then one line a clip. A folder without that file,
as after a takedown, has its release reviewed. `ReviewState` joins the rows with their decisions.
"""

import io
import json
from collections import defaultdict
from collections.abc import Collection, Container, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import soundfile
from pydantic import BaseModel

from hearbuild.audio.io import decode_flac, sample_at, to_pcm
from hearbuild.cache import Arrays, Cache
from hearbuild.errors import InputError
from hearbuild.evaluation.listener import Listening
from hearbuild.planning.rows import RowRecord, TurnRecord, are_twins, group_ids
from hearbuild.release.clip_rows import ClipMix
from hearbuild.release.layout import AUDIO_MD5, OPTION_AUDIO_COLUMNS
from hearbuild.release.reading import Release
from hearbuild.review.clips import (
    ClipReview,
    ClipSize,
    KnownVoices,
    Objection,
    PromptAudio,
    QueuedClip,
    Status,
    VoiceIndex,
    hash_rows,
    items_of,
)
from hearbuild.review.journal import (
    REVIEW_FORMAT_VERSION,
    Journal,
    ReviewFolder,
    check_format,
    file_stamp,
)
from hearbuild.storage.files import write_jsonl
from hearbuild.storage.hashing import digest, file_sha256
from hearbuild.storage.workfolder import MANIFEST_FILE, WorkFolder
from hearbuild.synthesis.requests import VoiceStretches
from hearbuild.table import column, columns, places_by, records_in, rows_at
from hearbuild.timeline import Track

_RENDERED_CLIPS_IN_MEMORY = 6


class Asked(NamedTuple):
    """What can be said of a question without rendering its clip."""

    clip: str
    question: str


class _Entry(BaseModel):
    """What the queue's file says of a row."""

    record: dict[str, Any]  # without its timeline, which the clip's rows share
    is_released: bool = False  # then its audio is read from the release
    fitted_key: str | None = None
    reference_voice: VoiceStretches | None = None
    option_voices: tuple[VoiceStretches, ...] = ()


class _Heading(BaseModel):
    clip_id: str
    size: ClipSize


class _ClipUnderReview(_Heading):
    tracks: tuple[Track, ...]
    timeline: tuple[TurnRecord, ...]  # the original's
    voices: dict[str, KnownVoices]
    rows: list[_Entry]


class _ReleasedQueue:
    """The queue where there is no file of it: rows of the release, with the shards' audio."""

    def __init__(self, work: WorkFolder, rows: pa.Table) -> None:
        self._release, self._rows, self._voices = Release.of(work), rows, VoiceIndex(work)
        self._manifest = file_sha256(work.release / MANIFEST_FILE)
        self._places = places_by(column(rows, "clip_id"))
        groups, twins = group_ids(rows), are_twins(rows)
        self.sizes = {
            clip_id: ClipSize(
                questions=len({groups[n] for n in own}),
                pairs=len({groups[n] for n in own if twins[n]}),
            )
            for clip_id, own in self._places.items()
        }

    def clip(self, clip_id: str) -> QueuedClip:
        rows = rows_at(self._rows, self._places[clip_id])
        records = tuple(records_in(rows, RowRecord))
        # By what the rows hold, so that the next version of the release has the same stamp.
        held = columns(rows, "question_id", "question", "options", "answer_idx", AUDIO_MD5)
        stamp = digest(held, None if all(column(rows, AUDIO_MD5)) else self._manifest)
        render = partial(_released_prompts, self._release, column(rows, "question_id"))
        return QueuedClip(
            id=clip_id, records=records, voices=self._voices.of(records), stamp=stamp, render=render
        )

    def records(self) -> Iterator[RowRecord]:
        return records_in(self._rows, RowRecord)


class _StoredQueue:
    """The queue's file. A new row's audio is rendered from corpus and cache, as in packing."""

    def __init__(self, folder: ReviewFolder) -> None:
        self._work, self._release = folder.work, Release.of(folder.work)
        self.sizes: dict[str, ClipSize] = {}
        self._lines: dict[str, bytes] = {}  # a copy, since a rebuild replaces the file
        try:
            with folder.queue.open("rb") as lines:
                check_format(json.loads(lines.readline())["format_version"], folder.queue)
                for line in lines:
                    heading = _Heading.model_validate_json(line)
                    self.sizes[heading.clip_id] = heading.size
                    self._lines[heading.clip_id] = line.rstrip()
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{folder.queue}: is damaged. Run the build again.") from error

    def clip(self, clip_id: str) -> QueuedClip:
        line = self._lines[clip_id]
        clip = _ClipUnderReview.model_validate_json(line)
        records = tuple(_record_of(clip, entry) for entry in clip.rows)
        mixes = {
            record.question_id: ClipMix.of(
                record,
                tracks=clip.tracks,
                fitted_key=entry.fitted_key,
                reference_voice=entry.reference_voice,
                option_voices=entry.option_voices,
            )
            for record, entry in zip(records, clip.rows, strict=True)
            if not entry.is_released
        }
        released = [record.question_id for record in records if record.question_id not in mixes]
        files = {path for mix in mixes.values() for path in mix.files}
        if released:
            files.add(self._work.release / MANIFEST_FILE)
        return QueuedClip(
            id=clip_id,
            records=records,
            voices=clip.voices,
            stamp=digest(line.decode(), [file_stamp(file) for file in sorted(files)]),
            render=lambda: (
                _released_prompts(self._release, released) | _render(mixes, self._work.cache)
            ),
        )

    def records(self) -> Iterator[RowRecord]:
        for clip in map(_ClipUnderReview.model_validate_json, self._lines.values()):
            yield from (_record_of(clip, entry) for entry in clip.rows)


class ReviewState:
    """A work folder's queue joined with its decisions.

    Args:
        released: Rows of the release, to take in place of the queue.
        clips: The ids of the only clips whose decisions count.
        journal: The folder's journal, if it has been read already.
    """

    def __init__(
        self,
        folder: ReviewFolder,
        released: pa.Table | None = None,
        clips: Container[str] | None = None,
        journal: Journal | None = None,
    ) -> None:
        self._folder = folder
        self._released, self._clips = released, clips
        self._hashes = Cache(folder.hashes.parent)
        self._rendered = lru_cache(_RENDERED_CLIPS_IN_MEMORY)(self._render)
        self._reviews: dict[str, ClipReview] = {}
        self._questions_by_take = lru_cache(1)(self._index_takes)
        self._stamp = self._queue_stamp()
        self.queue = self._read_queue()
        self.journal = journal or Journal(folder.decisions)
        self._disputed = lru_cache(1)(self._read_disputed)

    def refresh(self) -> None:
        """Follows a rebuild, a takedown, and other servers' decisions."""
        if (stamp := self._queue_stamp()) != self._stamp:
            self._rendered.cache_clear()
            self._reviews.clear()
            self._questions_by_take.cache_clear()
            self.queue = self._read_queue()
            self._stamp = stamp
        self.journal.refresh()

    @property
    def disputed(self) -> Mapping[str, int]:
        """The clips with a row that the listener disputes, each with its place: surest first."""
        return self._disputed(file_stamp(self._folder.work.listening))

    def _read_disputed(self, _stamp: object) -> dict[str, int]:
        listening = Listening.kept_in(self._folder.work)
        clips = dict.fromkeys(row.clip_id for row in listening.disputed) if listening else {}
        return {clip_id: place for place, clip_id in enumerate(clips)}

    def review(self, clip_id: str) -> ClipReview:
        """One clip with its decisions. The first call may render its audio, to hash it."""
        events, overruled = self.journal.by_clip.get(clip_id, []), self.journal.overruled
        if (review := self._reviews.get(clip_id)) is None:
            clip = self.queue.clip(clip_id)
            review = ClipReview(clip, items_of(clip.records, self._hashed(clip)), events, overruled)
        elif (review.events, review.overruled) != (events, overruled):
            review = replace(review, events=events, overruled=overruled)
        self._reviews[clip_id] = review
        return review

    def reviews(self) -> Iterator[ClipReview]:
        """The review of each clip that has decisions, so that no other is rendered."""
        decided = (name for name in self.journal.by_clip if name in self.queue.sizes)
        return (self.review(name) for name in decided if self._clips is None or name in self._clips)

    def statuses(self) -> dict[str, Status]:
        """Each question's status, by pair id or else question id. One not listed is open."""
        statuses: dict[str, Status] = {}
        for review in self.reviews():
            statuses |= review.statuses
        for name, objections in self.objections().items():
            if any(each.key not in self.journal.overruled for each in objections):
                statuses[name] = "rejected"
        return statuses

    def objections(self) -> dict[str, list[Objection]]:
        """The objections that bear on each question, whether overruled or not.

        A take is one piece of audio, so a no to its voice holds in every clip that shares it.
        """
        found: dict[str, dict[str, Objection]] = defaultdict(dict)
        for review in self.reviews():
            for name, objections in review.objections.items():
                for objection in objections:
                    for question in (name, *self.sharing(objection.take_id)):
                        found[question][objection.key] = objection
        return {name: list(own.values()) for name, own in found.items()}

    def refused_takes(self) -> set[str]:
        """The ids of the takes with a standing no to their voice. Only their clips are rendered."""
        clips = self.journal.clips_with_a_refused_voice & self.queue.sizes.keys()
        return {
            each.take_id
            for clip_id in clips
            for each in chain.from_iterable(self.review(clip_id).objections.values())
            if each.take_id and each.key not in self.journal.overruled
        }

    def sharing(self, take_id: str | None) -> Mapping[str, Asked]:
        """The questions with this take, in any clip. The first release gave takes no ids."""
        return self._questions_by_take()[take_id] if take_id else {}

    def _index_takes(self) -> dict[str, dict[str, Asked]]:
        questions: dict[str, dict[str, Asked]] = defaultdict(dict)
        for record in self.queue.records():
            if record.splice and record.splice.take_id:
                asked = Asked(record.clip_id, record.question)
                questions[record.splice.take_id][record.group_id] = asked
        return questions

    def prompts(self, clip_id: str) -> Mapping[str, PromptAudio]:
        """The audio that the clip's review has the hashes of."""
        prompts, hashes = self._rendered(clip_id)
        review = self.review(clip_id)
        if items_of(review.clip.records, hashes) != review.items:
            del self._reviews[clip_id]
            raise InputError(f"The audio of {clip_id} has changed on disk. Run the build again.")
        return prompts

    def _hashed(self, clip: QueuedClip) -> list[tuple[str, str]]:
        """A clip's `hash_rows`, stored on disk so that a start need not render every clip."""

        def compute() -> Arrays:
            return {"hashes": np.array(self._rendered(clip.id)[1])}

        is_released = isinstance(self.queue, _ReleasedQueue)
        folder = self._folder.released_hashes if is_released else self._folder.hashes
        stored = self._hashes.fetch(folder.name, clip.stamp, (), compute)
        return [(row, take) for row, take in stored["hashes"].tolist()]

    def _render(self, clip_id: str) -> tuple[Mapping[str, PromptAudio], list[tuple[str, str]]]:
        clip = self.queue.clip(clip_id)
        prompts = clip.render()
        return prompts, hash_rows(clip.records, prompts)

    def _queue_stamp(self) -> object:
        folder = self._folder
        return file_stamp(folder.queue), file_stamp(folder.work.release / MANIFEST_FILE)

    def _read_queue(self) -> _ReleasedQueue | _StoredQueue:
        work = self._folder.work
        if self._released is not None:
            return _ReleasedQueue(work, self._released)
        if self._folder.queue.is_file():
            return _StoredQueue(self._folder)
        if (release := Release.of(work)).has_manifest and release.manifest:
            return _ReleasedQueue(work, release.whole_rows)
        raise InputError(f"{work.root}: has no rows with audio yet. Run `hearbuild build` first.")


def write_queue(folder: ReviewFolder, rows: pa.Table, mixes: Mapping[str, ClipMix]) -> None:
    """Stores the rows to review. `mixes` has the audio of those that are not released, by id."""
    index = VoiceIndex(folder.work)
    by_clip = (rows_at(rows, places) for places in places_by(column(rows, "clip_id")).values())
    clips = (_stored(list(records_in(own, RowRecord)), mixes, index) for own in by_clip)
    lines = (clip.model_dump(mode="json", exclude_defaults=True) for clip in clips)
    write_jsonl(folder.queue, chain([{"format_version": REVIEW_FORMAT_VERSION}], lines))


def _released_prompts(release: Release, question_ids: Collection[str]) -> dict[str, PromptAudio]:
    shared: dict[bytes | None, PromptAudio] = {}
    prompts = {}
    for name, (flac, *options) in release.cells(question_ids, ["audio", *OPTION_AUDIO_COLUMNS]):
        if flac not in shared:
            lengths = tuple(soundfile.info(io.BytesIO(data)).frames for data in options if data)
            shared[flac] = PromptAudio(to_pcm(decode_flac(flac or b"")), lengths)
        prompts[name] = shared[flac]
    if missing := [name for name in question_ids if name not in prompts]:
        raise InputError(f"{release.folder}: no longer holds {missing[0]}. Run the build again.")
    return prompts


def _stored(
    records: Sequence[RowRecord], mixes: Mapping[str, ClipMix], index: VoiceIndex
) -> _ClipUnderReview:
    entries, tracks = [], tuple[Track, ...]()
    for record in records:
        entry = _Entry(record=record.model_dump(exclude={"timeline"}), is_released=True)
        if mix := mixes.get(record.question_id):
            entry.is_released, entry.fitted_key, tracks = False, mix.fitted_key, mix.tracks
            entry.reference_voice, entry.option_voices = mix.reference_voice, mix.option_voices
        entries.append(entry)
    return _ClipUnderReview(
        clip_id=records[0].clip_id,
        size=ClipSize.of(records),
        tracks=tracks,
        timeline=records[0].timeline,
        voices=index.of(records),
        rows=entries,
    )


def _record_of(clip: _ClipUnderReview, entry: _Entry) -> RowRecord:
    timeline = list(clip.timeline)
    if swap := entry.record["swap"]:
        turn = timeline[swap["utterance"]]
        timeline[swap["utterance"]] = turn.model_copy(update={"speaker": swap["to_speaker"]})
    return RowRecord.model_validate(entry.record | {"timeline": timeline})


def _render(mixes: Mapping[str, ClipMix], cache: Path) -> dict[str, PromptAudio]:
    def prompt(mix: ClipMix) -> PromptAudio:
        lengths = tuple(
            sum(sample_at(span.end) - sample_at(span.start) for span in voice.spans)
            for voice in mix.option_voices
        )
        return PromptAudio(mix.samples(cache), lengths)

    shared = {mix: prompt(mix) for mix in dict.fromkeys(mixes.values())}
    return {name: shared[mix] for name, mix in mixes.items()}
