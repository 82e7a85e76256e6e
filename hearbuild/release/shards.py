"""Dividing rows among parquet shards, and writing one shard."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain, groupby
from pathlib import Path
from typing import Any, Protocol, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hearbuild.audio.announcements import announcement
from hearbuild.audio.io import RATE, Pcm, Samples, pcm_to_flac, read_span, sample_at, to_pcm
from hearbuild.audio.loudness import speech_level
from hearbuild.errors import BuildError
from hearbuild.parallel import threaded_map
from hearbuild.planning.records import RowRecord
from hearbuild.planning.rows import Row
from hearbuild.questions.question import LETTERS
from hearbuild.release.layout import AUDIO, OPTION_AUDIO_COLUMNS, data_schema
from hearbuild.settings.base import Preset
from hearbuild.storage.cache import Cache
from hearbuild.storage.files import file_state, replacing
from hearbuild.storage.hashing import digest, file_sha256
from hearbuild.synthesis.requests import Speech
from hearbuild.synthesis.splice import splice
from hearbuild.synthesis.swaps import FITTED_STAGE
from hearbuild.timeline import Span, Track

SHARD_VERSION = 1
"""Raise it when the same rows would give other bytes, as after a change of the cues."""

# Every reader, the Hub's viewer too, holds a whole row group at once.
_ROW_GROUP_BYTES = 16_000_000
FLAC_BYTES_A_SECOND = RATE * 2 * 0.55
_NOT_IN_SHARDS: dict[str, Any] = {"reviewed": True, "swap": {"reviewed"}, "control": {"reviewed"}}

Cell = dict[str, Any]


class Packable(Protocol):
    @property
    def estimated_bytes(self) -> float: ...

    @property
    def follows_its_twin(self) -> bool: ...


_Packed = TypeVar("_Packed", bound=Packable)


@dataclass(frozen=True)
class PackedRow:
    """A record, and where its audio comes from."""

    record: RowRecord
    tracks: tuple[Track, ...]
    fitted_key: str | None
    reference_voice: Speech | None
    option_voices: tuple[Speech, ...]
    estimated_bytes: float

    @property
    def follows_its_twin(self) -> bool:
        return self.record.swap is not None


@dataclass(frozen=True)
class Shard:
    path: Path
    preset: Preset
    rows: Sequence[PackedRow]
    cache: Path
    threads: int = 1


def estimated_bytes(row: Row) -> float:
    # Option voices are stored twice: in the prompt, and in columns of their own.
    voices = [row.reference_voice] if row.reference_voice else row.option_voices * 2
    return (row.clip.span.seconds + sum(voice.seconds for voice in voices)) * FLAC_BYTES_A_SECOND


def divide(rows: Iterable[_Packed], shard_bytes: float) -> Iterator[list[_Packed]]:
    """No shard is empty, and none parts a pair."""
    shard: list[_Packed] = []
    size = 0.0
    for row in rows:
        if shard and size >= shard_bytes and not row.follows_its_twin:
            yield shard
            shard, size = [], 0.0
        shard.append(row)
        size += row.estimated_bytes
    if shard:
        yield shard


def shard_key(preset: Preset, rows: Sequence[PackedRow]) -> str:
    """Hashes all that decides a shard. A source file counts by its size and time of change."""
    said = []
    paths: set[Path] = set()
    for row in rows:
        voices = [voice for voice in (row.reference_voice, *row.option_voices) if voice]
        heard = [row.tracks, *(voice.tracks for voice in voices)]
        paths.update(track.path for tracks in heard for track in tracks)
        record = row.record.model_dump_json(exclude=_NOT_IN_SHARDS)
        said.append((record, row.fitted_key, repr(heard), [voice.spans for voice in voices]))
    files = [file_state(path) for path in sorted(paths)]
    return digest(SHARD_VERSION, preset, said, files)


def write_shard(shard: Shard) -> tuple[Path, str]:
    """Returns the file and its SHA-256."""
    cache = Cache(shard.cache)
    clips = (list(rows) for _, rows in groupby(shard.rows, key=lambda row: row.record.clip_id))
    rendered = threaded_map(lambda rows: list(_render_clip(rows, cache)), clips, shard.threads)
    return write_cells(shard.path, data_schema(shard.preset), chain.from_iterable(rendered))


def write_cells(path: Path, schema: pa.Schema, rendered: Iterable[Cell]) -> tuple[Path, str]:
    audio_columns = [field.name for field in schema if field.type == AUDIO]
    text_columns = [name for name in schema.names if name not in audio_columns]
    # FLAC neither compresses further nor has useful statistics.
    options = {"compression": "none", "use_dictionary": False, "write_statistics": text_columns}
    options["write_batch_size"] = 1  # or a row group's audio is gathered into one huge page
    with replacing(path) as temporary:
        with pq.ParquetWriter(temporary, schema, **options) as writer:
            for group in _row_groups(rendered, audio_columns):
                writer.write_table(pa.Table.from_pylist(group, schema))
        sha256 = file_sha256(temporary)
    return path, sha256


def prompt_samples(row: PackedRow, cache: Path) -> Pcm:
    """What the row's `audio` decodes to in its shard. `cache` is the work folder's."""
    return _ClipAudio(row, Cache(cache)).mix(row)[0]


def _row_groups(rows: Iterable[Cell], audio_columns: Sequence[str]) -> Iterator[list[Cell]]:
    group: list[Cell] = []
    size = 0
    for row in rows:
        row_size = sum(len(row[name]["bytes"]) for name in audio_columns if row.get(name))
        if group and size + row_size > _ROW_GROUP_BYTES:
            yield group
            group, size = [], 0
        group.append(row)
        size += row_size
    yield group


def _render_clip(rows: Sequence[PackedRow], cache: Cache) -> Iterator[Cell]:
    clip = _ClipAudio(rows[0], cache)
    # Most questions about a clip share their audio, and encoding is the cost of packing.
    encoded: dict[object, tuple[bytes, list[bytes]]] = {}
    for row in rows:
        record = row.record
        key = (row.fitted_key, row.reference_voice, row.option_voices)
        if key not in encoded:
            whole, voices = clip.mix(row)
            encoded[key] = pcm_to_flac(whole), [pcm_to_flac(voice) for voice in voices]
        prompt, options = encoded[key]
        cells = record.model_dump(exclude={"timeline"})
        cells["audio"] = {"bytes": prompt, "path": f"{record.question_id}.flac"}
        for column, option in zip(OPTION_AUDIO_COLUMNS, options, strict=False):
            cells[column] = {"bytes": option, "path": f"{record.question_id}_{column[-1]}.flac"}
        cells["answer_audio"] = cells.get(OPTION_AUDIO_COLUMNS[record.answer_idx])
        yield cells


class _ClipAudio:
    """A clip is read, measured and rounded to 16 bits once for all of its rows."""

    def __init__(self, row: PackedRow, cache: Cache) -> None:
        self._original = read_span(row.tracks, Span(row.record.clip_start, row.record.clip_end))
        self._pcm = to_pcm(self._original)
        self._cache = cache

    @cached_property
    def _level(self) -> float:
        return speech_level(self._original)

    def mix(self, row: PackedRow) -> tuple[Pcm, list[Pcm]]:
        """The row's prompt, and its option voices."""
        voice = row.reference_voice
        reference = at_level(voice.read(), self._level) if voice else None
        options = [at_level(voice.read(), self._level) for voice in row.option_voices]
        after = appendix(reference, options, self._level) if voice or options else []
        prompt = np.concatenate([self._pcm, *map(to_pcm, after)])
        if row.record.splice and row.fitted_key:
            take = self._cache.read_audio(FITTED_STAGE, row.fitted_key)
            if take is None:
                name = row.record.question_id
                raise BuildError(f"The take of {name} left the cache. Run the build again.")
            slot = sample_at(row.record.timeline[row.record.splice.utterance].start)
            start = max(0, slot - len(take))
            near = splice(self._original[start : slot + len(take)], take, slot - start)
            prompt[start : start + len(near)] = to_pcm(near)
        return prompt, [to_pcm(option) for option in options]


