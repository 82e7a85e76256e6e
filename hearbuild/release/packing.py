"""From chosen rows to the shards of a release."""

import json
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from hearbuild.evaluation.audit import audit
from hearbuild.models.registry import ModelChoice
from hearbuild.parallel import in_background
from hearbuild.planning.records import RowRecord, SwapRecord
from hearbuild.planning.rows import Row, Swap
from hearbuild.release.finishing import finish_release, replacing_folder
from hearbuild.release.layout import SPLITS, shard_name
from hearbuild.release.shards import PackedRow, Shard, divide, estimated_bytes, shard_key
from hearbuild.settings import Settings
from hearbuild.storage.files import write_json
from hearbuild.storage.hashing import file_sha256
from hearbuild.storage.spill import DiskList
from hearbuild.storage.workfolder import WorkFolder
from hearbuild.synthesis.requests import Speech
from hearbuild.synthesis.swaps import SwapResult
from hearbuild.timeline import Recording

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
    packed: Iterable[PackedRow],
    sources: Sequence[Recording],
    settings: Settings,
    models: ModelChoice,
    work: WorkFolder,
    write_shards: WriteShards,
) -> None:
    records: DiskList[RowRecord] = DiskList()
    parts: dict[str, DiskList[PackedRow]] = {}
    for rows in divide(packed, settings.release.shard_megabytes * 1e6):
        part = parts[shard_key(settings.preset, rows)] = DiskList(records.spill)
        for row in rows:
            part.append(row)
            records.append(row.record)
    auditing = in_background(lambda: audit(records))  # it needs no audio
    split, kept = SPLITS[settings.preset], KeptShards(work)
    names = {key: shard_name(split, n, len(parts)) for n, key in enumerate(parts)}
    with replacing_folder(work.release) as folder:
        kept.keep_only(parts, audio=True)
        done = {key: found for key in parts if (found := kept.find(key))}
        shards = [
            Shard(kept.path(key), settings.preset, rows, work.cache)
            for key, rows in parts.items()
            if key not in done
        ]
        for path, sha256 in write_shards(shards):
            done[path.stem] = path, sha256
            kept.note(path.stem, names[path.stem], sha256)
        (folder / "data").mkdir()
        for key, (path, _) in done.items():
            kept.place(path, folder / names[key])
        hashes = {folder / names[key]: sha256 for key, (_, sha256) in done.items()}
        finish_release(folder, hashes, records, sources, settings, models, work, auditing.result)
    for key, (_, sha256) in done.items():
        kept.note(key, names[key], sha256)  # a shard that was kept may have a new number
    kept.keep_only(parts, audio=False)


_FORMAT_VERSION = 1


@dataclass(frozen=True)
class KeptShards:
    """A note for each shard, by a hash of what decides it. Audio lies here only while packing."""

    work: WorkFolder

    @property
    def folder(self) -> Path:
        return self.work.root / ".packing"

    def path(self, key: str) -> Path:
        return self.folder / f"{key}.parquet"

    def note(self, key: str, name: str, sha256: str) -> None:
        """`name` is the shard's path in the release."""
        note = {"format_version": _FORMAT_VERSION, "name": name, "sha256": sha256}
        write_json(self.path(key).with_suffix(".json"), note)

    def find(self, key: str) -> tuple[Path, str] | None:
        """The finished shard and its SHA-256, if it is still as it was written."""
        try:
            note = json.loads(self.path(key).with_suffix(".json").read_bytes())
            for path in (self.path(key), self.work.release / note["name"]):
                if path.is_file() and file_sha256(path) == note["sha256"]:
                    return path, note["sha256"]
        except (OSError, ValueError, KeyError, TypeError):
            pass
        return None

    def place(self, shard: Path, target: Path) -> None:
        try:
            target.hardlink_to(shard)
        except OSError:  # some file systems have no hard links
            (shutil.move if shard.parent == self.folder else shutil.copyfile)(shard, target)

    def keep_only(self, keys: Collection[str], *, audio: bool) -> None:
        """Deletes all but the notes of these keys and, if `audio`, their shards."""
        kept = (".json", ".parquet") if audio else (".json",)
        for path in self.folder.glob("*"):
            if path.stem not in keys or path.suffix not in kept:
                path.unlink(missing_ok=True)
