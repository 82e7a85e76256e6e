"""Dividing rows among parquet shards, and writing one shard."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from hearbuild.audio.io import RATE, Samples
from hearbuild.errors import BuildError
from hearbuild.release.layout import AUDIO, data_schema
from hearbuild.settings.base import Preset
from hearbuild.storage.cache import Cache
from hearbuild.storage.files import replacing
from hearbuild.storage.hashing import file_sha256
from hearbuild.synthesis.fit import FITTED_STAGE

SHARD_VERSION = 1
"""Raise it when the same rows would give other bytes, as after a change of the announcements."""

FLAC_BYTES_A_SECOND = RATE * 2 * 0.55
# Every reader, the Hub's viewer too, holds a whole row group at once.
_ROW_GROUP_BYTES = 16_000_000

Cell = dict[str, Any]
"""A row's values, by column."""


class Described(Protocol):
    """The record of a row, of any preset."""

    @property
    def question_id(self) -> str: ...

    @property
    def pair_id(self) -> str | None: ...

    @property
    def has_take(self) -> bool: ...

    def model_dump(self, *, mode: str = ..., include: Any = ...) -> dict[str, Any]: ...


class ShardRow(Protocol):
    """A record, and where its audio comes from. The rows of one shard are of one class."""

    @property
    def record(self) -> Described: ...

    @property
    def estimated_bytes(self) -> float: ...

    @staticmethod
    def key(rows: Sequence[Any]) -> object:
        """All that decides the bytes of a shard with these rows, as JSON values."""

    @staticmethod
    def render(rows: Sequence[Any], cache: Cache, threads: int) -> Iterator[Cell]: ...


_Row = TypeVar("_Row", bound=ShardRow)


@dataclass(frozen=True)
class Shard:
    """A job for a worker. `cache` is the work folder's."""

    path: Path
    preset: Preset
    rows: Sequence[ShardRow]
    cache: Path
    threads: int = 1


def divide(rows: Iterable[_Row], shard_bytes: float) -> Iterator[list[_Row]]:
    """No shard is empty, and none parts a pair."""
    shard: list[_Row] = []
    size = 0.0
    for row in rows:
        pair = row.record.pair_id
        if shard and size >= shard_bytes and not (pair and pair == shard[-1].record.pair_id):
            yield shard
            shard, size = [], 0.0
        shard.append(row)
        size += row.estimated_bytes
    if shard:
        yield shard


def write_shard(shard: Shard) -> tuple[Path, str]:
    """Returns the file and its SHA-256."""
    rendered = shard.rows[0].render(shard.rows, Cache(shard.cache), shard.threads)
    schema = data_schema(shard.preset)
    audio_columns = [field.name for field in schema if field.type == AUDIO]
    text_columns = [name for name in schema.names if name not in audio_columns]
    # FLAC neither compresses further nor has useful statistics.
    options = {"compression": "none", "use_dictionary": False, "write_statistics": text_columns}
    options["write_batch_size"] = 1  # or a row group's audio is gathered into one huge page
    with replacing(shard.path) as temporary:
        with pq.ParquetWriter(temporary, schema, **options) as writer:
            for group in _row_groups(rendered, audio_columns):
                writer.write_table(pa.Table.from_pylist(group, schema))
        sha256 = file_sha256(temporary)
    return shard.path, sha256


def stored_take(cache: Cache, fitted_key: str, question_id: str) -> Samples:
    if (take := cache.read_audio(FITTED_STAGE, fitted_key)) is None:
        raise BuildError(f"A take of {question_id} left the cache. Run the build again.")
    return take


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