_PAUSE = np.zeros(sample_at(0.5), dtype=np.float32)
_PEAK = 0.98


def at_level(samples: Samples, level: float) -> Samples:
    """Voices are brought to the clip's level, so that loudness does not tell them apart."""
    return samples * _gain(level, *_measure(samples))


def _measure(samples: Samples) -> tuple[float, float]:
    return speech_level(samples), float(np.abs(samples).max())


def _gain(level: float, own_level: float, peak: float) -> np.float32:
    return np.float32(min(level / max(own_level, 1e-9), _PEAK / max(peak, 1e-9)))


@cache
def _measure_cue(name: str) -> tuple[float, float]:
    return _measure(announcement(name))


def _cue_at(name: str, level: float) -> Samples:
    return announcement(name) * _gain(level, *_measure_cue(name))


def appendix(reference: Samples | None, options: Sequence[Samples], level: float) -> list[Samples]:
    """What follows the clip. `level` is the original clip's, so that twins get equal samples."""
    if reference is not None:
        return [_PAUSE, _cue_at("reference", level), _PAUSE, reference, _PAUSE]
    if not options:
        return []
    parts = [_PAUSE, _cue_at("options", level), _PAUSE]
    for letter, voice in zip(LETTERS, options, strict=True):
        parts += [_cue_at(letter, level), _PAUSE, voice, _PAUSE]
    return parts
