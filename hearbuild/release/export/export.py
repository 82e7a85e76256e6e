"""A release in another form, in a folder that a takedown will know of."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import soundfile

from hearbuild.corpora.withdrawals import check_no_takedown_is_open
from hearbuild.errors import InputError
from hearbuild.release.export.formats import AUDIO_FOLDER, WRITERS, Rows
from hearbuild.release.manifest import read_manifest
from hearbuild.release.reading import find_release, read_records, work_folder_of
from hearbuild.release.rights.copies import note_copy
from hearbuild.release.verify.records import SAFE_ID
from hearbuild.settings.reading import PUBLIC_CORPORA
from hearbuild.storage.files import expand_home, write_json

_MARKER = "hearbuild-export.json"
_WRITTEN = ("README.md", "annotations.csv", *(f"{name}.jsonl" for name in WRITERS))


@dataclass(frozen=True)
class Export:
    index: Path
    rows: int
    notes: list[str]


def export(folder: Path, form: str, out: Path) -> Export:
    if form not in WRITERS:
        raise InputError(f"--format {form}: choose {', '.join(WRITERS)}.")
    release, out = find_release(expand_home(folder)).resolve(), expand_home(out).resolve()
    if work := work_folder_of(release):
        check_no_takedown_is_open(work.root)
    manifest, records = read_manifest(release), read_records(release)
    if unsafe := [r.question_id for r in records if not SAFE_ID.fullmatch(r.question_id)]:
        raise InputError(f"{release}: the id {unsafe[0]!r} is not safe as a file name.")
    _check_destination(out, release)
    if work:
        notes = note_copy(work, "export", out)
    else:
        notes = ["The release is outside its work folder, so a takedown will not list this export."]
    _clear(out)
    marker = {"format_version": 1, "format": form, "release_version": manifest.release_version}
    write_json(out / _MARKER, marker)
    try:
        index = WRITERS[form](Rows(release, manifest, records), out)
    except (pa.ArrowException, soundfile.SoundFileError, KeyError) as error:
        raise InputError(
            f"{release}: a shard is damaged. `hearbuild verify` says which."
        ) from error
    if form == "training" and manifest.split == "test":
        notes.append("This is a benchmark: a model trained on it cannot be scored on it.")
    if form == "annotations" and manifest.counts.by_corpus.keys() - PUBLIC_CORPORA:
        notes.append("The records hold your own transcripts, with any name that is said in them.")
    return Export(index, len(records), notes)


def _check_destination(out: Path, release: Path) -> None:
    if out.is_relative_to(release):
        raise InputError(f"--out {out}: is inside the release. Name a folder outside it.")
    if out.exists() and not out.is_dir():
        raise InputError(f"--out {out}: is a file. Name a folder.")
    if out.exists() and any(out.glob("[!.]*")) and not (out / _MARKER).is_file():
        raise InputError(f"--out {out}: holds other files. Name a new or empty folder.")


def _clear(out: Path) -> None:
    """An earlier export may hold rows that have been taken down since. A user's results stay."""
    if (out / _MARKER).is_file():
        for file in (*(out / name for name in _WRITTEN), *out.glob(".*.tmp")):
            file.unlink(missing_ok=True)
        if (out / AUDIO_FOLDER).exists():
            shutil.rmtree(out / AUDIO_FOLDER)
