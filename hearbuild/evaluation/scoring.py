"""Scoring a model's replies against a release, by the groups that its rows fall into.

The groups come from a release's records or from its published columns. The listener's figures use
them too. See docs/evaluate-and-train.md.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from hearbuild.errors import InputError
from hearbuild.evaluation.predictions import (
    Predictions,
    Subset,
    read_predictions,
    read_track_replies,
)
from hearbuild.evaluation.tracks import TrackScore, gold_files_in, score_tracks
from hearbuild.release.export.rows import speaker_lines
from hearbuild.release.layout import gold_name
from hearbuild.release.manifest import check_unchanged
from hearbuild.release.reading import NoReleaseError, Release, ReleaseRow, rows_of
from hearbuild.rewards import cp_word_errors, transcript_in, turns_of
from hearbuild.settings.groups import Condition
from hearbuild.storage.hashing import digest

_TAIL = 0.025  # on each side of a 95% interval


Key = Callable[[ReleaseRow], str | None]


_PAPER_ORDER = ("VC", "VL", "VCD", "CVA", "VCA", "IR", "QR", "TR")
ALL = "All"


# Published ids start with the name of an ICSI or AMI meeting.
_MEETING = re.compile(r"(B[a-z]{2}\d{3}|[A-Z]{2}\d{4}[a-z]?)(?![A-Za-z0-9])")


@dataclass(frozen=True)
class Accuracy:
    """The share of some rows, or pairs, that are right."""

    right: int
    total: int
    accuracy: float
    interval: tuple[float, float] | None  # 95%; None with a single recording

    @classmethod
    def of(cls, marks: Iterable[tuple[str, bool]]) -> "Accuracy":
        """The accuracy of some answers, each given as its recording and whether it is right."""
        totals, rights = Counter[str](), Counter[str]()
        for recording, is_right in marks:
            totals[recording] += 1
            rights[recording] += is_right
        interval = clustered_interval([rights[name] for name in totals], list(totals.values()))
        right, total = rights.total(), totals.total()
        return cls(right=right, total=total, accuracy=right / total, interval=interval)


class MarkedRow(NamedTuple):
    """A row and whether it was answered right. It may stand for a question with all its twins."""

    row: ReleaseRow
    right: bool


@dataclass(frozen=True)
class SubDimension:
    """One column of the paper's table."""

    axis: str
    per_item: Accuracy  # of the rows that are not twins
    paired: Accuracy | None  # of the questions that have twins


@dataclass(frozen=True)
class Average:
    """The plain mean of some sub-dimensions. `paired` is that of those that have pairs."""

    per_item: float
    paired: float | None


@dataclass(frozen=True)
class Transcripts:
    """The cpWER of the replies that hold a transcript: all their errors over all their words."""

    cpwer: float
    errors: int
    words: int
    replies: int


@dataclass(frozen=True)
class Score:
    """A model's figures on a release.

    In `ver_a` and each `by_` figure a pair counts once, and is right only if all its rows are. A
    model that ignores voices gets no pair right.
    """

    ver_a: Accuracy
    per_row: Accuracy
    reasoning_per_item: Accuracy | None
    reasoning_pair_strict: Accuracy | None
    sub_dimensions: dict[str, SubDimension]
    averages: dict[str, Average]  # by axis, and of `ALL`
    by_axis: dict[str, Accuracy]
    by_task: dict[str, Accuracy]
    by_overlap: dict[str, Accuracy]
    by_corpus: dict[str, Accuracy]
    by_recipe: dict[str, Accuracy]  # an original, with its twins from that recipe
    by_condition: dict[str, Accuracy]  # of a transfer benchmark: noise, babble or gain
    transcripts: Transcripts | None
    rows_not_asked: int  # outside the sample or the tasks that `evaluate` was given
    column: str
    missing: tuple[str, ...]
    unreadable: tuple[str, ...]
    failed: tuple[str, ...]  # requests; they and their pairs are in no figure
    unknown: tuple[str, ...]
    rows: list[dict[str, Any]] = field(repr=False)  # each row's result, as for a DataFrame

    def as_dict(self) -> dict[str, Any]:
        """The figures as `score --json` prints them, which is without `rows`."""
        return {k: v for k, v in asdict(replace(self, rows=[])).items() if k != "rows"}


