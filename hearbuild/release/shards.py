"""A release's parquet files: the shards with their audio, and the records without it.

`divide` parts rows among shards, `write_shard` writes one, and `StoredShard` reads one back.
`read_rows` and `read_items` read the records, from `meta/rows.parquet` or `plan.jsonl`.
"""

import hashlib
import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from types import NoneType
from typing import Any, Literal, NamedTuple, Protocol, get_args

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import (
    BaseModel,
    ConfigDict,
    SerializerFunctionWrapHandler,
    ValidationError,
    model_serializer,
)

from hearbuild.audio.io import RATE, Samples, stated_md5
from hearbuild.cache import Cache
from hearbuild.errors import BuildError, UnreadableError
from hearbuild.gates.gate import Scores
from hearbuild.planning.rows import RowRecord, first_of_each
from hearbuild.release.layout import (
    AUDIO,
    ITEM_SCHEMA,
    OPTION_AUDIO_COLUMNS,
    RECORD_SCHEMA,
    data_schema,
    text_columns,
)
from hearbuild.settings.base import Benchmark, Preset
from hearbuild.settings.groups import ConditionKind
from hearbuild.storage.files import MEBIBYTE, replacing
from hearbuild.storage.hashing import file_sha256
from hearbuild.synthesis.splice import FITTED_STAGE
from hearbuild.table import column, columns, first_fault, table_of

SHARD_VERSION = 2
"""Raise it when the same rows would give other bytes, as after a change of the announcements."""

FLAC_BYTES_A_SECOND = RATE * 2 * 0.55  # an estimate: 55% of the size of the 16-bit samples
# Every reader, the Hub's viewer too, holds a whole row group at once. So only the rows of a single
# clip may pass the first size, and they are parted at the second.
_ROW_GROUP_BYTES, _MOST_ROW_GROUP_BYTES = 16_000_000, 64_000_000
# FLAC does not compress, but a clip's rows repeat nearly all of it, and zstd finds what repeats
# within a page. So each column of a row group is one page. A row must fit zstd's window too, and
# below level 9 that of a 150 s clip does not.
_COMPRESSION: dict[str, Any] = {
    "compression": "zstd",
    "compression_level": 9,
    "data_page_size": 2 * _MOST_ROW_GROUP_BYTES,
    "use_dictionary": False,
}

Cell = dict[str, Any]
"""A row's values, by column."""
Flacs = Sequence[bytes]
"""A row's prompt, and then any option voices."""

_RECORDS_A_GROUP = 500

Action = Literal["start", "advance", "hold", "settle"]
Result = Literal["accepted", "rejected", "withdrawn", "revoked"]


class AudioSource(Protocol):
    """Where one row's audio comes from. The sources of one shard are of one class."""

    @property
    def estimated_bytes(self) -> float:
        """The size of the row's audio as FLAC, by which rows are divided among shards."""

    @staticmethod
    def key(rows: pa.Table, sources: Sequence[Any]) -> object:
        """All that decides the audio of these rows, as JSON values."""

    @staticmethod
    def render(
        rows: pa.Table, sources: Sequence[Any], cache: Cache, threads: int
    ) -> Iterator[Flacs]:
        """Each row's audio as FLAC, in the order of `rows`."""


@dataclass(frozen=True)
class Shard:
    """A shard to write. `sources` has one for each row, and `cache` is the work folder's."""

    path: Path
    preset: Preset
    rows: pa.Table
    sources: Sequence[AudioSource]
    cache: Path
    threads: int = 1


