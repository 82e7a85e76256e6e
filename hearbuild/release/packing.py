"""From chosen rows to a release, which appears whole or not at all."""

import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from hearbuild import __version__
from hearbuild.files import write_json
from hearbuild.hashing import file_sha256
from hearbuild.models.registry import ModelChoice
from hearbuild.planning.rows import Row, Swap
from hearbuild.records import RowRecord, SwapRecord
from hearbuild.release.card import render_card
from hearbuild.release.detecting import detect_in_release
from hearbuild.release.layout import CARD_FILE, RECORD_SCHEMA, RECORDS_FILE, SPLITS
from hearbuild.release.manifest import (
    MANIFEST_FILE,
    Counts,
    Manifest,
    ModelEntry,
    Source,
    public_settings,
)
from hearbuild.release.shards import PackedRow, Shard, divide, estimated_bytes
from hearbuild.settings import Settings
from hearbuild.swapping.gates import Thresholds
from hearbuild.swapping.orders import Speech
from hearbuild.swapping.takes import SwapResult
from hearbuild.timeline import Recording
from hearbuild.workfolder import WorkFolder

_RECORDS_A_GROUP = 2000

WriteShards = Callable[[Sequence[Shard]], Iterable[tuple[Path, str]]]


def packed_rows(
    rows: Sequence[Row],
    results: Mapping[str, SwapResult],
    recordings: Mapping[str, Recording],
    engine: str,
) -> Iterator[PackedRow]:
    swap_of_pair = {row.pair_id: row.swap for row in rows if row.swap}
    for row in rows:
        record, result = RowRecord.of(row), None
        if row.swap:
            result = results[row.swap.id]
            record = record.model_copy(update={"swap": _built(row.swap, result, engine)})
        elif (swap := swap_of_pair.get(row.pair_id)) and (result := results[swap.id].control):
            own_voice = replace(swap, to_speaker=swap.from_speaker)
            record = record.model_copy(update={"control": _built(own_voice, result, engine)})
        reference = row.reference_voice
        yield PackedRow(
            record=record,
            tracks=recordings[row.clip.recording].audio,
            fitted_key=result.takes[-1].fitted_key if result else None,
            reference_voice=Speech.of(reference, recordings) if reference else None,
            option_voices=tuple(Speech.of(voice, recordings) for voice in row.option_voices),
            estimated_bytes=estimated_bytes(row),
        )


def _built(swap: Swap, result: SwapResult, engine: str) -> SwapRecord:
    take = result.winner
    assert take is not None, "a chosen row's swap has passed"
    return SwapRecord(
        utterance=swap.utterance,
        from_speaker=swap.from_speaker,
        to_speaker=swap.to_speaker,
        engine="real" if result.order.recorded else engine,
        mixed=result.order.crosstalk is not None,
        seed=take.seed,
        reviewed=False,
        **asdict(take.scores),
    )


def recordings_heard(rows: Iterable[Row]) -> list[str]:
    """Keys of the recordings that the rows draw on: for a clip, a sample or a cloned voice."""
    keys = set()
    for row in rows:
        keys.add(row.clip.recording)
        keys.update(voice.recording for voice in (row.reference_voice, *row.option_voices) if voice)
        if row.swap:
            keys.add(row.swap.target_recording)
    return sorted(keys)


def write_release(
    rows: Sequence[PackedRow],
    sources: Sequence[Recording],
    settings: Settings,
    models: ModelChoice,
    work: WorkFolder,
    write_shards: WriteShards,
) -> None:
    records = [row.record for row in rows]
    split = SPLITS[settings.preset]
    parts = divide(rows, settings.release.shard_megabytes * 1e6)
    with _replacing_folder(work.release) as folder:
        (folder / "data").mkdir()
        paths = [
            folder / f"data/{split}-{n:05}-of-{len(parts):05}.parquet" for n in range(len(parts))
        ]
        shards = [
            Shard(path, settings.preset, part, work.cache)
            for path, part in zip(paths, parts, strict=True)
        ]
        hashes = dict(write_shards(shards))
        manifest = Manifest(
            hearbuild_version=__version__,
            preset=settings.preset,
            split=split,
            settings=public_settings(settings),
            models={
                role: ModelEntry.of(getattr(models, role))
                for role in ("engine", "verifier", "transcriber")
            },
            gates=Thresholds.of(settings),
            counts=Counts.of(records),
            sources=[Source.of(recording) for recording in sources],
            files={path.relative_to(folder).as_posix(): hashes[path] for path in paths},
        )
        _write_records(folder / RECORDS_FILE, records)
        card = render_card(manifest, records, detect_in_release(folder, records))
        (folder / CARD_FILE).write_bytes(card.encode())
        manifest.files |= {name: file_sha256(folder / name) for name in (RECORDS_FILE, CARD_FILE)}
        write_json(folder / MANIFEST_FILE, manifest.model_dump(mode="json"))


def _write_records(path: Path, records: Sequence[RowRecord]) -> None:
    path.parent.mkdir()
    with pq.ParquetWriter(path, RECORD_SCHEMA, compression="zstd") as writer:
        for start in range(0, len(records), _RECORDS_A_GROUP):
            group = [record.model_dump() for record in records[start : start + _RECORDS_A_GROUP]]
            writer.write_table(pa.Table.from_pylist(group, RECORD_SCHEMA))


@contextmanager
def _replacing_folder(target: Path) -> Iterator[Path]:
    new, old = (target.with_name(f".{target.name}.{age}") for age in ("new", "old"))
    if old.exists() and not target.exists():
        old.rename(target)  # an earlier build was killed between the two renames below
    for leftover in (new, old):
        shutil.rmtree(leftover, ignore_errors=True)
    new.mkdir()
    try:
        yield new
        if target.exists():
            target.rename(old)
        new.rename(target)
        shutil.rmtree(old, ignore_errors=True)
    finally:
        shutil.rmtree(new, ignore_errors=True)
