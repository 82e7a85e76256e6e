"""What differs between a release of clips and one of a transfer benchmark, once it is written."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic

import pyarrow as pa

from hearbuild.corpora.restrictions import Withdrawal, Withdrawals
from hearbuild.evaluation.audit.report import AuditReport
from hearbuild.release.fingerprints import SourceFingerprint
from hearbuild.release.manifest import Counts, Manifest
from hearbuild.release.released import Record, Released
from hearbuild.storage.workfolder import WorkFolder


@dataclass(frozen=True)
class Removal(Generic[Record]):
    """All that a takedown has to remove from one work folder."""

    request: Withdrawal | None  # None if every name has been taken down before
    found: list[str]  # the full ids that the names stand for
    spared: Sequence[Record]  # the rows that do not hold them
    kept: Sequence[Record]  # of those, the rows that stay after balancing
    files: Iterable[Path]  # cached and derived
    prune_logs: Callable[[], None]
    sources: list[SourceFingerprint] = field(default_factory=list)  # of the kept rows
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class ReleaseKind(Generic[Record]):
    """Writing, verifying, auditing and taking down are the same for all presets, given these."""

    read: Callable[[Path], list[Record]]
    """The records of a plan, a release, or a work folder."""
    schema: pa.Schema
    """Of `meta/rows.parquet`."""
    count: Callable[[Sequence[Record]], Counts]
    audit: Callable[[Sequence[Record], int], AuditReport]
    """Runs the blind solvers, given a seed for their folds."""
    card: Callable[[Path, Manifest, Sequence[Record], AuditReport, WorkFolder], str]
    """Given the folder with the shards."""
    check: Callable[[Path, Sequence[Record], Manifest, Sequence[str]], Iterable[str]]
    """The problems of a release's records and shards, given the user's plug-ins."""
    find_removal: Callable[
        [WorkFolder, Released[Record], Withdrawals, Sequence[str], Sequence[str]], Removal[Record]
    ]
    """Given the speakers and the recordings that a takedown names."""
