"""Writing a release in another form, such as rows to train on, to a folder of its own.

Start at `export`. `rows.py` chooses the rows and gives their text and audio, and `formats.py` has a
writer for each format. The work folder notes each export, so that a takedown can list it. Only what
an earlier export wrote in the folder is replaced.
"""

import json
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import pyarrow as pa
import soundfile

from hearbuild.errors import InputError, UnreadableError
from hearbuild.planning.rows import are_twins
from hearbuild.release.export.formats import (
    PLUGIN_FILE,
    REWARDS_FOLDER,
    SCRIPT_FILE,
    SEGLST_FILE,
    VALIDATION_FILE,
    write_annotations,
    write_grpo,
    write_harness,
    write_preferences,
    write_seglst,
    write_supervised,
)
from hearbuild.release.export.rows import (
    AUDIO_FOLDER,
    ReplyFormat,
    Rows,
    Split,
    Splitting,
    reply_format_named,
)
from hearbuild.release.layout import CARD_FILE, RECORDS_FILE
from hearbuild.release.manifest import Manifest, check_unchanged
from hearbuild.release.reading import Release
from hearbuild.release.verify.records import SAFE_ID
from hearbuild.rights.lineage import note_copy
from hearbuild.settings.groups import PUBLIC_CORPORA
from hearbuild.storage.files import TEMPORARY_NAMES, expand_home, write_json
from hearbuild.table import column, columns

_FILES = {
    "annotations": ("annotations.jsonl", "annotations.csv", "README.md"),
    "harness": ("harness.jsonl", AUDIO_FOLDER),
    "training": ("training.jsonl", AUDIO_FOLDER),
    "preference": ("preference.jsonl", AUDIO_FOLDER),
    "seglst": (SEGLST_FILE,),
    "grpo": (
        "train.jsonl",
        VALIDATION_FILE,
        AUDIO_FOLDER,
        SCRIPT_FILE,
        PLUGIN_FILE,
        REWARDS_FOLDER,
    ),
}
"""What each format writes. The first is its index, which comes last and marks a whole export."""

_MARKER = "hearbuild-export.json"

_WRITERS = {
    "annotations": write_annotations,
    "harness": write_harness,
    "training": write_supervised,
    "grpo": write_grpo,
    "preference": write_preferences,
    "seglst": write_seglst,
}
# The formats to train on, each with the share of recordings that it holds out by default.
_VALIDATION_SHARES = {"training": 0.0, "grpo": 0.1, "preference": 0.0}


@dataclass(frozen=True)
class Export:
    """A finished export."""

    index: Path  # its main file, without the rows held out for validation
    rows: int  # with those
    validation_rows: int
    script: Path | None  # trains on it
    notes: list[str]


def export(
    release: Release,
    form: str,
    out: Path,
    relative_paths: bool = False,
    reply_format: str | None = None,
    validation_share: float | None = None,
    validation_by: str = "speakers",
    without_hard_negatives: bool = False,
    equal_arms: bool = False,
) -> Export:
    """Writes a release to `out` in the format `form`. See `hearbuild.export` for the options."""
    if form not in _WRITERS:
        raise InputError(f"--format {form}: choose {', '.join(_WRITERS)}.")
    replies = _reply_format(form, reply_format)
    splitting = Splitting(
        validation_share=_share(form, validation_share),
        validation_by=validation_by,
        without_hard_negatives=without_hard_negatives,
        equal_arms=equal_arms,
    )
    _check_fits(form, splitting)
    folder, out = release.folder.resolve(), expand_home(out).resolve()
    manifest, work = release.manifest, release.work
    release.refuse_benchmark()
    check_unchanged(folder, manifest, _copied_files(release, form))
    rows = release.rows
    if unsafe := [name for name in column(rows, "question_id") if not SAFE_ID.fullmatch(name)]:
        raise InputError(f"{folder}: the id {unsafe[0]!r} is not safe as a file name.")
    split = splitting.split(release)
    if form == "preference":
        split = _only_pairs(rows, split)
    validation, notes = split.validation, list(split.notes)
    check_destination(out, folder, form, is_split=bool(validation))
    if work:
        notes += note_copy(work, "export", out)
    else:
        notes += [
            "The release is outside its work folder, so a takedown will not list this export."
        ]
    _start_export(out, form, is_split=bool(validation), release_version=manifest.release_version)
    try:
        _WRITERS[form](
            Rows(release, relative_paths=relative_paths, reply_format=replies, split=split), out
        )
    except (UnreadableError, soundfile.SoundFileError) as error:
        raise InputError(f"{folder}: a shard is damaged. `hearbuild verify` says which.") from error
    script = out / SCRIPT_FILE if SCRIPT_FILE in _FILES[form] else None
    notes += cautions(form, manifest)
    return Export(
        index=out / _FILES[form][0],
        rows=len(split.training) + len(validation),
        validation_rows=len(validation),
        script=script,
        notes=notes,
    )


