"""A writer for each format of `hearbuild export`, which takes the rows and the folder."""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import soundfile

from hearbuild.planning.rows import RowRecord
from hearbuild.questions.question import LETTERS
from hearbuild.release.card import render
from hearbuild.release.export.rows import Rows, instruction_of, transcript, without_media
from hearbuild.rewards import WEIGHTS
from hearbuild.storage.files import replacing, write_bytes, write_jsonl

VALIDATION_FILE = "validation.jsonl"
SCRIPT_FILE = "train.sh"
PLUGIN_FILE = "reward_plugin.py"
REWARDS_FOLDER = "hearbuild_rewards"  # not `hearbuild`, which it would hide
_REWARD_SOURCES = ("rewards.py", "errors.py")
_READER_FOLDER = "replies"

SEGLST_FILE = "timelines.seglst.json"

_CSV_FIELDS = (
    "question_id",
    "pair_id",
    "clip_id",
    "source_corpus",
    "recording_id",
    "clip_start",
    "clip_end",
    "taxonomy",
    "subtaxonomy",
    "task_name",
    "overlap",
    "variant",
    "hn_version",
    "reviewed",
    "model_labelled",
    "question",
    "answer_idx",
    "answer",
)
_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


class _TrainingExample(NamedTuple):
    question_id: str
    pair_id: str
    variant: str
    prompt: str
    text: str


def write_supervised(rows: Rows, out: Path) -> None:
    """Writes chat messages for supervised fine-tuning, with the audio as FLAC files."""
    audio = rows.write_audio(out)

    def line(record: RowRecord) -> dict[str, object]:
        asked = [
            {"type": "audio", "audio": audio[record.question_id]},
            {"type": "text", "text": rows.reply_format.prompt(record)},
        ]
        answered = [{"type": "text", "text": rows.reply_format.reply(record)}]
        return {
            "id": record.question_id,
            "pair_id": record.pair_id,
            "variant": record.variant,
            "messages": [
                {"role": "user", "content": asked},
                {"role": "assistant", "content": answered},
            ],
        }

    if rows.split.validation:
        write_jsonl(out / VALIDATION_FILE, map(line, rows.validation()))
    write_jsonl(out / "training.jsonl", map(line, rows.training()))


def write_preferences(rows: Rows, out: Path) -> None:
    """Writes preference pairs in ms-swift's layout: a row's reply against its twin's.

    Each reply is as often chosen as rejected, so only the audio tells which is right.
    """
    audio = rows.write_audio(out)

    def line(chosen: _TrainingExample, rejected: _TrainingExample) -> dict[str, object]:
        return {
            "messages": [
                {"role": "user", "content": f"<audio>{chosen.prompt}"},
                {"role": "assistant", "content": chosen.text},
            ],
            "rejected_response": rejected.text,
            "audios": [audio[chosen.question_id]],
            "question_id": chosen.question_id,
            "twin_id": rejected.question_id,
            "pair_id": chosen.pair_id,
            "variant": chosen.variant,
        }

    def lines(records: Iterable[RowRecord]) -> Iterator[dict[str, object]]:
        originals, twins, form = {}, [], rows.reply_format
        for record in records:
            prompt, text = (without_media(part(record)) for part in (form.prompt, form.reply))
            reply = _TrainingExample(
                question_id=record.question_id,
                pair_id=record.group_id,
                variant=record.variant,
                prompt=prompt,
                text=text,
            )
            if record.swap:
                twins.append(reply)
            else:
                originals[reply.pair_id] = reply
        for twin in twins:
            yield line(chosen=originals[twin.pair_id], rejected=twin)
            yield line(chosen=twin, rejected=originals[twin.pair_id])

    if rows.split.validation:
        write_jsonl(out / VALIDATION_FILE, lines(rows.validation()))
    write_jsonl(out / "preference.jsonl", lines(rows.training()))


def write_grpo(rows: Rows, out: Path) -> None:
    """Writes a kit for GRPO with ms-swift: rows, a copy of the rewards' code, and a script."""
    audio = rows.write_audio(out)

    def line(record: RowRecord) -> dict[str, object]:
        return {
            "messages": [{"role": "user", "content": f"<audio>{rows.reply_format.prompt(record)}"}],
            "audios": [audio[record.question_id]],
            "solution": LETTERS[record.answer_idx],
            "transcript": transcript(record),
            "question_id": record.question_id,
            "pair_id": record.group_id,  # Arrow cannot type a column that starts with only nulls
            "variant": record.variant,
            "source_corpus": record.source_corpus,
            "recording_id": record.recording_id,
        }

    reader = [file.name for file in (files("hearbuild") / _READER_FOLDER).iterdir()]
    modules = [f"{_READER_FOLDER}/{name}" for name in reader if name.endswith(".py")]
    for source in (*_REWARD_SOURCES, *modules):
        write_bytes(out / REWARDS_FOLDER / source, (files("hearbuild") / source).read_bytes())
    for name in (PLUGIN_FILE, SCRIPT_FILE):
        values = {"weights": WEIGHTS, "has_validation": bool(rows.split.validation)}
        write_bytes(
            out / name, render(f"export/{name}.jinja", rows.release.manifest, **values).encode()
        )
    write_jsonl(out / VALIDATION_FILE, map(line, rows.validation()))
    write_jsonl(out / "train.jsonl", map(line, rows.training()))


def write_annotations(rows: Rows, out: Path) -> None:
    """Writes the records without audio, as JSON lines and CSV, for open publication."""
    write_bytes(
        out / "README.md", render("export/annotations.md.jinja", rows.release.manifest).encode()
    )
    # Without the byte order mark, Excel reads UTF-8 as another encoding.
    with (
        replacing(out / "annotations.csv") as temporary,
        temporary.open("w", encoding="utf-8-sig", newline="") as file,
    ):
        table = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        table.writerow([*_CSV_FIELDS, *(f"option_{letter}" for letter in LETTERS)])
        for record in rows.release.records():
            cells = (*(getattr(record, name) for name in _CSV_FIELDS), *record.options)
            table.writerow(map(_as_text, cells))
    write_jsonl(
        out / "annotations.jsonl",
        (record.model_dump(mode="json") for record in rows.release.records()),
    )


def write_seglst(rows: Rows, out: Path) -> None:
    """Writes the timelines as SegLST, for MeetEval.

    Each row is a session, since twins share a clip but not its speakers.
    """
    segments = (
        {
            "session_id": record.question_id,
            "speaker": turn.speaker,
            "start_time": turn.start,
            "end_time": turn.end,
            "words": turn.text,
            "synthetic": record.splice is not None and record.splice.utterance == index,
        }
        for record in rows.release.records()
        for index, turn in enumerate(record.timeline)
    )
    # A segment at a time: a large release has millions. In ASCII, which any locale reads.
    with replacing(out / SEGLST_FILE) as temporary, temporary.open("w", encoding="ascii") as file:
        file.write("[")
        for number, segment in enumerate(segments):
            file.write(",\n" if number else "\n")
            file.write(json.dumps(segment))
        file.write("\n]\n")


def write_harness(rows: Rows, out: Path) -> None:
    """Writes WAV files and their index, as input for the harness of HEAR's authors."""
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


def _as_text(cell: object) -> object:
    """An apostrophe keeps a spreadsheet from running a cell as a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS)
    return f"'{cell}" if is_formula else cell


def _as_wav(flac: bytes) -> bytes:
    samples, rate = soundfile.read(io.BytesIO(flac), dtype="int16")
    wav = io.BytesIO()
    soundfile.write(wav, samples, rate, format="WAV", subtype="PCM_16")
    return wav.getvalue()
