"""The queue that a build writes: every row that passed the gates, shipped or held back.

It holds no audio. A header line comes first, then one line a clip.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from hearbuild.audio.io import sample_at
from hearbuild.errors import InputError
from hearbuild.planning.records import RowRecord, TurnRecord
from hearbuild.release.shards import PackedRow, prompt_samples
from hearbuild.review.clips import ClipSize, Prompt, QueuedClip
from hearbuild.review.folder import REVIEW_FORMAT_VERSION, ReviewFolder, check_format, file_stamp
from hearbuild.review.lineups import KnownVoices, VoiceIndex
from hearbuild.storage.files import write_jsonl
from hearbuild.storage.hashing import digest
from hearbuild.synthesis.requests import Speech
from hearbuild.timeline import Track


class _Row(BaseModel):
    record: dict[str, Any]  # without its timeline, which the clip's rows share
    fitted_key: str | None = None
    reference_voice: Speech | None = None
    option_voices: tuple[Speech, ...] = ()


class _Heading(BaseModel):
    clip_id: str
    size: ClipSize


class _Clip(_Heading):
    tracks: tuple[Track, ...]
    timeline: tuple[TurnRecord, ...]  # the original's
    voices: dict[str, KnownVoices]
    rows: list[_Row]


def write_queue(folder: ReviewFolder, rows: Iterable[PackedRow]) -> None:
    index = VoiceIndex(folder.work)

    def lines() -> Iterator[object]:
        yield {"format_version": REVIEW_FORMAT_VERSION}
        for _, own in groupby(rows, key=lambda row: row.record.clip_id):
            yield _stored(list(own), index).model_dump(mode="json", exclude_defaults=True)

    write_jsonl(folder.queue, lines())


def _stored(rows: Sequence[PackedRow], index: VoiceIndex) -> _Clip:
    records = [row.record for row in rows]
    return _Clip(
        clip_id=records[0].clip_id,
        size=ClipSize.of(records),
        tracks=rows[0].tracks,
        timeline=records[0].timeline,
        voices=index.of(records),
        rows=[
            _Row(
                record=row.record.model_dump(exclude={"timeline"}),
                fitted_key=row.fitted_key,
                reference_voice=row.reference_voice,
                option_voices=row.option_voices,
            )
            for row in rows
        ],
    )


class StoredQueue:
    """Renders a row's audio from the corpus and the cache, as packing does."""

    def __init__(self, folder: ReviewFolder) -> None:
        self._cache = folder.work.cache
        try:
            header, *lines = folder.queue.read_bytes().splitlines()
            check_format(json.loads(header)["format_version"], folder.queue)
            headings = [_Heading.model_validate_json(line) for line in lines]
            self.sizes = {heading.clip_id: heading.size for heading in headings}
            self._lines = dict(zip(self.sizes, lines, strict=True))
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{folder.queue}: is damaged. Run the build again.") from error

    def clip(self, clip_id: str) -> QueuedClip:
        line = self._lines[clip_id]
        clip = _Clip.model_validate_json(line)
        rows = [_packed(clip, row) for row in clip.rows]
        voices = [v for row in rows for v in (row.reference_voice, *row.option_voices) if v]
        files = {track.path for track in (*clip.tracks, *(t for v in voices for t in v.tracks))}
        return QueuedClip(
            id=clip_id,
            records=tuple(row.record for row in rows),
            voices=clip.voices,
            stamp=digest(line.decode(), [file_stamp(file) for file in sorted(files)]),
            render=partial(_render, rows, self._cache),
        )


def _packed(clip: _Clip, row: _Row) -> PackedRow:
    timeline = list(clip.timeline)
    if swap := row.record["swap"]:
        turn = timeline[swap["utterance"]]
        timeline[swap["utterance"]] = turn.model_copy(update={"speaker": swap["to_speaker"]})
    return PackedRow(
        record=RowRecord.model_validate(row.record | {"timeline": timeline}),
        tracks=clip.tracks,
        fitted_key=row.fitted_key,
        reference_voice=row.reference_voice,
        option_voices=row.option_voices,
        estimated_bytes=0,
    )


def _render(rows: Sequence[PackedRow], cache: Path) -> dict[str, Prompt]:
    shared: dict[object, Prompt] = {}
    prompts = {}
    for row in rows:
        key = (row.fitted_key, row.reference_voice, row.option_voices)
        if key not in shared:
            lengths = tuple(
                sum(sample_at(span.end) - sample_at(span.start) for span in voice.spans)
                for voice in row.option_voices
            )
            shared[key] = Prompt(prompt_samples(row, cache), lengths)
        prompts[row.record.question_id] = shared[key]
    return prompts
