"""A release in another form, in a folder that a takedown will know of.

Each writer makes its index last, so that an index means a whole export.
"""

import csv
import hashlib
import io
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import soundfile

from hearbuild.corpora.restrictions import check_no_takedown_is_open
from hearbuild.errors import InputError
from hearbuild.planning.records import RowRecord, answer_text
from hearbuild.questions.question import LETTERS
from hearbuild.release.card import render
from hearbuild.release.manifest import Manifest, read_manifest
from hearbuild.release.reading import find_release, prompts, read_records, work_folder_of
from hearbuild.release.rights.takedown import note_copy
from hearbuild.release.verify.records import SAFE_ID
from hearbuild.settings.reading import PUBLIC_CORPORA
from hearbuild.storage.disk import link_or_copy
from hearbuild.storage.files import expand_home, replacing, write_bytes, write_json, write_jsonl

AUDIO_FOLDER = "audio"

_CSV_FIELDS = (
    *("question_id", "pair_id", "clip_id", "source_corpus", "recording_id", "clip_start"),
    *("clip_end", "taxonomy", "subtaxonomy", "task_name", "overlap", "variant", "hn_version"),
    *("reviewed", "model_labelled", "question", "answer_idx", "answer"),
)
_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")

_MARKER = "hearbuild-export.json"


class Rows(NamedTuple):
    release: Path
    manifest: Manifest
    records: Sequence[RowRecord]


def write_annotations(rows: Rows, out: Path) -> Path:
    write_bytes(out / "README.md", render("annotations.md.jinja", rows.manifest).encode())
    # Without the byte order mark, Excel reads UTF-8 as another encoding.
    with (
        replacing(out / "annotations.csv") as temporary,
        temporary.open("w", encoding="utf-8-sig", newline="") as file,
    ):
        table = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        table.writerow([*_CSV_FIELDS, *(f"option_{letter}" for letter in LETTERS)])
        for record in rows.records:
            cells = (*(getattr(record, name) for name in _CSV_FIELDS), *record.options)
            table.writerow(map(_as_text, cells))
    index = out / "annotations.jsonl"
    write_jsonl(index, (record.model_dump(mode="json") for record in rows.records))
    return index


def _as_text(cell: object) -> object:
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS)
    return f"'{cell}" if is_formula else cell


def write_harness(rows: Rows, out: Path) -> Path:
    lines = (
        {
            "id": record.question_id,
            "clip_id": record.clip_id,
            "dataset": record.source_corpus,
            "axis": record.taxonomy,
            "subdimension": record.subtaxonomy,
            "category": category(record),
            "options": record.options,
            "ground_truth": LETTERS[record.answer_idx],
            "instruction": (
                f"{question_text(record)}\n\n"
                'Reply with the letter of the right option as JSON, like {"Answer": "A"}.'
            ),
            "audio_path": str(audio),
        }
        for record, audio in _with_audio(rows, out, "wav", _as_wav)
    )
    write_jsonl(out / "harness.jsonl", lines)
    return out / "harness.jsonl"


def write_training(rows: Rows, out: Path) -> Path:
    request = "Transcribe the conversation, numbering the speakers as they appear. Then answer."

    def line(record: RowRecord, audio: Path) -> dict[str, object]:
        asked = [
            {"type": "audio", "audio": str(audio)},
            {"type": "text", "text": f"{question_text(record)}\n\n{request}"},
        ]
        answered = [{"type": "text", "text": transcript_and_answer(record)}]
        return {
            "id": record.question_id,
            "pair_id": record.pair_id,
            "variant": record.variant,
            "messages": [
                {"role": "user", "content": asked},
                {"role": "assistant", "content": answered},
            ],
        }

    write_jsonl(
        out / "training.jsonl", (line(*row) for row in _with_audio(rows, out, "flac", bytes))
    )
    return out / "training.jsonl"


def _with_audio(
    rows: Rows, out: Path, suffix: str, convert: Callable[[bytes], bytes]
) -> Iterator[tuple[RowRecord, Path]]:
    """Most questions about a clip share their audio, which is then stored once."""
    waiting = {record.question_id: record for record in rows.records}
    written: dict[bytes, Path] = {}
    for question_id, flac in prompts(rows.release, set(waiting)):
        path = out / AUDIO_FOLDER / f"{question_id}.{suffix}"
        if (first := written.setdefault(hashlib.sha256(flac).digest(), path)) != path:
            link_or_copy(first, path)
        else:
            write_bytes(path, convert(flac))
        yield waiting.pop(question_id), path
    if waiting:
        raise InputError(f"{rows.release}: {len(waiting)} rows are in no shard. Copy it again.")


def _as_wav(flac: bytes) -> bytes:
    samples, rate = soundfile.read(io.BytesIO(flac), dtype="int16")
    wav = io.BytesIO()
    soundfile.write(wav, samples, rate, format="WAV", subtype="PCM_16")
    return wav.getvalue()


WRITERS = {"annotations": write_annotations, "harness": write_harness, "training": write_training}


def category(record: RowRecord) -> str:
    """The harness's leaf label. A task whose overlap label is fixed says it already."""
    has_suffix = not record.as_task().has_fixed_overlap
    return f"{record.task}_{record.overlap}" if has_suffix else str(record.task)


def question_text(record: RowRecord) -> str:
    if record.option_speakers:
        opening = "The audio is a conversation, then five voices, each after its letter, A to E."
        return f"{opening}\n\n{record.question}"
    then = ", then a reference voice" if record.reference_speaker else ""
    options = "\n".join(answer_text(record.options, index) for index in range(len(LETTERS)))
    return f"The audio is a conversation{then}.\n\n{record.question}\n\nOptions:\n{options}"


def transcript_and_answer(record: RowRecord) -> str:
    """Numbered afresh, since a twin's own labels are the original's, and give the swap away."""
    speakers = dict.fromkeys(turn.speaker for turn in record.timeline)
    numbers = {speaker: number for number, speaker in enumerate(speakers, start=1)}
    lines = "\n".join(f"Speaker {numbers[turn.speaker]}: {turn.text}" for turn in record.timeline)
    return f"{lines}\n\nAnswer: {record.answer}"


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
