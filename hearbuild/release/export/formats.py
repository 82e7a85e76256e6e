"""One writer a format. Each writes its index last, so that an index means a whole export."""

import csv
import hashlib
import io
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import soundfile

from hearbuild.errors import InputError
from hearbuild.planning.records import RowRecord, answer_text
from hearbuild.questions.question import LETTERS
from hearbuild.release.card import render
from hearbuild.release.manifest import Manifest
from hearbuild.release.reading import prompts
from hearbuild.storage.disk import link_or_copy
from hearbuild.storage.files import replacing, write_bytes, write_jsonl

AUDIO_FOLDER = "audio"

_CSV_FIELDS = (
    *("question_id", "pair_id", "clip_id", "source_corpus", "recording_id", "clip_start"),
    *("clip_end", "taxonomy", "subtaxonomy", "task_name", "overlap", "variant", "hn_version"),
    *("reviewed", "model_labelled", "question", "answer_idx", "answer"),
)
_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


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
    """The harness's leaf label. VCD's two tasks are its overlap labels already."""
    has_suffix = record.overlap and record.subtaxonomy != "VCD"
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
