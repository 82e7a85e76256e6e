"""Writing a release, which appears whole or not at all: shards, records, card and manifest.

Start at `write_release`. `ReleaseKind` holds all that differs between clips and a transfer
benchmark. No build deletes what a user has added to the release's folder, or edited in its card.
"""

import re
import shutil
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

import pyarrow as pa

from hearbuild.corpora.check.findings import Check
from hearbuild.errors import InputError
from hearbuild.parallel import in_background
from hearbuild.release.audit_report import AuditReport
from hearbuild.release.card import AGREEMENT
from hearbuild.release.kept import Kept
from hearbuild.release.layout import (
    AUDIO_MD5,
    CARD_FILE,
    DEFINITIONS_FILE,
    GOLD,
    GOLD_FOLDER,
    RECORDS_FILE,
    gold_name,
    shard_name,
    text_columns,
)
from hearbuild.release.manifest import (
    Counts,
    History,
    Manifest,
    SpeakerGroup,
    Version,
    read_manifest,
)
from hearbuild.release.reading import Release
from hearbuild.release.shards import (
    SHARD_VERSION,
    AudioSource,
    Shard,
    StoredShard,
    audio_keys,
    divide,
    write_records,
    write_shard,
)
from hearbuild.rights.lists import Withdrawal, Withdrawals
from hearbuild.rights.provenance import Provenance
from hearbuild.rights.traces import SourceFingerprint
from hearbuild.storage.files import link_or_copy, replacing_folder, write_bytes, write_json
from hearbuild.storage.hashing import digest, file_sha256
from hearbuild.storage.workfolder import MANIFEST_FILE, WorkFolder
from hearbuild.table import column, columns, places_by, rows_at, with_column

_SHARD = re.compile(r"data/(train|test)-\d{5}-of-\d{5}\.parquet")

# Why rows go that balancing removes after others were taken out.
UNBALANCED = "without the others, they could be guessed"

_WriteShards = Callable[[Sequence[Shard]], Iterable[StoredShard]]


@dataclass(frozen=True)
class Removal:
    """All that a takedown has to remove from one work folder."""

    request: Withdrawal | None  # None if every name has been taken down before
    found: list[str]  # the full ids that the names stand for
    left: Kept  # the other rows go as `TAKEN_DOWN` or `UNBALANCED`
    files: Iterable[Path]  # cached and derived
    prune_logs: Callable[[], None]
    sources: list[SourceFingerprint] = field(default_factory=list)  # of the rows that are left
    notes: Sequence[str] = ()
    audio_checks: dict[str, Check] = field(default_factory=dict)  # of the recordings that stay


@dataclass(frozen=True)
class ReleaseKind:
    """What differs between a release of clips and a transfer benchmark, once rows are chosen.

    Given these, writing, verifying, auditing and taking down are the same for all presets.
    """

    schema: pa.Schema
    """The columns of its records."""
    count: Callable[[pa.Table], Counts]
    audit: Callable[[pa.Table, int], AuditReport]
    """Runs the blind solvers, given a seed for their folds."""
    card: Callable[[Release, Manifest, pa.Table, AuditReport], str]
    """Writes the card's text, given a release that has only its shards so far."""
    check: Callable[[Release, Sequence[str]], Iterable[str]]
    """The problems of a release's records and shards, given the user's plug-ins."""
    find_removal: Callable[[WorkFolder, Kept, Withdrawals, Sequence[str], Sequence[str]], Removal]
    """Finds what a takedown must remove, given the speakers and the recordings that it names."""
    json_files: Callable[[Manifest, pa.Table], Iterable[tuple[str, object]]] = lambda *_: ()
    """Further files that follow from the rows, each with its name."""


@dataclass(frozen=True)
class NewRows:
    """Rows that are not released yet, and the source of each one's audio by its id."""

    rows: pa.Table
    audio: Mapping[str, AudioSource]


@dataclass(frozen=True)
class Written:
    """The release that `write_release` has made, with notes for the user."""

    rows: pa.Table
    audit: AuditReport
    version: Version
    notes: list[str]


