"""The records, card and manifest that make shards a release, which appears whole or not at all."""

import shutil
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from hearbuild import __version__
from hearbuild.corpora.withdrawals import Withdrawals
from hearbuild.evaluation.audit import AuditReport
from hearbuild.gates.rules import Thresholds
from hearbuild.models.engines import engine_plugin
from hearbuild.models.registry import ModelChoice
from hearbuild.planning.records import RowRecord
from hearbuild.plugins import load_plugin
from hearbuild.release.card import render_card
from hearbuild.release.fingerprints import public_id, sources_of
from hearbuild.release.layout import CARD_FILE, RECORD_SCHEMA, RECORDS_FILE, SPLITS
from hearbuild.release.manifest import (
    MANIFEST_FILE,
    Counts,
    Manifest,
    ModelEntry,
    PluginEntry,
    public_settings,
)
from hearbuild.release.splice_audit import detect_in_release
from hearbuild.release.task_table import ClipVoices
from hearbuild.settings import Settings
from hearbuild.storage.files import write_json
from hearbuild.storage.hashing import file_sha256
from hearbuild.storage.workfolder import WorkFolder
from hearbuild.timeline import Recording, Span

_RECORDS_A_GROUP = 500


def finish_release(
    folder: Path,
    hashes: Mapping[Path, str],
    records: Sequence[RowRecord],
    sources: Sequence[Recording],
    settings: Settings,
    models: ModelChoice,
    work: WorkFolder,
    audited: Callable[[], AuditReport],
) -> None:
    """`hashes` has the SHA-256 of each shard in `folder`."""
    manifest = new_manifest(folder, hashes, Counts.of(records), settings, models, work)
    manifest.sources = sources_of(sources, work.root)
    aliases = {each.key: name for each in sources if (name := public_id(each)) != each.id}
    seal(folder, manifest, records, _clip_voices(records, sources), aliases, audited)


def new_manifest(
    folder: Path,
    hashes: Mapping[Path, str],
    counts: Counts,
    settings: Settings,
    models: ModelChoice,
    work: WorkFolder,
) -> Manifest:
    """With the shards, and no sources yet."""
    return Manifest(
        release_version=Withdrawals.of(work.root).release_version,
        hearbuild_version=__version__,
        preset=settings.preset,
        split=SPLITS[settings.preset],
        settings=public_settings(settings),
        models={
            role: ModelEntry.of(getattr(models, role))
            for role in ("engine", "verifier", "transcriber")
        },
        engine_licence=engine_plugin(models.engine.kind).licence,
        gates=Thresholds.of(settings),
        plugins=[PluginEntry.of(load_plugin(source), counts) for source in settings.plugins],
        counts=counts,
        sources=[],
        files={path.relative_to(folder).as_posix(): hashes[path] for path in sorted(hashes)},
    )


def _recording_of(record: RowRecord) -> str:
    return f"{record.source_corpus}/{record.recording_id}"


def _clip_voices(records: Sequence[RowRecord], sources: Sequence[Recording]) -> ClipVoices:
    clips: dict[str, dict[str, Span]] = defaultdict(dict)
    for record in records:
        clips[_recording_of(record)][record.clip_id] = Span(record.clip_start, record.clip_end)
    voices = {}
    for recording in (each for each in sources if each.key in clips):
        said = [(utterance.start, utterance.speaker) for utterance in recording.utterances]
        for clip_id, (start, end) in clips[recording.key].items():
            within = said[bisect_left(said, (start,)) : bisect_left(said, (end,))]
            voices[clip_id] = {recording.voice_id(speaker) for _, speaker in within}
    return voices


def seal(
    folder: Path,
    manifest: Manifest,
    records: Sequence[RowRecord],
    voices: ClipVoices,
    aliases: Mapping[str, str],
    audited: Callable[[], AuditReport],
) -> None:
    """Adds records, card and manifest to the shards, which `manifest.files` lists already."""
    rows = (
        record.model_dump()
        | {"recording_id": aliases.get(_recording_of(record), record.recording_id)}
        for record in records
    )
    write_records(folder, rows, RECORD_SCHEMA, manifest)
    report = audited()  # before the detector: two threads must not import scikit-learn at once
    card = render_card(manifest, records, detect_in_release(folder, records), voices, report)
    write_card_and_manifest(folder, card, manifest)


def write_card_and_manifest(folder: Path, card: str, manifest: Manifest) -> None:
    (folder / CARD_FILE).write_bytes(card.encode())
    manifest.files[CARD_FILE] = file_sha256(folder / CARD_FILE)
    write_json(folder / MANIFEST_FILE, manifest.model_dump(mode="json"))


def write_records(
    folder: Path, rows: Iterator[dict[str, Any]], schema: pa.Schema, manifest: Manifest
) -> None:
    path = folder / RECORDS_FILE
    path.parent.mkdir()
    with pq.ParquetWriter(path, schema, compression="zstd") as writer:
        while group := list(islice(rows, _RECORDS_A_GROUP)):
            writer.write_table(pa.Table.from_pylist(group, schema))
    manifest.files[RECORDS_FILE] = file_sha256(path)


def restore_folder(target: Path) -> None:
    """After a process was killed between the two renames of `replacing_folder`."""
    old = target.with_name(f".{target.name}.old")
    if old.exists() and not target.exists():
        old.rename(target)


@contextmanager
def replacing_folder(target: Path) -> Iterator[Path]:
    new, old = (target.with_name(f".{target.name}.{age}") for age in ("new", "old"))
    restore_folder(target)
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
        restore_folder(target)
        shutil.rmtree(new, ignore_errors=True)
