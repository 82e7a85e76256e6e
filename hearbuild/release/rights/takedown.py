"""Removing a speaker or a recording from a work folder and its release.

The request is stored first and marked finished last. Each step between can be run again, and no
build, regeneration or export starts until all have.
"""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from hearbuild.corpora.restrictions import RightsFile, Withdrawals, read_stored, rights_folder
from hearbuild.errors import InputError
from hearbuild.release.dataset import ReleaseKind
from hearbuild.release.packing import write_release
from hearbuild.release.released import Record, Released
from hearbuild.storage.disk import replacing_folder, restore_folder
from hearbuild.storage.files import read_jsonl, write_jsonl
from hearbuild.storage.hashing import digest
from hearbuild.storage.workfolder import WorkFolder

Kind = Literal["export", "regenerated folder", "folder regenerated from"]


class Copy(RightsFile):
    kind: Kind
    path: str


def note_copy(work: WorkFolder, kind: Kind, path: Path) -> list[str]:
    """A file each, so that it needs no lock. Gives a note if the folder is read-only."""
    file = rights_folder(work.root) / "copies" / f"{digest(kind, str(path))}.json"
    try:
        Copy(kind=kind, path=str(path)).write(file)
    except OSError as error:
        return [
            f"{work.root} cannot be written ({error.strerror}), so a takedown there will not "
            f"list {path}."
        ]
    return []


def copies_of(work: WorkFolder) -> list[Copy]:
    copies = []
    for file in rights_folder(work.root).glob("copies/*.json"):
        try:
            copies.append(read_stored(Copy, file))
        except InputError:
            copies.append(Copy(kind="export", path=f"unknown, since {file} is damaged"))
    return sorted(filter(None, copies), key=lambda copy: (copy.kind, copy.path))


@dataclass(frozen=True)
class Takedown:
    found: list[str]  # the full ids that the names stand for
    rows_heard: int  # with their twins
    rows_for_balance: int
    rows_left: int
    files: int
    release: Path | None  # None if no row is left
    release_version: int
    copies: list[Copy]
    notes: list[str]


def take_down(
    kind: ReleaseKind[Record],
    work: WorkFolder,
    speakers: Sequence[str],
    recordings: Sequence[str],
    dry_run: bool = False,
) -> Takedown:
    """The caller holds the folder's lock. With no names, finishes an interrupted takedown."""
    restore_folder(work.release)
    withdrawals, released = Withdrawals.of(work.root), Released.read(work.release, kind.read)
    removal = kind.find_removal(work, released, withdrawals, speakers, recordings)
    withdrawals.takedowns += [removal.request] if removal.request else []
    files, kept = set(removal.files), removal.kept
    notes = [*removal.notes, *released.notes(())]
    removed = len(released.records) + len(released.ruled_out) - len(kept)
    if not dry_run:
        _log(work, withdrawals, removed, len(kept))
        withdrawals.save(work.root)
        # First, so that a release that cannot be rewritten holds up nothing else.
        for file in files:
            file.unlink(missing_ok=True)
        if (manifest := released.manifest) and not kept:
            with replacing_folder(work.release):
                pass  # At once, so that a kill leaves no half of it.
            work.release.rmdir()  # A loader cannot open an empty one.
        elif manifest and (removed or manifest.release_version < withdrawals.release_version):
            changes = {"release_version": withdrawals.release_version, "sources": removal.sources}
            write_release(
                kind, work, manifest.model_copy(update=changes), released.only(kept, "taken down")
            )
        for name in (".release.old", ".release.new", work.packing.name):
            if (leftover := work.root / name).exists():
                shutil.rmtree(leftover)
        removal.prune_logs()
        withdrawals.takedowns = [
            each.model_copy(update={"finished": True}) for each in withdrawals.takedowns
        ]
        withdrawals.save(work.root)
    return Takedown(
        found=removal.found,
        rows_heard=len(released.records) - len(removal.spared),
        rows_for_balance=len(removal.spared) - len(kept),
        rows_left=len(kept),
        files=len(files),
        release=work.release if kept else None,
        release_version=withdrawals.release_version,
        copies=copies_of(work),
        notes=notes,
    )


def _log(work: WorkFolder, withdrawals: Withdrawals, removed: int, left: int) -> None:
    """Counts only: an id would tell who asked."""
    path = rights_folder(work.root) / "takedowns.jsonl"
    stored = Withdrawals.of(work.root).release_version
    if withdrawals.release_version > stored:
        earlier = [line for line in read_jsonl(path) if line["release_version"] <= stored]
        line = {
            "format_version": 1,
            "date": datetime.now(UTC).date().isoformat(),
            "release_version": withdrawals.release_version,
            "speakers": len(withdrawals.takedowns[-1].speakers),
            "recordings": len(withdrawals.takedowns[-1].recordings),
            "rows_removed": removed,
            "rows_left": left,
        }
        write_jsonl(path, [*earlier, line])
