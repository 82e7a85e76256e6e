"""Scoring a model's replies against a release, with intervals bootstrapped by recording."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hearbuild.errors import InputError
from hearbuild.evaluation.scoring.predictions import read_predictions
from hearbuild.questions.question import name_of
from hearbuild.release.layout import RECORDS_FILE
from hearbuild.release.reading import find_release, shard_files
from hearbuild.settings.transfer import Condition

_RESAMPLES = 2000

_NEEDED = ("question_id", "clip_id", "taxonomy", "subtaxonomy", "variant", "answer_idx")
_OPTIONAL = ("task_name", "overlap", "pair_id", "recording_id", "source_corpus")
_NEEDED_IN_TRANSFER = ("question_id", "benchmark", "options", "answer_idx")
_OPTIONAL_IN_TRANSFER = ("pair_id", "variant", "cast_id", "condition", "level_db")
_TRANSFER_ID = re.compile(r"(.+)_([ab])")
_TWIN_VARIANTS = ("hallucinated", "hard_negative")
_TWIN_ENDING = re.compile(r"_(original|hallucinated)$")
# Published ids start with the name of an ICSI or AMI meeting.
_MEETING = re.compile(r"(B[a-z]{2}\d{3}|[A-Z]{2}\d{4}[a-z]?)(?![A-Za-z0-9])")


@dataclass(frozen=True)
class Gold:
    """One row's right answer, and the groups that it is scored in."""

    question_id: str
    answer_idx: int
    axis: str
    task: str
    overlap: str | None
    is_twin: bool
    unit: str  # shared by an original and its twins
    recording: str  # the clip, where the release does not name the recording
    condition: str | None = None
    options: tuple[str, ...] = ()  # only where a reply may name one in words


class _Marked(NamedTuple):
    gold: Gold
    right: bool


@dataclass(frozen=True)
class Accuracy:
    """The share of some rows, or pairs, that are right."""

    right: int
    total: int
    accuracy: float
    interval: tuple[float, float] | None  # 95%; None with a single recording


@dataclass(frozen=True)
class Score:
    """Outside `per_row` and `reasoning_per_item`, a pair counts once: right if all of it is."""

    ver_a: Accuracy
    per_row: Accuracy
    reasoning_per_item: Accuracy | None
    reasoning_pair_strict: Accuracy | None
    by_axis: dict[str, Accuracy]
    by_task: dict[str, Accuracy]
    by_overlap: dict[str, Accuracy]
    by_condition: dict[str, Accuracy]  # of a transfer benchmark: noise, babble or gain
    column: str
    missing: tuple[str, ...]
    unreadable: tuple[str, ...]
    unknown: tuple[str, ...]


def score_release(release: Path, predictions_file: Path, column: str | None = None) -> Score:
    """`column` names the field that holds the prediction, where that cannot be guessed."""
    gold = _read_gold(release)
    options = {row.question_id: row.options for row in gold if row.options}
    predictions = read_predictions(predictions_file, column, options)
    choices, ids = predictions.choices, [row.question_id for row in gold]
    if choices.keys().isdisjoint(ids):
        raise InputError(
            f"{predictions_file}: none of its ids is in {release}, whose first is {ids[0]}. "
            "Check that they belong together."
        )
    rows = [_Marked(row, choices.get(row.question_id) == row.answer_idx) for row in gold]
    members = _grouped(rows, lambda row: row.unit).values()
    units = [_Marked(unit[0].gold, all(row.right for row in unit)) for unit in members]
    items = [row for row in rows if row.gold.axis == "Reasoning" and not row.gold.is_twin]
    paired = {row.unit for row in gold if row.is_twin and row.axis == "Reasoning"}
    pairs = [unit for unit in units if unit.gold.unit in paired]
    return Score(
        ver_a=_accuracy(units),
        per_row=_accuracy(rows),
        reasoning_per_item=_accuracy(items) if items else None,
        reasoning_pair_strict=_accuracy(pairs) if pairs else None,
        by_axis=_by(units, lambda row: row.axis),
        by_task=_by(units, lambda row: row.task),
        by_overlap=_by(units, lambda row: row.overlap),
        by_condition=_by(units, lambda row: row.condition),
        column=predictions.column,
        missing=tuple(name for name in ids if name not in choices),
        unreadable=tuple(name for name in ids if choices.get(name, 0) is None),
        unknown=tuple(sorted(choices.keys() - set(ids))),
    )