def score_at(path: Path, predictions_file: Path, column: str | None = None) -> Score | TrackScore:
    """Scores a file of predictions against the release, or the folder of gold tracks, at `path`.

    `column` names the field that holds the prediction, where that cannot be guessed.
    """
    try:
        release = Release.open(path)
    except NoReleaseError:
        if not (files := gold_files_in(path)):
            raise
        if replies := read_track_replies(predictions_file, column, files):
            return score_tracks(files, replies)
        raise InputError(
            f"{predictions_file}: holds no tracks, and {path} has nothing else. Write a JSON "
            "object with sample_id and tracks on each line."
        ) from None
    files = _gold_files_of(release)
    if not (files and (replies := read_track_replies(predictions_file, column, files))):
        return score_release(release, predictions_file, column)
    if Subset() not in replies.subsets:
        rows = read_gold(release)
        asked = {row.question_id for subset in replies.subsets for row in rows_in(subset, rows)}
        files = {name: file for name, file in files.items() if name in asked}
    return score_tracks(files, replies)


def _gold_files_of(release: Release) -> dict[str, Path]:
    """A release's gold tracks. They are checked, since a lost one would change the score unseen."""
    if not release.has_manifest or release.preset != "decisions":
        return gold_files_in(release.folder)
    names = {name: gold_name(name) for name in release.rows["question_id"].to_pylist()}
    check_unchanged(release.folder, release.manifest, names.values())
    return {name: release.folder / file for name, file in names.items()}


def score_release(release: Release, predictions_file: Path, column: str | None = None) -> Score:
    """Scores the options that a model chose. Missing and unreadable replies count as wrong."""
    released = read_gold(release)
    options = {row.question_id: row.options for row in released}
    predictions = read_predictions(predictions_file, column, options)
    choices, failed = predictions.choices, predictions.failed
    if options.keys().isdisjoint(choices.keys() | failed):
        raise InputError(
            f"{predictions_file}: none of its ids is in {release.folder}, whose first is "
            f"{released[0].question_id}. Check that they belong together."
        )
    wanted = {
        row.question_id for subset in predictions.subsets for row in rows_in(subset, released)
    }
    asked = [row for row in released if row.question_id in wanted]
    unasked = {_unit_of(row) for row in asked if row.question_id in failed}
    rows = [
        MarkedRow(row, choices.get(row.question_id) == row.answer_idx)
        for row in asked
        if _unit_of(row) not in unasked
    ]
    if not rows:
        raise InputError(f"{predictions_file}: every question has a failed request. Ask again.")
    units, table = _units_of(rows), _sub_dimensions(rows)
    reasoning = [mark for mark in rows if _axis_of(mark.row) == "Reasoning"]
    errors = _word_errors([mark.row for mark in rows], predictions.texts)
    results = [_result(row, predictions, errors.get(row.question_id)) for row in asked]

    def ids_of(outcome: str) -> tuple[str, ...]:
        return tuple(row["question_id"] for row in results if row["outcome"] == outcome)

    return Score(
        ver_a=accuracy(units),
        per_row=accuracy(rows),
        reasoning_per_item=_if_any([mark for mark in reasoning if not mark.row.is_twin]),
        reasoning_pair_strict=_if_any(pairs_among(reasoning)),
        sub_dimensions=table,
        averages=_averages(table.values()),
        by_axis=_accuracy_by(units, _axis_of),
        by_task=_accuracy_by(units, lambda row: row.task),
        by_overlap=_accuracy_by(units, overlap_of),
        by_corpus=_accuracy_by(units, _corpus_of),
        by_recipe={name: accuracy(_units_of(own)) for name, own in rows_by_recipe(rows).items()},
        by_condition=_accuracy_by(units, _condition_of),
        transcripts=_pooled(list(errors.values())),
        rows_not_asked=len(released) - len(asked),
        column=predictions.column,
        missing=ids_of("missing"),
        unreadable=ids_of("unreadable"),
        failed=ids_of("failed"),
        unknown=tuple(sorted((choices.keys() | failed) - options.keys())),
        rows=results,
    )


def _sub_dimensions(rows: Sequence[MarkedRow]) -> dict[str, SubDimension]:
    groups = grouped(rows, _sub_dimension_of)
    return {
        name: SubDimension(
            axis=_axis_of(items[0].row),
            per_item=accuracy(items),
            paired=_if_any(pairs_among(groups[name])),
        )
        for name in dict.fromkeys((*_PAPER_ORDER, *groups))
        if (items := [mark for mark in groups.get(name, ()) if not mark.row.is_twin])
    }


def _if_any(marks: Sequence[MarkedRow]) -> Accuracy | None:
    return accuracy(marks) if marks else None


