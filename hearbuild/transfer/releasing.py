"""From spoken rows to a release."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from hearbuild.audio.io import encode_flac
from hearbuild.errors import BuildError
from hearbuild.models.registry import ModelChoice
from hearbuild.models.tts.stock import STOCK_LICENCE
from hearbuild.release.card import AGREEMENT, card_header, ran_published_gates, render
from hearbuild.release.finishing import (
    new_manifest,
    replacing_folder,
    write_card_and_manifest,
    write_records,
)
from hearbuild.release.layout import SPLITS, data_schema, shard_name
from hearbuild.release.manifest import Manifest
from hearbuild.release.shards import FLAC_BYTES_A_SECOND, Cell, divide, write_cells
from hearbuild.settings import Settings
from hearbuild.settings.transfer import Condition
from hearbuild.storage.cache import Cache
from hearbuild.storage.workfolder import WorkFolder
from hearbuild.synthesis.swaps import FITTED_STAGE
from hearbuild.transfer.auditing import audit_items
from hearbuild.transfer.mixing import mix
from hearbuild.transfer.records import ITEM_SCHEMA, ItemRecord, counts_of

_TITLES = {"wdyl": "What Do You Like", "exam": "Listening exam", "fts": "Find the Spy"}


@dataclass(frozen=True)
class SpokenRow:
    record: ItemRecord
    fitted_keys: tuple[str, ...]  # of each turn

    @property
    def estimated_bytes(self) -> float:
        return self.record.seconds * FLAC_BYTES_A_SECOND

    @property
    def follows_its_twin(self) -> bool:
        return self.record.variant == "b"


@dataclass(frozen=True)
class ItemShard:
    path: Path
    rows: Sequence[SpokenRow]
    cache: Path


def write_item_shard(shard: ItemShard) -> tuple[Path, str]:
    schema = data_schema(shard.rows[0].record.benchmark)
    return write_cells(shard.path, schema, _rendered(shard.rows, Cache(shard.cache)))


def _rendered(rows: Iterable[SpokenRow], cache: Cache) -> Iterator[Cell]:
    for row in rows:
        record, stored = row.record, (cache.read_audio(FITTED_STAGE, k) for k in row.fitted_keys)
        takes = [take for take in stored if take is not None]
        if len(takes) < len(record.turns):
            raise BuildError(f"A take of {record.question_id} left the cache. Run the build again.")
        audio = {"bytes": encode_flac(mix(record, takes)), "path": f"{record.question_id}.flac"}
        yield record.model_dump(exclude={"turns"}) | {"audio": audio}


def write_benchmark(
    rows: Sequence[SpokenRow],
    settings: Settings,
    models: ModelChoice,
    work: WorkFolder,
    write_shards: Callable[[Sequence[ItemShard]], Iterable[tuple[Path, str]]],
) -> None:
    records, split = [row.record for row in rows], SPLITS[settings.preset]
    parts = list(divide(rows, settings.release.shard_megabytes * 1e6))
    with replacing_folder(work.release) as folder:
        shards = [
            ItemShard(folder / shard_name(split, number, len(parts)), part, work.cache)
            for number, part in enumerate(parts)
        ]
        hashes = dict(write_shards(shards))
        manifest = new_manifest(folder, hashes, counts_of(records), settings, models, work)
        if not settings.transfer.voice_bank:
            manifest.engine_licence = STOCK_LICENCE
        seal_benchmark(folder, manifest, records)


def seal_benchmark(folder: Path, manifest: Manifest, records: Sequence[ItemRecord]) -> None:
    """Adds records, card and manifest to the shards, which `manifest.files` lists already."""
    write_records(folder, (record.model_dump() for record in records), ITEM_SCHEMA, manifest)
    title = manifest.settings["release"]["title"] or _TITLES[manifest.preset]
    is_cloned = bool(manifest.settings["transfer"]["voice_bank"])
    conditions = (str(Condition(r.condition, r.level_db)) for r in records if r.variant == "a")
    card = render(
        "transfer.md.jinja",
        manifest,
        header=card_header(manifest, title, gated=is_cloned),
        title=title,
        is_cloned=is_cloned,
        voices=len({turn.speaker for record in records for turn in record.turns}),
        casts=len({record.cast_id for record in records}),
        mean_seconds=sum(record.seconds for record in records) / len(records),
        conditions=Counter(conditions),
        model_written=all(record.model_written for record in records),
        published_gates=ran_published_gates(manifest),
        audit=audit_items(records).as_markdown(),
        agreement=AGREEMENT,
    )
    write_card_and_manifest(folder, card, manifest)
