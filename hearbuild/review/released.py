"""A release as the queue, where the work folder has none: an older one, or after a takedown."""

import io
from collections import defaultdict
from functools import partial
from pathlib import Path

import pyarrow.parquet as pq
import soundfile

from hearbuild.audio.io import decode_flac, to_pcm
from hearbuild.planning.records import RowRecord
from hearbuild.release.layout import OPTION_AUDIO_COLUMNS
from hearbuild.release.manifest import MANIFEST_FILE, read_manifest
from hearbuild.release.reading import read_records, shard_files
from hearbuild.review.clips import ClipSize, Prompt, QueuedClip
from hearbuild.review.lineups import VoiceIndex
from hearbuild.storage.hashing import digest, file_sha256
from hearbuild.storage.workfolder import WorkFolder

_COLUMNS = ["clip_id", "question_id", "audio", *OPTION_AUDIO_COLUMNS]


class ReleasedQueue:
    def __init__(self, work: WorkFolder) -> None:
        read_manifest(work.release)
        self._stamp = file_sha256(work.release / MANIFEST_FILE)
        self._voices = VoiceIndex(work)
        self._records: dict[str, list[RowRecord]] = defaultdict(list)
        for record in read_records(work.release):
            self._records[record.clip_id].append(record)
        self.sizes = {clip_id: ClipSize.of(own) for clip_id, own in self._records.items()}
        self._row_groups: dict[str, list[tuple[Path, int]]] = defaultdict(list)
        for file in shard_files(work.release):
            with pq.ParquetFile(file) as parquet:
                for group in range(parquet.num_row_groups):
                    for clip_id in set(parquet.read_row_group(group, ["clip_id"])[0].to_pylist()):
                        self._row_groups[clip_id].append((file, group))

    def clip(self, clip_id: str) -> QueuedClip:
        records = tuple(self._records[clip_id])
        stamp = digest(self._stamp, clip_id)
        render = partial(self._render, clip_id)
        return QueuedClip(clip_id, records, self._voices.of(records), stamp, render)

    def _render(self, clip_id: str) -> dict[str, Prompt]:
        shared: dict[bytes, Prompt] = {}
        prompts = {}
        for file, group in self._row_groups[clip_id]:
            with pq.ParquetFile(file) as parquet:
                table = parquet.read_row_group(group, _COLUMNS)
            own = [name == clip_id for name in table["clip_id"].to_pylist()]
            for row in table.filter(own).to_pylist():
                flac = row["audio"]["bytes"]
                if flac not in shared:
                    options = (row[name]["bytes"] for name in OPTION_AUDIO_COLUMNS if row[name])
                    lengths = tuple(soundfile.info(io.BytesIO(data)).frames for data in options)
                    shared[flac] = Prompt(to_pcm(decode_flac(flac)), lengths)
                prompts[row["question_id"]] = shared[flac]
        return prompts
