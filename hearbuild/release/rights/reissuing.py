"""A new version of a release, with only some of its rows. It needs no corpus and no cache."""

import shutil
from collections.abc import Collection, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from hearbuild.evaluation.audit import audit
from hearbuild.planning.records import RowRecord
from hearbuild.release.fingerprints import public_keys
from hearbuild.release.finishing import replacing_folder, seal
from hearbuild.release.layout import AUDIO, data_schema, shard_name
from hearbuild.release.manifest import Counts, Manifest
from hearbuild.release.reading import shard_files
from hearbuild.release.rights.copies import link_or_copy
from hearbuild.release.rights.provenance import Provenance
from hearbuild.storage.hashing import file_sha256


def reissue(
    release: Path, manifest: Manifest, kept: Sequence[RowRecord], heard: Provenance, version: int
) -> None:
    """With no row left there is no release, since a loader cannot open an empty one."""
    with replacing_folder(release) as folder:
        if kept:
            files = copy_shards(release, folder, manifest, {row.question_id for row in kept})
            used = {heard.clips[row.clip_id].recording for row in kept}
            used.update(key for row in kept for key in heard.rows[row.question_id].recordings)
            public = {alias for key in used for alias in public_keys(key)}
            changes = {
                "release_version": version,
                "counts": Counts.of(kept),
                "sources": [source for source in manifest.sources if source.key in public],
                "files": files,
            }
            voices = {clip_id: clip.speakers for clip_id, clip in heard.clips.items()}
            seal(folder, manifest.model_copy(update=changes), kept, voices, {}, lambda: audit(kept))
    if not kept:
        shutil.rmtree(release)


def copy_shards(
    release: Path, folder: Path, manifest: Manifest, kept: Collection[str]
) -> dict[str, str]:
    masks = {
        file: [name in kept for name in pq.read_table(file, columns=["question_id"])[0].to_pylist()]
        for file in shard_files(release)
    }
    files = [file for file, mask in masks.items() if any(mask)]
    (folder / "data").mkdir()
    hashes = {}
    for number, file in enumerate(files):
        name = shard_name(manifest.split, number, len(files))
        known = manifest.files.get(f"data/{file.name}")
        if known and all(masks[file]):
            link_or_copy(file, folder / name)
            hashes[name] = known
        else:
            _filter_shard(file, folder / name, masks[file], data_schema(manifest.preset))
            hashes[name] = file_sha256(folder / name)
    return hashes


def _filter_shard(file: Path, copy: Path, mask: Sequence[bool], schema: pa.Schema) -> None:
    texts = [field.name for field in schema if field.type != AUDIO]
    options = {"compression": "none", "use_dictionary": False, "write_statistics": texts}
    with pq.ParquetFile(file) as parquet, pq.ParquetWriter(copy, schema, **options) as writer:
        start = 0
        for group in range(parquet.num_row_groups):
            own = mask[start : start + parquet.metadata.row_group(group).num_rows]
            start += len(own)
            if any(own):
                writer.write_table(parquet.read_row_group(group).filter(own).cast(schema))