def _word_errors(rows: Sequence[ReleaseRow], replies: Mapping[str, str]) -> dict[str, Transcripts]:
    """The cpWER of each reply that holds a transcript, where the release has the timeline."""
    found = {}
    for row in rows:
        heard = turns_of(transcript_in(replies.get(row.question_id, "")))
        if heard and (said := turns_of(_transcript_of(row))):
            errors, words = cp_word_errors(said, heard), sum(len(turn.words) for turn in said)
            found[row.question_id] = Transcripts(errors / words, errors, words, replies=1)
    return found


def _result(
    row: ReleaseRow, predictions: Predictions, transcript: Transcripts | None
) -> dict[str, Any]:
    choice = predictions.choices.get(row.question_id)
    if row.question_id not in predictions.choices:
        outcome = "failed" if row.question_id in predictions.failed else "missing"
    elif choice is None:
        outcome = "unreadable"
    else:
        outcome = "right" if choice == row.answer_idx else "wrong"
    return {
        "question_id": row.question_id,
        "answer_idx": row.answer_idx,
        "task": row.task,
        "is_twin": row.is_twin,
        "axis": _axis_of(row),
        "unit": _unit_of(row),
        "recording": _recording_of(row),
        "sub_dimension": _sub_dimension_of(row),
        "overlap": overlap_of(row),
        "corpus": _corpus_of(row),
        "recipe": _recipe_of(row),
        "condition": _condition_of(row),
        "predicted_idx": choice,
        "outcome": outcome,
        "cpwer": transcript.cpwer if transcript else None,
    }


def _averages(table: Iterable[SubDimension]) -> dict[str, Average]:
    axes = defaultdict(list)
    for cell in (cells := list(table)):
        axes[cell.axis].append(cell)
    averages = {}
    for name, own in (axes | {ALL: cells} if cells else {}).items():
        paired = [cell.paired.accuracy for cell in own if cell.paired]
        per_item = fmean(cell.per_item.accuracy for cell in own)
        averages[name] = Average(per_item, fmean(paired) if paired else None)
    return averages


def _pooled(own: Sequence[Transcripts]) -> Transcripts | None:
    errors, words = sum(each.errors for each in own), sum(each.words for each in own)
    return Transcripts(errors / words, errors, words, replies=len(own)) if own else None


def read_gold(release: Release) -> list[ReleaseRow]:
    """A release's rows with their answers, and with the columns that scoring groups them by."""
    return rows_of(release, ["options"] if release.is_benchmark else ["clip_id", "taxonomy"])


def rows_in(subset: Subset, rows: Sequence[ReleaseRow]) -> list[ReleaseRow]:
    """The rows that a subset picks, in their order.

    A question is drawn with its twins. A larger sample with the same seed holds the smaller one.
    """
    if subset.tasks:
        known = {name for row in rows for name in _task_names(row)}
        if unknown := [name for name in subset.tasks if name not in known]:
            tasks = ", ".join(sorted({row.task for row in rows}))
            raise InputError(f"--task {unknown[0]!r}: the release has only {tasks}.")
        rows = [row for row in rows if any(name in subset.tasks for name in _task_names(row))]
    if subset.sample:
        units = sorted(set(map(_unit_of, rows)), key=lambda unit: digest(subset.seed, unit))
        drawn = set(units[: subset.sample])
        rows = [row for row in rows if _unit_of(row) in drawn]
    return list(rows)


def _task_names(row: ReleaseRow) -> list[str]:
    """The names by which `--task` can pick the row."""
    return [name.lower() for name in (row.task, _sub_dimension_of(row), _axis_of(row)) if name]


def accuracy(marks: Iterable[MarkedRow]) -> Accuracy:
    """The share of the marks that are right, with an interval that allows for shared recordings."""
    return Accuracy.of((_recording_of(mark.row), mark.right) for mark in marks)


def _accuracy_by(marks: Iterable[MarkedRow], key: Key) -> dict[str, Accuracy]:
    return {name: accuracy(group) for name, group in grouped(marks, key).items()}


def grouped(marks: Iterable[MarkedRow], key: Key) -> dict[str, list[MarkedRow]]:
    """The marks by `key` of their row, sorted by it. A row whose key is None is left out."""
    groups = defaultdict(list)
    for mark in marks:
        if (name := key(mark.row)) is not None:
            groups[name].append(mark)
    return dict(sorted(groups.items()))


