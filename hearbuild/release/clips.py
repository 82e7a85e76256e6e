"""A release of clips from corpora: the presets `hear` and `cash`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from hearbuild.evaluation.audit import audit
from hearbuild.evaluation.audit.report import AuditReport
from hearbuild.planning.records import RowRecord
from hearbuild.release.card import render_card
from hearbuild.release.kind import ReleaseKind
from hearbuild.release.layout import RECORD_SCHEMA
from hearbuild.release.manifest import Counts, Manifest
from hearbuild.release.reading import read_records
from hearbuild.release.rights.provenance import Provenance
from hearbuild.release.rights.removal import find_removal
from hearbuild.release.splice_audit import detect_in_release
from hearbuild.release.verify.records import check_records
from hearbuild.release.verify.shards import check_shards
from hearbuild.storage.workfolder import WorkFolder


def _card(
    folder: Path,
    manifest: Manifest,
    records: Sequence[RowRecord],
    audited: AuditReport,
    work: WorkFolder,
) -> str:
    voices = {clip_id: clip.speakers for clip_id, clip in Provenance.read(work).clips.items()}
    detection = detect_in_release(folder, records)
    return render_card(manifest, records, detection, voices, audited.as_markdown())


def _check(
    release: Path, records: Sequence[RowRecord], manifest: Manifest, plugins: Sequence[str]
) -> Iterator[str]:
    yield from check_records(records, manifest, plugins)
    yield from check_shards(release, records, manifest)


CLIP_RELEASE = ReleaseKind(
    read_records, RECORD_SCHEMA, Counts.of, audit, _card, _check, find_removal
)
