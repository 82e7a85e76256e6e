"""Removing a speaker or a recording from a work folder and its release.

The request is stored first and marked finished last. Each step between can be run again, and no
build, regeneration or export starts until all have.
"""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from hearbuild.corpora.findings import Findings
from hearbuild.corpora.naming import Names
from hearbuild.corpora.reading import read_source, wanted_sources
from hearbuild.corpora.withdrawals import Withdrawal, Withdrawals, rights_folder
from hearbuild.errors import InputError
from hearbuild.evaluation.audit import audit
from hearbuild.planning.records import RowRecord
from hearbuild.release.fingerprints import file_fingerprint, public_keys
from hearbuild.release.finishing import restore_folder
from hearbuild.release.manifest import Manifest, read_manifest
from hearbuild.release.reading import read_records, work_folder_of
from hearbuild.release.rights.copies import Copy, copies_of
from hearbuild.release.rights.provenance import Provenance, load_provenance, save_for_this_release
from hearbuild.release.rights.purge import (
    CacheSources,
    cache_labels,
    cached_copies,
    lines_of,
    other_copies,
    prune_logs,
    voices_of_clip,
)
from hearbuild.release.rights.rebalancing import entry_name, rebalanced
from hearbuild.release.rights.recovering import recover_heard
from hearbuild.release.rights.reissuing import reissue
from hearbuild.release.rights.target import TakedownTarget, check_found, private_names
from hearbuild.settings import load_settings
from hearbuild.storage.files import write_jsonl
from hearbuild.storage.workfolder import WorkFolder


@dataclass(frozen=True)
class _Contents:
    manifest: Manifest | None  # None if there is no release
    records: list[RowRecord]
    heard: Provenance
    labels: dict[Path, CacheSources | None]
    voices: set[str]
    recordings: set[str]

    @classmethod
    def of(cls, work: WorkFolder) -> "_Contents":
        has_release = work.release.is_dir() and any(work.release.iterdir())
        manifest = read_manifest(work.release) if has_release else None
        records = read_records(work.release) if has_release else []
        heard = load_provenance(work)
        if heard is None or any(record.question_id not in heard.rows for record in records):
            heard = recover_heard(work, records)
        labels = cache_labels(work)
        places = [
            *((each.voices, [key]) for key, each in heard.recordings.items()),
            *(([*each.speakers, *each.others], [each.recording]) for each in heard.clips.values()),
            *((each.voices, each.recordings) for each in heard.rows.values()),
            *(
                (voices_of_clip(line), [line["recording"]])
                for line in lines_of(work.speakers)
                if line["recording"] not in heard.recordings
            ),
            *filter(None, labels.values()),
        ]
        voices = {voice for own, _ in places for voice in own}
        recordings = {key for _, own in places for key in own}
        return cls(manifest, records, heard, labels, voices, recordings)

    @property
    def unread_corpora(self) -> set[str]:
        """Those with a row of which it is not known exactly who is heard in it."""
        heard = self.heard
        return {
            record.source_corpus
            for record in self.records
            if heard.rows[record.question_id].unknown
            or heard.clips[record.clip_id].recording not in heard.recordings
        }

    def fingerprints(self, names: Names, work: WorkFolder) -> list[str]:
        public = {alias for key in self.recordings if key in names for alias in public_keys(key)}
        sources = self.manifest.sources if self.manifest else ()
        released = {source.fingerprint for source in sources if source.key in public}
        return sorted(released.union(_in_corpus(names, work) if names else ()))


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
    folder: Path, speakers: Sequence[str], recordings: Sequence[str], dry_run: bool = False
) -> Takedown:
    """With no names, finishes a takedown that was interrupted."""
    if (work := work_folder_of(folder)) is None:
        raise InputError(f"{folder}: is not a hearbuild work folder. Name a build's --out.")
    with work.locked():
        restore_folder(work.release)
        ledger = Withdrawals.of(work.root)
        unfinished = [each for each in ledger.takedowns if not each.finished]
        if not (unfinished or Names(speakers) or Names(recordings)):
            raise InputError("Name what to take down, with --speaker ID or --recording ID.")
        survey = _Contents.of(work)
        recordings = private_names(recordings, survey.recordings)
        if request := _new_request(ledger, speakers, recordings, survey, work):
            ledger.takedowns.append(request)
        target = TakedownTarget(
            Names([*speakers, *(name for each in unfinished for name in each.speakers)]),
            Names([*recordings, *(name for each in unfinished for name in each.recordings)]),
        )
        return _carry_out(work, ledger, target, survey, dry_run)