def write_release(
    kind: ReleaseKind,
    work: WorkFolder,
    manifest: Manifest,
    kept: Kept,
    new: NewRows | None = None,
    write_shards: _WriteShards = lambda shards: map(write_shard, shards),
) -> Written:
    """Releases the rows that stay and the new ones.

    `manifest` needs no version, counts or files yet. `write_shards` may hand the shards to workers.
    """
    shards, finished = _lay_out(work, manifest, kept, new)
    rows = pa.concat_tables(shard.rows for shard in shards.values())
    auditing = in_background(lambda: kind.audit(rows, 0))  # it needs no audio

    with replacing_folder(work.release, users_files(work.release)) as folder:
        finished |= _finished_earlier(work, shards)
        for stored in write_shards([shards[key] for key in shards if key not in finished]):
            finished[stored.path.stem] = stored
            write_bytes(stored.path.with_suffix(".sha256"), stored.sha256.encode())
        files, md5s = {}, dict[str, str]()
        for number, key in enumerate(shards):
            name = shard_name(manifest.split, number, len(shards))
            path, files[name] = finished[key].path, finished[key].sha256
            md5s |= finished[key].md5s
            link_or_copy(path, folder / name)
            if path.parent == work.packing and not path.samefile(folder / name):
                path.unlink()  # or a disk with no hard links would hold each new shard twice
        hashed = with_column(rows, AUDIO_MD5, [md5s[name] for name in column(rows, "question_id")])
        write_records(folder / RECORDS_FILE, hashed)
        files[RECORDS_FILE] = file_sha256(folder / RECORDS_FILE)
        for name, content in kind.json_files(manifest, hashed):
            write_json(folder / name, content)
            files[name] = file_sha256(folder / name)
        counts = kind.count(hashed)
        plugins = [plugin.used_in(counts) for plugin in manifest.plugins]
        history = _history(work, kept, hashed, files[RECORDS_FILE])
        manifest = manifest.model_copy(
            update={
                "counts": counts,
                "files": files,
                "plugins": plugins,
                "release_version": history.number,
                "history": history.versions,
                "speaker_groups": speaker_groups_in(work, hashed),
            }
        )
        # The audit ends first: two threads must not import scikit-learn at once.
        card = kind.card(Release(folder, work), manifest, hashed, auditing.result())
        (folder / CARD_FILE).write_bytes(card.encode())
        notes = _keep_edited_card(work, kept.manifest, folder / CARD_FILE, manifest)
        files[CARD_FILE] = file_sha256(folder / CARD_FILE)
        write_json(folder / MANIFEST_FILE, manifest.model_dump(mode="json"))
    history.save(work)
    shutil.rmtree(work.packing, ignore_errors=True)
    return Written(rows=hashed, audit=auditing.result(), version=history.versions[-1], notes=notes)


def _lay_out(
    work: WorkFolder, manifest: Manifest, kept: Kept, new: NewRows | None
) -> tuple[dict[str, Shard], dict[str, StoredShard]]:
    """All the shards in their order, and those that are released as they stand. Both are by key."""
    megabytes, preset = manifest.setting("release.shard_megabytes"), manifest.preset
    shards, unchanged = {}, {}

    def add(rows: pa.Table, sources: Sequence[AudioSource]) -> str:
        texts = rows.select(text_columns(preset)).to_pydict()
        key = digest(SHARD_VERSION, preset, texts, sources[0].key(rows, sources))
        shards[key] = Shard(
            path=work.packing / f"{key}.parquet",
            preset=preset,
            rows=rows,
            sources=sources,
            cache=work.cache,
        )
        return key

    for rows, stored in kept.parts(megabytes):
        key = add(rows, stored)
        if shard := kept.unchanged_shard(rows):
            unchanged[key] = shard
    if new:
        # Rows that share audio follow one another, so that a page stores it once.
        rows = rows_at(new.rows, chain.from_iterable(places_by(audio_keys(new.rows)).values()))
        sources = [new.audio[name] for name in column(rows, "question_id")]
        for cut in divide(rows, sources, megabytes * 1e6):
            add(rows[cut], sources[cut])
    keys = sorted(shards, key=lambda key: kept.position(shards[key].rows["question_id"][0].as_py()))
    return {key: shards[key] for key in keys}, unchanged


def _finished_earlier(work: WorkFolder, keys: Collection[str]) -> dict[str, StoredShard]:
    """The shards that a killed build finished, by key. All else that it left is deleted."""
    found = {}
    for path in sorted(work.packing.glob("*")):
        note = path.with_suffix(".sha256")
        if path.stem not in keys:
            path.unlink(missing_ok=True)
        elif path.suffix == ".parquet" and note.is_file():
            with suppress(InputError):
                if (shard := StoredShard.read(path)).sha256.encode() == note.read_bytes():
                    found[path.stem] = shard
    return found


def _history(work: WorkFolder, kept: Kept, rows: pa.Table, records_sha256: str) -> History:
    history, takedowns = History.of(work, kept.manifest), Withdrawals.of(work.root).takedowns
    is_last = kept.manifest and kept.manifest.release_version == history.number
    changes = kept.changes(rows) if is_last else None
    return history.with_release(records_sha256, len(rows), len(takedowns), changes)


def empty_release(work: WorkFolder, before: Manifest | None) -> list[str]:
    """Removes hearbuild's files from the release, at once so that a kill leaves no half of them.

    Returns notes for the user.
    """
    notes = _set_aside(work, before)
    with replacing_folder(work.release, users_files(work.release)):
        pass
    with suppress(OSError):
        work.release.rmdir()  # A loader cannot open an empty one.
    return notes


