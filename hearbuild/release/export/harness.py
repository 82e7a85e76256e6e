"""Input for the evaluation harness of HEAR's authors."""

import io
from pathlib import Path

import soundfile

from hearbuild.planning.records import RowRecord
from hearbuild.questions.question import LETTERS
from hearbuild.release.export.prompts import instruction_of
from hearbuild.release.export.rows import Rows
from hearbuild.storage.files import write_jsonl


def write_harness(rows: Rows, out: Path) -> None:
    audio = rows.write_audio(out, "wav", _as_wav)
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
            "instruction": instruction_of(record),
            "audio_path": audio[record.question_id],
        }
        for record in rows.release.records()
    )
    write_jsonl(out / "harness.jsonl", lines)


def category(record: RowRecord) -> str:
    """The harness's leaf label. A task whose overlap label is fixed says it already."""
    has_suffix = not record.as_task().has_fixed_overlap
    return f"{record.task}_{record.overlap}" if has_suffix else str(record.task)


def _as_wav(flac: bytes) -> bytes:
    samples, rate = soundfile.read(io.BytesIO(flac), dtype="int16")
    wav = io.BytesIO()
    soundfile.write(wav, samples, rate, format="WAV", subtype="PCM_16")
    return wav.getvalue()