def _grouped(
    rows: Iterable[_Marked], key: Callable[[Gold], str | None]
) -> dict[str, list[_Marked]]:
    groups = defaultdict(list)
    for row in rows:
        if (name := key(row.gold)) is not None:
            groups[name].append(row)
    return dict(sorted(groups.items()))


def _by(rows: Iterable[_Marked], key: Callable[[Gold], str | None]) -> dict[str, Accuracy]:
    return {name: _accuracy(group) for name, group in _grouped(rows, key).items()}


def _accuracy(rows: Sequence[_Marked]) -> Accuracy:
    recordings = _grouped(rows, lambda row: row.recording).values()
    right = np.array([sum(row.right for row in group) for group in recordings])
    total = np.array([len(group) for group in recordings])
    interval = None
    if len(total) > 1:
        draws = np.random.default_rng(0).integers(len(total), size=(_RESAMPLES, len(total)))
        shares = right[draws].sum(axis=1) / total[draws].sum(axis=1)
        low, high = np.percentile(shares, [2.5, 97.5])
        interval = (float(low), float(high))
    return Accuracy(int(right.sum()), len(rows), float(right.sum() / len(rows)), interval)


def _read_gold(path: Path) -> list[Gold]:
    release = find_release(path)
    records = release / RECORDS_FILE
    files = [records] if records.is_file() else shard_files(release)
    gold = [
        _transfer_gold(row) if "benchmark" in row else _gold(row)
        for file in files
        for row in _rows(file)
    ]
    if not gold:
        raise InputError(f"{release}: has no rows to score.")
    return gold


def _rows(file: Path) -> list[dict[str, Any]]:
    try:
        parquet = pq.ParquetFile(file)
        names = parquet.schema_arrow.names
        is_transfer = "benchmark" in names and "taxonomy" not in names
        needed = _NEEDED_IN_TRANSFER if is_transfer else _NEEDED
        optional = _OPTIONAL_IN_TRANSFER if is_transfer else _OPTIONAL
        if absent := [name for name in needed if name not in names]:
            raise InputError(f"{file}: has no {absent[0]} column, so it is not a release.")
        wanted = [name for name in (*needed, *optional) if name in names]
        rows: list[dict[str, Any]] = parquet.read(wanted).to_pylist()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{file}: is not readable parquet ({error}).") from error
    if any(row["question_id"] is None or row["answer_idx"] is None for row in rows):
        raise InputError(f"{file}: a row has no question_id or answer_idx.")
    return rows


def _gold(row: dict[str, Any]) -> Gold:
    unit = row.get("pair_id") or row["question_id"]
    if _named(row["variant"]) and not row.get("pair_id"):
        unit = _TWIN_ENDING.sub("", unit)
    meeting = _MEETING.match(row["question_id"]) or _MEETING.match(row["clip_id"] or "")
    recording = row.get("recording_id") or (meeting[1] if meeting else row["clip_id"])
    return Gold(
        question_id=row["question_id"],
        answer_idx=row["answer_idx"],
        axis=row["taxonomy"],
        task=name_of(row["subtaxonomy"], row.get("task_name")),
        overlap=_named(row.get("overlap")),
        is_twin=row["variant"] in _TWIN_VARIANTS,
        unit=unit,
        recording=f"{row.get('source_corpus')}/{recording}",
    )


def _transfer_gold(row: dict[str, Any]) -> Gold:
    """The items of one cast share voices and lines, so the cast stands for the recording."""
    twin = _TRANSFER_ID.fullmatch(row["question_id"])
    unit = row.get("pair_id") or (twin[1] if twin else row["question_id"])
    kind = row.get("condition")
    return Gold(
        question_id=row["question_id"],
        answer_idx=row["answer_idx"],
        axis="Reasoning",
        task=row["benchmark"],
        overlap=None,
        is_twin=(row.get("variant") or (twin and twin[2])) == "b",
        unit=unit,
        recording=row.get("cast_id") or unit,
        condition=kind and str(Condition(kind, row.get("level_db"))),
        options=tuple(row["options"] or ()),
    )


def _named(value: str | None) -> str | None:
    return None if value in (None, "", "none") else value