def users_files(release: Path) -> Iterator[Path]:
    """Each file or whole folder in a release's folder that hearbuild did not write."""
    own = {CARD_FILE, MANIFEST_FILE, RECORDS_FILE}
    with suppress(InputError):
        own |= read_manifest(release).files.keys()
    has_gold = DEFINITIONS_FILE in own or any(release.glob(gold_name("decisions-*")))
    shared_folders = {"data", "meta", GOLD_FOLDER} if has_gold else {"data", "meta"}
    for path in sorted(release.iterdir()) if release.is_dir() else ():
        is_shared = path.name in shared_folders and path.is_dir()
        for each in sorted(path.iterdir()) if is_shared else [path]:
            name = each.relative_to(release).as_posix()
            if not (name in own or _SHARD.fullmatch(name) or (has_gold and GOLD.fullmatch(name))):
                yield each


def _keep_edited_card(
    work: WorkFolder, before: Manifest | None, new_card: Path, manifest: Manifest
) -> list[str]:
    """Puts the user's edited card in the new one's place, if hearbuild's text has not changed.

    Otherwise it would state wrong counts, so it is set aside. Returns notes for the user.
    """
    manifest.unedited_card, card = None, work.release / CARD_FILE
    if before and _is_edited(card, before) and _unedited_hash(before) == file_sha256(new_card):
        text = card.read_text(errors="replace")
        header = new_card.read_text().partition("\n---\n")[0]
        # A loader needs the header's configs, and the speakers are owed the agreement.
        needed = (*re.findall(r"path: .*", header), *AGREEMENT)
        if all(part in text for part in needed):
            manifest.unedited_card = _unedited_hash(before)
            link_or_copy(card, new_card)
            return []
    return _set_aside(work, before)


def _set_aside(work: WorkFolder, before: Manifest | None) -> list[str]:
    """Copies an edited card into the work folder, and returns a note that says where."""
    if not _is_edited(card := work.release / CARD_FILE, before):
        return []
    link_or_copy(card, aside := work.root / f"README.edited-{file_sha256(card)[:8]}.md")
    return [f"The card is written anew. The one that was there, with any edits, is now {aside}."]


def _is_edited(card: Path, before: Manifest | None) -> bool:
    return card.is_file() and (before is None or file_sha256(card) != _unedited_hash(before))


def _unedited_hash(manifest: Manifest) -> str | None:
    return manifest.unedited_card or manifest.files.get(CARD_FILE)


def speaker_groups_in(work: WorkFolder, rows: pa.Table) -> list[SpeakerGroup]:
    """The `speaker_groups` of a folder's rows. Empty if it does not know their voices."""
    try:
        return speaker_groups(rows, Provenance.read(work))
    except InputError:  # A takedown must go on.
        return []


def speaker_groups(rows: pa.Table, heard: Provenance) -> list[SpeakerGroup]:
    """Groups the rows' recordings so that no two groups share a speaker.

    The groups name nobody, so the manifest can carry them for a validation split. A clone or a
    voice sample joins no groups, or every CVA question would make them one.
    """
    sources = (heard.rows.get(name) for name in column(rows, "question_id"))
    if any(each is None or each.unknown for each in sources):
        return []
    heard = heard.only(rows)
    group_of = _groups_by_member(heard)
    recordings, lent_to = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)
    names = ("question_id", "pair_id", "clip_id", "source_corpus", "recording_id")
    for name, pair, clip, corpus, recording in columns(rows, *names):
        own, added = group_of[heard.clips[clip].recording], heard.rows[name]
        recordings[own].add(f"{corpus}/{recording}")
        lenders = {group_of.get(each, each) for each in (*added.voices, *added.recordings)}
        for lender in lenders - {own}:
            lent_to[lender].add(pair or name)
    groups = [
        SpeakerGroup(recordings=sorted(recordings[root]), lent_to=sorted(lent_to[root]))
        for root in {*recordings, *lent_to}
    ]
    return sorted(groups, key=lambda group: (group.recordings, group.lent_to))


def _groups_by_member(heard: Provenance) -> dict[str, str]:
    """For each recording that the rows draw on, and each voice in it, its group's first member."""
    voices = {key: set[str]() for key in heard.recordings_used}
    for key in voices.keys() & heard.recordings.keys():
        voices[key].update(heard.recordings[key].voices)
    for clip in heard.clips.values():
        voices[clip.recording].update(clip.speakers, clip.others)
    # A speaker whose id holds only within a recording could be anyone of that corpus.
    unsure = {_corpus(key) for key, own in voices.items() if _are_local(key, own)}
    links = defaultdict[str, set[str]](set)
    for key, own in voices.items():
        for member in (key, *own, *unsure & {_corpus(key)}):
            links[key].add(member)
            links[member].add(key)
    group_of: dict[str, str] = {}
    for first in voices:
        waiting = [first]
        while waiting:
            if (member := waiting.pop()) not in group_of:
                group_of[member] = first
                waiting += links[member]
    return group_of


def _are_local(recording: str, voices: Iterable[str]) -> bool:
    return any(voice.startswith(f"{recording}/") for voice in voices)


def _corpus(recording: str) -> str:
    return recording.partition("/")[0]