def _new_request(
    ledger: Withdrawals,
    speakers: Sequence[str],
    recordings: Sequence[str],
    survey: _Contents,
    work: WorkFolder,
) -> Withdrawal | None:
    speakers = Names(speakers).other_than(ledger.speakers)
    recordings = Names(recordings).other_than(ledger.recordings)
    check_found("--speaker", speakers, survey.voices, survey.unread_corpora)
    check_found("--recording", recordings, survey.recordings, survey.unread_corpora)
    if not (speakers or recordings):
        return None
    fingerprints = survey.fingerprints(Names(recordings), work)
    return Withdrawal(speakers=speakers, recordings=recordings, fingerprints=fingerprints)


def _carry_out(
    work: WorkFolder, ledger: Withdrawals, target: TakedownTarget, survey: _Contents, dry_run: bool
) -> Takedown:
    manifest, records, heard = survey.manifest, survey.records, survey.heard
    found = sorted(voice for voice in survey.voices if voice in target.speakers)
    found += sorted(key for key in survey.recordings if key in target.recordings)
    corpora = {name.partition("/")[0] for name in found} | survey.unread_corpora
    hit = {entry_name(record) for record in records if target.is_in_row(record, heard, corpora)}
    kept = spared = [record for record in records if entry_name(record) not in hit]
    if hit and manifest and manifest.settings["questions"]["balance"]:
        kept = rebalanced(spared, manifest.settings["seed"])
    files = {
        *cached_copies(work, target, heard, survey.labels),
        *other_copies(work, target, heard, survey.recordings),
    }
    version = ledger.release_version
    if not dry_run:
        save_for_this_release(work, heard)
        log_takedown(work, ledger, len(records) - len(kept), len(kept))
        ledger.save(work.root)
        # First, so that a release that cannot be rewritten holds up nothing else.
        for file in files:
            file.unlink(missing_ok=True)
        if manifest and (hit or manifest.release_version < version):
            reissue(work.release, manifest, kept, heard, version)
        for age in ("old", "new"):
            if (leftover := work.root / f".release.{age}").exists():
                shutil.rmtree(leftover)
        prune_logs(work, target)
        save_for_this_release(work, heard.only(kept))
        ledger.takedowns = [each.model_copy(update={"finished": True}) for each in ledger.takedowns]
        ledger.save(work.root)
    return Takedown(
        found=found,
        rows_heard=len(records) - len(spared),
        rows_for_balance=len(spared) - len(kept),
        rows_left=len(kept),
        files=len(files),
        release=work.release if kept else None,
        release_version=version,
        copies=copies_of(work),
        notes=_notes(target, survey, kept if hit else ()),
    )


def log_takedown(work: WorkFolder, ledger: Withdrawals, removed: int, left: int) -> None:
    """Counts only: an id would tell who asked."""
    path = rights_folder(work.root) / "takedowns.jsonl"
    stored = Withdrawals.of(work.root).release_version
    if ledger.release_version > stored:
        earlier = [line for line in lines_of(path) if line["release_version"] <= stored]
        line = {
            "format_version": 1,
            "date": datetime.now(UTC).date().isoformat(),
            "release_version": ledger.release_version,
            "speakers": len(ledger.takedowns[-1].speakers),
            "recordings": len(ledger.takedowns[-1].recordings),
            "rows_removed": removed,
            "rows_left": left,
        }
        write_jsonl(path, [*earlier, line])


def _notes(target: TakedownTarget, survey: _Contents, thinned: Sequence[RowRecord]) -> list[str]:
    notes = []
    if survey.unread_corpora:
        notes.append(
            "The build kept no list of each row's voices, and its corpus is gone or changed. So "
            "every row that may hold the voice goes, but a recording in which the speaker never "
            "speaks in a clip, and only laughs, is missed. With the corpus in place it is exact."
        )
    if target.speakers and any(record.model_labelled for record in survey.records):
        notes.append(
            "A model named some of the speakers, and may have given this voice a second name. "
            "Taking down the whole recording is safer."
        )
    report = audit(thinned)
    if tasks := dict.fromkeys(result.task for result in report.results if result.failures):
        notes.append(
            f"What is left of {', '.join(tasks)} can be guessed without listening, as the card "
            "says. Run the build again to make up for the lost rows."
        )
    return notes


def _in_corpus(names: Names, work: WorkFolder) -> list[str]:
    """For a recording that is in no release. A takedown must go on without the corpus."""
    try:
        settings = load_settings(work.settings)
        findings = Findings(settings, work.root)
        return [
            file_fingerprint(read_source(corpus, source, True, findings, []))
            for corpus in settings.corpora
            for source in wanted_sources(settings, corpus, True, [])
            if f"{corpus}/{source.id}" in names
        ]
    except (InputError, OSError):
        return []