class StoredShard(NamedTuple):
    """A shard on disk, which is the source of a released row's audio."""

    path: Path
    sha256: str
    md5s: dict[str, str]  # of each row's prompt, by question id
    estimated_bytes: float  # of one row's prompt, before compression

    @classmethod
    def read(cls, path: Path) -> "StoredShard":
        """Hashes the file and looks at its audio in one pass."""
        with opened_parquet(path) as footer, _HashedFile(path) as file:
            parquet = pq.ParquetFile(file, metadata=footer.metadata, pre_buffer=False)
            md5s, size = {}, 0
            for row in _rows_in(parquet, ["question_id", "audio"]):
                prompt = flac_in(row["audio"]) or b""
                md5s[row["question_id"]], size = stated_md5(prompt), size + len(prompt)
            return cls(path, file.sha256(), md5s, size / max(len(md5s), 1))

    @staticmethod
    def key(rows: pa.Table, sources: Sequence["StoredShard"]) -> object:
        return [source.sha256 for source in sources]

    @staticmethod
    def render(
        rows: pa.Table, sources: Sequence["StoredShard"], cache: Cache, threads: int
    ) -> Iterator[Flacs]:
        """Copies the rows' audio. Only the row groups that hold them are read."""
        wanted = set(column(rows, "question_id"))
        for path in dict.fromkeys(source.path for source in sources):
            with opened_parquet(path) as parquet:
                for group in range(parquet.num_row_groups):
                    ids = parquet.read_row_group(group, ["question_id"], use_threads=False)[0]
                    if wanted.isdisjoint(ids.to_pylist()):
                        continue
                    for row in parquet.read_row_group(group, use_threads=False).to_pylist():
                        if row["question_id"] in wanted:
                            cells = (row.get(each) for each in ("audio", *OPTION_AUDIO_COLUMNS))
                            yield [cell["bytes"] for cell in cells if cell]


@dataclass(frozen=True)
class TrackEvent:
    """What a turn of `decisions` does to one field of one entity."""

    entity_id: str
    entity: str  # as it is said, like `field`
    field_id: str
    field: str
    action: Action
    value: str
    unit: str | None  # with one, the value is a number
    scope_id: str
    result: Result | None