def cautions(form: str, manifest: Manifest) -> Iterator[str]:
    """Warnings for whoever uses this release in this format."""
    if form in _VALIDATION_SHARES and manifest.split == "test":
        yield "This is a benchmark: a model trained on it cannot be scored on it."
    if form in ("annotations", "seglst") and manifest.counts.by_corpus.keys() - PUBLIC_CORPORA:
        yield "The records hold your own transcripts, with any name that is said in them."
    if form == "harness" and manifest.preset == "cash":
        yield (
            "The authors' scorers pair only the ids of `hear`, so their Ver-A would count each "
            "twin here as a row of its own. Give the harness's results file to `hearbuild score`."
        )


def check_destination(out: Path, release: Path, form: str, is_split: bool) -> None:
    """Refuses a folder in which the export would replace, or mix with, files of the user's."""
    if out.is_relative_to(release):
        raise InputError(f"--out {out}: is inside the release. Name a folder outside it.")
    if out.exists() and not out.is_dir():
        raise InputError(f"--out {out}: is a file. Name a folder.")
    if out.exists() and any(out.glob("[!.]*")) and not (out / _MARKER).is_file():
        raise InputError(f"--out {out}: holds other files. Name a new or empty folder.")
    earlier = _earlier_names(out)
    for name in _names(form, is_split):
        if name not in earlier and (out / name).exists():
            raise InputError(f"--out {out}: holds a {name} that no export wrote. Move it first.")


def _start_export(out: Path, form: str, is_split: bool, release_version: int) -> None:
    """Deletes what an earlier export wrote, which may hold rows that were taken down since.

    A user's own files, such as results, stay.
    """
    for path in (*(out / name for name in _earlier_names(out)), *out.glob(TEMPORARY_NAMES)):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
    marker = {"format_version": 1, "format": form, "release_version": release_version}
    write_json(out / _MARKER, marker | ({"is_split": True} if is_split else {}))


def _copied_files(release: Release, form: str) -> list[str]:
    """The release's files that this format reads, which must be as the manifest says."""
    if AUDIO_FOLDER not in _FILES[form]:
        return [RECORDS_FILE]
    present = (f"data/{file.name}" for file in release.shards)
    return sorted({*release.manifest.files, *present} - {CARD_FILE})


def _reply_format(form: str, name: str | None) -> ReplyFormat:
    default = "paper" if form == "grpo" else "plain"
    replies = reply_format_named(default if name is None else name)
    if name and form not in ("training", "preference") and (form, name) != ("grpo", default):
        raise InputError(f"--reply-format {name}: is only for --format training or preference.")
    return replies


def _share(form: str, share: float | None) -> float:
    if share is not None and form not in _VALIDATION_SHARES:
        raise InputError("--validation-share: is only for --format training, grpo or preference.")
    return _VALIDATION_SHARES.get(form, 0.0) if share is None else share


def _check_fits(form: str, splitting: Splitting) -> None:
    if splitting.validation_by != "speakers" and not splitting.validation_share:
        raise InputError("--validation-by: needs a --validation-share above 0.")
    changes_training_rows = splitting.without_hard_negatives or splitting.equal_arms
    if changes_training_rows and form not in ("training", "grpo"):
        flag = "--equal-arms" if splitting.equal_arms else "--without-hard-negatives"
        raise InputError(f"{flag}: is only for --format training or grpo.")


def _only_pairs(rows: pa.Table, split: Split) -> Split:
    with_twins = set(compress(column(rows, "pair_id"), are_twins(rows)))
    paired = {name for name, pair in columns(rows, "question_id", "pair_id") if pair in with_twins}
    if not (training := split.training & paired):
        raise InputError("--format preference: no row to train on has a twin.")
    validation, notes = split.validation & paired, list(split.notes)
    if unpaired := len((split.training | split.validation) - paired):
        note = f"Left out, since they have no twin: {unpaired:,} rows."
        if split.validation:
            note += f" Validation keeps {len(validation):,} rows."
        notes.append(note)
    return Split(training, validation, notes)


def _names(form: str, is_split: bool) -> tuple[str, ...]:
    return (*_FILES[form], VALIDATION_FILE) if is_split else _FILES[form]


def _earlier_names(out: Path) -> tuple[str, ...]:
    if not (file := out / _MARKER).is_file():
        return ()
    try:
        marker = json.loads(file.read_bytes())
        return _names(marker["format"], marker.get("is_split", False))
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(
            f"{file}: is damaged, or is of a newer hearbuild. Name a new or empty folder."
        ) from error
