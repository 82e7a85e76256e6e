"""Chat rows for supervised training, preference pairs, and a kit for GRPO with ms-swift."""

from collections.abc import Iterable, Iterator
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from hearbuild.planning.records import RowRecord
from hearbuild.questions.question import LETTERS
from hearbuild.release.card import render
from hearbuild.release.export.prompts import transcript, without_media
from hearbuild.release.export.rows import Rows
from hearbuild.rewards import WEIGHTS
from hearbuild.storage.files import write_bytes, write_jsonl

VALIDATION_FILE = "validation.jsonl"
SCRIPT_FILE = "train.sh"
PLUGIN_FILE = "reward_plugin.py"
REWARDS_FOLDER = "hearbuild_rewards"  # not `hearbuild`, which it would hide
_REWARD_SOURCES = ("rewards.py", "errors.py")
_READER_FOLDER = "evaluation/replies"


class _TrainingExample(NamedTuple):
    question_id: str
    pair_id: str
    variant: str
    prompt: str
    text: str


def write_supervised(rows: Rows, out: Path) -> None:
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
    """In ms-swift's layout. Each reply is as often chosen as rejected, so only the audio tells."""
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
                record.question_id, record.group_id, record.variant, prompt, text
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
