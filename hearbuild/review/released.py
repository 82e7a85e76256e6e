"""The audio of released rows, and a release as the queue where the work folder has none."""

import io
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import soundfile

from hearbuild.audio.io import decode_flac, to_pcm
from hearbuild.errors import InputError
from hearbuild.planning.records import RowRecord
from hearbuild.release.layout import OPTION_AUDIO_COLUMNS
from hearbuild.release.manifest import MANIFEST_FILE
from hearbuild.release.reading import shard_files
from hearbuild.review.clips import ClipSize, Prompt, QueuedClip
from hearbuild.review.lineups import VoiceIndex
from hearbuild.storage.hashing import digest, file_sha256
from hearbuild.storage.workfolder import WorkFolder

_COLUMNS = ["question_id", "audio", *OPTION_AUDIO_COLUMNS]


class ReleasedAudio:
    """Reads just the row groups that hold the rows asked for."""

    def __init__(self, release: Path) -> None:
        self._release = release

    def prompts(self, question_ids: Collection[str]) -> dict[str, Prompt]:
        if missing := [name for name in question_ids if name not in self._row_groups]:
            raise InputError(f"{self._release}: no longer holds {missing[0]}. Run the build again.")
        shared: dict[bytes, Prompt] = {}
        prompts = {}
        for file, group in {self._row_groups[name] for name in question_ids}:
            with pq.ParquetFile(file) as parquet:
                table = parquet.read_row_group(group, _COLUMNS)
            own = [name in question_ids for name in table["question_id"].to_pylist()]
            for row in table.filter(own).to_pylist():
                flac = row["audio"]["bytes"]
                if flac not in shared:
                    options = (row[name]["bytes"] for name in OPTION_AUDIO_COLUMNS if row[name])
                    lengths = tuple(soundfile.info(io.BytesIO(data)).frames for data in options)
                    shared[flac] = Prompt(to_pcm(decode_flac(flac)), lengths)
                prompts[row["question_id"]] = shared[flac]
        return prompts

    @cached_property
    def _row_groups(self) -> dict[str, tuple[Path, int]]:
        found: dict[str, tuple[Path, int]] = {}
        for file in shard_files(self._release):
            # A damaged shard must not keep the other rows from their review.
            with suppress(pa.ArrowException, OSError), pq.ParquetFile(file) as parquet:
                for group in range(parquet.num_row_groups):
                    ids = parquet.read_row_group(group, ["question_id"])[0].to_pylist()
                    found |= dict.fromkeys(ids, (file, group))
        return found


class ReleasedQueue:
    """`records` are rows of the folder's release."""

    def __init__(self, work: WorkFolder, records: Sequence[RowRecord]) -> None:
        self._stamp = file_sha256(work.release / MANIFEST_FILE)
        self._voices, self._audio = VoiceIndex(work), ReleasedAudio(work.release)
        self._records: dict[str, list[RowRecord]] = defaultdict(list)
        for record in records:
            self._records[record.clip_id].append(record)
        self.sizes = {clip_id: ClipSize.of(own) for clip_id, own in self._records.items()}

    def clip(self, clip_id: str) -> QueuedClip:
        records = tuple(self._records[clip_id])
        ids = [record.question_id for record in records]
        render = partial(self._audio.prompts, ids)
        return QueuedClip(
            clip_id, records, self._voices.of(records), digest(self._stamp, ids), render
        )