def _units_of(marks: Iterable[MarkedRow]) -> list[MarkedRow]:
    """One mark for each question, which is right if all its twins are too."""
    members = grouped(marks, _unit_of).values()
    return [MarkedRow(unit[0].row, all(mark.right for mark in unit)) for unit in members]


def pairs_among(marks: Sequence[MarkedRow]) -> list[MarkedRow]:
    """One mark for each question that has twins, which is right only if all of them are."""
    paired = {_unit_of(row) for row, _ in marks if row.is_twin}
    return _units_of(mark for mark in marks if _unit_of(mark.row) in paired)


def rows_by_recipe(marks: Sequence[MarkedRow]) -> dict[str, list[MarkedRow]]:
    """The marks of each recipe's twins, together with those of their originals."""
    originals = {_unit_of(mark.row): mark for mark in marks if not mark.row.is_twin}
    return {
        recipe: [*(originals[u] for u in grouped(twins, _unit_of) if u in originals), *twins]
        for recipe, twins in grouped(marks, _recipe_of).items()
    }


def clustered_interval(rights: Iterable[int], totals: Iterable[int]) -> tuple[float, float] | None:
    """A 95% interval for an accuracy, from the right answers and the total in each recording.

    Rows of one recording share voices, so they are not independent. This is Korn and Graubard's
    interval: Clopper-Pearson, on as many independent rows as these are worth. None for a single
    recording.
    """
    from scipy.special import betaincinv, ndtri, stdtrit

    right, total = np.fromiter(rights, float), np.fromiter(totals, float)
    if len(total) < 2:
        return None
    share, weights = right.sum() / total.sum(), total / total.sum()
    # Each recording is left out in turn, since a large one pulls the share towards its own.
    without = (right.sum() - right) / (total.sum() - total)
    variance = ((1 - weights) * (without - share) ** 2).sum()
    recordings = 1 / (weights**2).sum()  # of equal size, that these are worth
    # Near 0 or 1 most of the spread comes from odd recordings, which a small sample lacks.
    pull = (0.5 - share) / (2 * recordings)
    variance += pull**2
    rows = min((share + pull) * (1 - share - pull) / max(variance, 1e-12), total.sum())
    rows *= (ndtri(_TAIL) / stdtrit(max(recordings - 1, 1), _TAIL)) ** 2
    rows = max(rows, recordings)  # each is worth one row at least
    hits, misses = share * rows, (1 - share) * rows
    return (
        float(betaincinv(hits, misses + 1, _TAIL)) if hits else 0.0,
        float(betaincinv(hits + 1, misses, 1 - _TAIL)) if misses else 1.0,
    )


def _axis_of(row: ReleaseRow) -> str:
    return str(row.columns.get("taxonomy") or "Reasoning")


def _unit_of(row: ReleaseRow) -> str:
    """The id that an original shares with its twins."""
    return row.pair_id or row.question_id


def _recording_of(row: ReleaseRow) -> str:
    """The group of rows that share voices with this one, and so are not independent of it.

    That is its recording, or its clip where the release names none. In a scripted benchmark it is
    the cast, whose items share their voices and lines.
    """
    values = row.columns
    if "benchmark" in values:
        return values.get("cast_id") or _unit_of(row)
    if not (name := values.get("recording_id")):
        meeting = _MEETING.match(row.question_id) or _MEETING.match(values["clip_id"])
        name = meeting[1] if meeting else values["clip_id"]
    return f"{_corpus_of(row)}/{name}"


def _sub_dimension_of(row: ReleaseRow) -> str | None:
    return row.columns.get("subtaxonomy")


def overlap_of(row: ReleaseRow) -> str | None:
    """The row's `overlap` column, or None if that is empty or "none"."""
    return _named(row.columns.get("overlap"))


def _corpus_of(row: ReleaseRow) -> str | None:
    return row.columns.get("source_corpus")


def _recipe_of(row: ReleaseRow) -> str | None:
    return row.columns.get("recipe") or _named(row.columns.get("hn_version"))


def _condition_of(row: ReleaseRow) -> str | None:
    kind = row.columns.get("condition")
    return kind and str(Condition(kind, row.columns.get("level_db")))


def _transcript_of(row: ReleaseRow) -> str:
    """The row's words as "Speaker N:" lines. Empty where the release has no records."""
    record = row.record or {}
    turns = record.get("timeline") or record.get("turns") or ()
    return speaker_lines((turn["speaker"], turn["text"]) for turn in turns)


def _named(value: str | None) -> str | None:
    return None if value in (None, "", "none") else value
