"""Changing a finished release behind its back."""

import json

import pyarrow as pa
import pyarrow.parquet as pq

from hearbuild.storage.hashing import file_sha256


def edit_rows(release, pattern, edit):
    """`edit` changes a row in place, or returns "drop"."""
    for file in release.glob(pattern):
        table = pq.read_table(file)
        rows = [row for row in table.to_pylist() if edit(row) != "drop"]
        pq.write_table(pa.Table.from_pylist(rows, table.schema), file, compression="none")


def edit_manifest(release, edit):
    manifest = json.loads((release / "manifest.json").read_text())
    edit(manifest)
    (release / "manifest.json").write_text(json.dumps(manifest))


def reseal(release):
    """Makes the hashes right again, so that only a deeper check can find the damage."""
    edit_manifest(
        release, lambda m: m["files"].update({n: file_sha256(release / n) for n in m["files"]})
    )
