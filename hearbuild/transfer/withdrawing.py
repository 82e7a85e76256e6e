"""Taking a speaker who withdraws out of a transfer benchmark, its cache and later builds."""

import shutil
from collections.abc import Collection, Sequence
from pathlib import Path

from pydantic import Field

from hearbuild.corpora.naming import Names
from hearbuild.corpora.withdrawals import (
    RightsFile,
    Withdrawal,
    Withdrawals,
    read_stored,
    rights_folder,
)
from hearbuild.errors import InputError
from hearbuild.release.finishing import replacing_folder, restore_folder
from hearbuild.release.layout import RECORDS_FILE
from hearbuild.release.manifest import read_manifest
from hearbuild.release.reading import read_as, work_folder_of
from hearbuild.release.rights.purge import cache_labels, drop_lines
from hearbuild.release.rights.reissuing import copy_shards
from hearbuild.release.rights.takedown import Takedown, log_takedown
from hearbuild.release.rights.target import check_found
from hearbuild.storage.workfolder import WorkFolder
from hearbuild.transfer.records import ItemRecord, counts_of
from hearbuild.transfer.releasing import seal_benchmark
from hearbuild.transfer.voices import Bank


class _Register(RightsFile):
    """Private. A release knows a speaker of a bank only by an id, which a new file changes."""

    ids: dict[str, list[str]] = Field(default_factory=dict)  # by name

    @classmethod
    def of(cls, work: WorkFolder) -> "_Register":
        return read_stored(cls, _register_path(work)) or cls()


def _register_path(work: WorkFolder) -> Path:
    return rights_folder(work.root) / "voices.json"


def heed_bank(work: WorkFolder, bank: Bank) -> list[str]:
    """Before any take is made: notes who is who, and takes down those who no longer consent."""
    register = _Register.of(work)
    refusing, gone = Names(bank.refusing), Withdrawals.of(work.root).speakers
    withdrawn = [name for name in register.ids if name in refusing and name not in gone]
    for speaker in bank.speakers:
        register.ids[speaker.name] = sorted({speaker.id, *register.ids.get(speaker.name, ())})
    register.write(_register_path(work))
    if not withdrawn:
        return []
    done = _take_down(work, withdrawn, dry_run=False)
    return [
        f"Took down {', '.join(withdrawn)}, as the bank says: {done.rows_heard} rows and "
        f"{done.files} cached files. Copies of the release elsewhere are yours to replace."
    ]


def take_down_voices(
    folder: Path, speakers: Sequence[str], recordings: Sequence[str], dry_run: bool = False
) -> Takedown:
    """With no names, finishes a takedown that was interrupted."""
    if (work := work_folder_of(folder)) is None:
        raise InputError(f"{folder}: is not a hearbuild work folder. Name a build's --out.")
    if recordings:
        raise InputError("A transfer benchmark has no recordings. Name a voice with --speaker.")
    with work.locked():
        return _take_down(work, speakers, dry_run)


def _take_down(work: WorkFolder, typed: Sequence[str], dry_run: bool) -> Takedown:
    restore_folder(work.release)
    ledger, known = Withdrawals.of(work.root), _Register.of(work).ids
    check_found("--speaker", typed, {*known, *(i for ids in known.values() for i in ids)}, ())
    unfinished = [name for each in ledger.takedowns if not each.finished for name in each.speakers]
    if not (asked := Names([*typed, *unfinished])):
        raise InputError("Name whom to take down, with --speaker NAME.")
    found = [name for name, ids in known.items() if any(each in asked for each in (name, *ids))]
    voices = {voice for name in found for voice in known[name]}
    if new := tuple(Names(found).other_than(ledger.speakers)):
        ledger.takedowns.append(Withdrawal(speakers=new, fingerprints=tuple(sorted(voices))))
    has_release = work.release.is_dir()
    records = read_as(ItemRecord, work.release / RECORDS_FILE) if has_release else []
    # Twins have the same cast, so a pair goes whole.
    kept = [row for row in records if voices.isdisjoint(turn.speaker for turn in row.turns)]
    files = [
        file
        for file, labels in cache_labels(work).items()
        if labels is None or not voices.isdisjoint(labels.voices)
    ]
    if not dry_run:
        log_takedown(work, ledger, len(records) - len(kept), len(kept))
        ledger.save(work.root)
        _purge(work, files, voices)
        if has_release:
            _reissue(work.release, kept, ledger.release_version)
        ledger.takedowns = [each.model_copy(update={"finished": True}) for each in ledger.takedowns]
        ledger.save(work.root)
    return Takedown(
        found=found,
        rows_heard=len(records) - len(kept),
        rows_for_balance=0,
        rows_left=len(kept),
        files=len(files),
        release=work.release if kept else None,
        release_version=ledger.release_version,
        copies=[],
        notes=[],
    )


def _purge(work: WorkFolder, files: Sequence[Path], voices: Collection[str]) -> None:
    for file in files:
        file.unlink(missing_ok=True)
    for age in ("old", "new"):
        shutil.rmtree(work.root / f".release.{age}", ignore_errors=True)
    drop_lines(work.takes, lambda line: line["speaker"] in voices)
    drop_lines(work.plan, lambda line: any(turn["speaker"] in voices for turn in line["turns"]))


def _reissue(release: Path, kept: Sequence[ItemRecord], version: int) -> None:
    if not kept:
        shutil.rmtree(release)
        return
    manifest = read_manifest(release)
    with replacing_folder(release) as folder:
        files = copy_shards(release, folder, manifest, {row.question_id for row in kept})
        changes = {"release_version": version, "counts": counts_of(kept), "files": files}
        seal_benchmark(folder, manifest.model_copy(update=changes), kept)