class ItemTurn(BaseModel):
    """One spoken turn of a transfer benchmark's row."""

    model_config = ConfigDict(frozen=True)

    speaker: str
    sex: Literal["female", "male", "other"]
    start: float
    end: float
    text: str
    option: str | None  # the option that this turn ties to its speaker
    scores: Scores | None = None  # `source_similarity` is to the nearest other voice of the item
    event: TrackEvent | None = None

    @model_serializer(mode="wrap")
    def _without_an_empty_event(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """The other benchmarks have no events, so their plans do not name them."""
        return {name: value for name, value in dump(self).items() if value or name != "event"}


class ItemRecord(BaseModel):
    """The view of one row of a transfer benchmark, as `RowRecord` is of any other."""

    model_config = ConfigDict(frozen=True)

    question_id: str
    benchmark: Benchmark
    question: str
    options: tuple[str, ...]
    answer_idx: int
    answer: str
    instruction: str
    pair_id: str
    variant: Literal["a", "b"]
    cast_id: str
    turns: tuple[ItemTurn, ...]
    deciding_turn: int  # the question, the spy's clue, or the event that is asked about
    seconds: float
    condition: ConditionKind
    level_db: float | None
    model_written: bool
    closest_voices: float | None = None  # the highest similarity of two speakers' turns

    @property
    def words(self) -> frozenset[str]:
        """Its turns' texts and its options. Two items with the same ones are repeats."""
        return frozenset([*(turn.text for turn in self.turns), *self.options])


def divide(rows: pa.Table, sources: Sequence[AudioSource], shard_bytes: float) -> Iterator[slice]:
    """Cuts rows into shards of about `shard_bytes`. No shard is empty, and none parts a pair."""
    pairs, first, size = column(rows, "pair_id"), 0, 0.0
    for place, (pair, source) in enumerate(zip(pairs, sources, strict=True)):
        if place > first and size >= shard_bytes and not (pair and pair == pairs[place - 1]):
            yield slice(first, place)
            first, size = place, 0.0
        size += source.estimated_bytes
    if pairs:
        yield slice(first, len(pairs))


def audio_keys(rows: pa.Table) -> list[str]:
    """A key for each row, equal where rows share most of their audio: a clip, or else a pair."""
    return column(rows, "clip_id" if "clip_id" in rows.column_names else "pair_id")


def write_shard(shard: Shard) -> StoredShard:
    """Renders the rows' audio and writes the file, which appears whole or not at all."""
    schema, texts = data_schema(shard.preset), text_columns(shard.preset)
    audio_columns = [field.name for field in schema if field.type == AUDIO]
    flacs = shard.sources[0].render(shard.rows, shard.sources, Cache(shard.cache), shard.threads)
    rows = (
        _with_audio(text, own)
        for text, own in zip(shard.rows.select(texts).to_pylist(), flacs, strict=True)
    )
    md5s, size = dict[str, str](), 0
    with replacing(shard.path) as temporary:
        with pq.ParquetWriter(temporary, schema, write_statistics=texts, **_COMPRESSION) as writer:
            for group in _row_groups(rows, audio_keys(shard.rows), audio_columns):
                writer.write_table(pa.Table.from_pylist(group, schema))
                md5s |= {row["question_id"]: stated_md5(row["audio"]["bytes"]) for row in group}
                size += sum(len(row["audio"]["bytes"]) for row in group)
        sha256 = file_sha256(temporary)
    return StoredShard(shard.path, sha256, md5s, size / len(md5s))


def stored_take(cache: Cache, fitted_key: str) -> Samples:
    """The fitted take under this key, which the cache must still hold."""
    if (take := cache.read_audio(FITTED_STAGE, fitted_key)) is None:
        raise BuildError("Speech that a row needs is missing from the cache. Run the build again.")
    return take


@contextmanager
def opened_parquet(file: Path) -> Iterator[pq.ParquetFile]:
    """Opens a parquet file, and turns any damage met inside the block into one error."""
    try:
        with pq.ParquetFile(file, pre_buffer=False) as parquet:
            yield parquet
    except (pa.ArrowException, OSError, LookupError, UnicodeDecodeError) as error:
        raise UnreadableError(
            f"{file}: is not readable parquet ({error}). If it is a Git LFS pointer, download the "
            "file."
        ) from error


def shard_rows(file: Path, columns: list[str] | None = None) -> Iterator[Cell]:
    """Each row of a shard, with one row group in memory at a time."""
    with opened_parquet(file) as parquet:
        yield from _rows_in(parquet, columns)


def flac_in(cell: Cell | None) -> bytes | None:
    """The bytes in a cell of an audio column, or None if it is null."""
    return None if cell is None else cell["bytes"]


def read_rows(file: Path) -> pa.Table:
    """Reads the records of `hear` or `cash`, from a release's parquet file or a plan."""
    rows = _read_records(file, RowRecord, RECORD_SCHEMA)
    for record in first_of_each(rows, columns(rows, "taxonomy", "subtaxonomy", "task_name")):
        if not record.names_a_task:
            raise UnreadableError(f"{file}: {record.question_id} has an unknown task.")
    return rows


def read_items(file: Path) -> pa.Table:
    """Reads the records of a transfer benchmark, from a release's parquet file or a plan."""
    return _read_records(file, ItemRecord, ITEM_SCHEMA)


def write_records(file: Path, rows: pa.Table) -> None:
    """Writes `meta/rows.parquet`. The same rows always give the same bytes."""
    file.parent.mkdir()
    if "language" in rows.column_names and rows["language"].null_count == len(rows):
        rows = rows.drop_columns("language")  # an English release has no such column
    with pq.ParquetWriter(file, rows.schema, compression="zstd") as writer:
        for first in range(0, len(rows), _RECORDS_A_GROUP):
            # In one piece, so that the bytes do not depend on how the table was put together.
            writer.write_table(rows.slice(first, _RECORDS_A_GROUP).combine_chunks())


class _HashedFile(io.FileIO):
    """Hashes what a reader takes and what it skips, as long as the reader only moves forward."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._hash, self._hashed = hashlib.sha256(), 0

    def read(self, size: int | None = -1) -> bytes:
        self._hash_up_to(start := self.tell())
        self.seek(start)
        data = super().read(size)
        self._take_in(data[self._hashed - start :])
        return data

    def sha256(self) -> str:
        self._hash_up_to(self.seek(0, io.SEEK_END))
        return self._hash.hexdigest()

    def _hash_up_to(self, position: int) -> None:
        self.seek(self._hashed)
        while data := super().read(min(max(0, position - self._hashed), MEBIBYTE)):
            self._take_in(data)

    def _take_in(self, data: bytes) -> None:
        self._hash.update(data)
        self._hashed += len(data)


def _rows_in(parquet: pq.ParquetFile, columns: list[str] | None) -> Iterator[Cell]:
    for group in range(parquet.num_row_groups):
        yield from parquet.read_row_group(group, columns, use_threads=False).to_pylist()


def _with_audio(text: Cell, flacs: Flacs) -> Cell:
    name, (prompt, *options) = text["question_id"], flacs
    row = text | {"audio": {"bytes": prompt, "path": f"{name}.flac"}}
    for each, option in zip(OPTION_AUDIO_COLUMNS, options, strict=False):
        row[each] = {"bytes": option, "path": f"{name}_{each[-1]}.flac"}
    if options:
        row["answer_audio"] = row[OPTION_AUDIO_COLUMNS[text["answer_idx"]]]
    return row


def _row_groups(
    rows: Iterable[Cell], keys: Sequence[str], audio_columns: Sequence[str]
) -> Iterator[list[Cell]]:
    """Cuts a shard's rows into row groups. Rows with one of the `audio_keys` stay together."""
    group: list[Cell] = []
    size = 0
    for _, run in groupby(zip(keys, rows, strict=True), itemgetter(0)):
        earlier, earlier_size = len(group), size
        for _, row in run:
            row_size = sum(len(row[name]["bytes"]) for name in audio_columns if row.get(name))
            if earlier and size + row_size > _ROW_GROUP_BYTES:
                yield group[:earlier]
                group, size, earlier = group[earlier:], size - earlier_size, 0
            if group and size + row_size > _MOST_ROW_GROUP_BYTES:
                yield group
                group, size = [], 0
            group.append(row)
            size += row_size
    yield group


def _read_records(file: Path, model: type[BaseModel], schema: pa.Schema) -> pa.Table:
    if file.suffix != ".parquet":
        return table_of(_read_lines(file, model), schema)
    with opened_parquet(file) as parquet:
        batches = parquet.iter_batches(_RECORDS_A_GROUP, use_threads=False)
        rows = pa.Table.from_batches([_in_columns(schema, batch) for batch in batches], schema)
    for name, field in model.model_fields.items():
        if rows[name].null_count and NoneType not in get_args(field.annotation):
            raise UnreadableError(f"{file}: does not hold row records (a row has no {name}).")
    return rows


def _in_columns(schema: pa.Schema, batch: pa.RecordBatch) -> pa.RecordBatch:
    """A column or a field that an earlier hearbuild did not write is null."""
    written = set(batch.schema.names)
    arrays = [batch[n] if n in written else pa.nulls(len(batch)) for n in schema.names]
    return pa.record_batch(arrays, names=schema.names).cast(schema)


def _read_lines(file: Path, model: type[BaseModel]) -> Iterator[BaseModel]:
    with file.open("rb") as lines:
        for number, line in enumerate(lines, start=1):
            try:
                if line.strip():
                    yield model.model_validate_json(line.removeprefix(b"\xef\xbb\xbf"))
            except ValidationError as error:
                raise UnreadableError(
                    f"{file}, line {number}: is not a row record ({first_fault(error)})."
                ) from error
