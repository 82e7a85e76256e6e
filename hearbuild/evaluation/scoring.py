"""Scoring a model's replies against a release. See docs/scoring.md."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betaincinv, ndtri, stdtrit

from hearbuild.errors import InputError
from hearbuild.evaluation import predictions as gold
from hearbuild.evaluation.predictions import (
    Predictions,
    Subset,
    read_predictions,
    read_track_replies,
)
from hearbuild.evaluation.tracks import TrackScore, gold_files_in, score_tracks
from hearbuild.release.layout import gold_name
from hearbuild.release.manifest import check_unchanged
from hearbuild.release.reading import NoReleaseError, Release, ReleaseRow
from hearbuild.rewards import cp_word_errors, transcript_in, turns_of

# MERGED evaluation.intervals
# A share of right answers, with an interval that allows for rows of one recording being alike.

_TAIL = 0.025


@dataclass(frozen=True)
class Accuracy:
    """The share of some rows, or pairs, that are right."""

    right: int
    total: int
    accuracy: float
    interval: tuple[float, float] | None  # 95%; None with a single recording

    @classmethod
    def of(cls, marks: Iterable[tuple[str, bool]]) -> "Accuracy":
        """Each mark is a recording, and whether the answer is right."""
        totals, rights = Counter[str](), Counter[str]()
        for recording, is_right in marks:
            totals[recording] += 1
            rights[recording] += is_right
        interval = clustered_interval([rights[name] for name in totals], list(totals.values()))
        return cls(rights.total(), totals.total(), rights.total() / totals.total(), interval)


def clustered_interval(rights: Iterable[int], totals: Iterable[int]) -> tuple[float, float] | None:
    """Korn and Graubard's: Clopper-Pearson, on as many independent rows as these are worth."""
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


# MERGED evaluation.scoring.marks
# Rows marked right or wrong, and their accuracy in groups. Models and the listener share this.

Key = Callable[[ReleaseRow], str | None]


class MarkedRow(NamedTuple):
    """A row, or a unit of rows under its first."""

    row: ReleaseRow
    right: bool


def accuracy(marks: Iterable[MarkedRow]) -> Accuracy:
    return Accuracy.of((gold.recording(mark.row), mark.right) for mark in marks)


def grouped(marks: Iterable[MarkedRow], key: Key) -> dict[str, list[MarkedRow]]:
    groups = defaultdict(list)
    for mark in marks:
        if (name := key(mark.row)) is not None:
            groups[name].append(mark)
    return dict(sorted(groups.items()))


def accuracy_by(marks: Iterable[MarkedRow], key: Key) -> dict[str, Accuracy]:
    return {name: accuracy(group) for name, group in grouped(marks, key).items()}


def units_of(marks: Iterable[MarkedRow]) -> list[MarkedRow]:
    """One mark for each question, which is right if all its twins are too."""
    members = grouped(marks, gold.unit).values()
    return [MarkedRow(unit[0].row, all(mark.right for mark in unit)) for unit in members]


def pairs_among(marks: Sequence[MarkedRow]) -> list[MarkedRow]:
    paired = {gold.unit(row) for row, _ in marks if row.is_twin}
    return units_of(mark for mark in marks if gold.unit(mark.row) in paired)


def rows_by_recipe(marks: Sequence[MarkedRow]) -> dict[str, list[MarkedRow]]:
    """Each recipe's twins, with their originals."""
    originals = {gold.unit(mark.row): mark for mark in marks if not mark.row.is_twin}
    return {
        recipe: [*(originals[u] for u in grouped(twins, gold.unit) if u in originals), *twins]
        for recipe, twins in grouped(marks, gold.recipe).items()
    }


# MERGED evaluation.scoring

_PAPER_ORDER = ("VC", "VL", "VCD", "CVA", "VCA", "IR", "QR", "TR")
ALL = "All"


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
    """In `ver_a` and each `by_` figure, a pair counts once: right if all of it is."""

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
        """Without `rows`."""
        return {k: v for k, v in asdict(replace(self, rows=[])).items() if k != "rows"}


def score_at(path: Path, predictions_file: Path, column: str | None = None) -> Score | TrackScore:
    """Against a release, or a folder of gold tracks.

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
        rows = gold.read_gold(release)
        asked = {row.question_id for subset in replies.subsets for row in subset.of(rows)}
        files = {name: file for name, file in files.items() if name in asked}
    return score_tracks(files, replies)


def _gold_files_of(release: Release) -> dict[str, Path]:
    """One that is lost or added would change the score unseen."""
    if not release.has_manifest or release.preset != "decisions":
        return gold_files_in(release.folder)
    names = {name: gold_name(name) for name in release.rows["question_id"].to_pylist()}
    check_unchanged(release.folder, release.manifest, names.values())
    return {name: release.folder / file for name, file in names.items()}


def score_release(release: Release, predictions_file: Path, column: str | None = None) -> Score:
    """Of the options that a model chose."""
    released = gold.read_gold(release)
    options = {row.question_id: row.options for row in released}
    predictions = read_predictions(predictions_file, column, options)
    choices, failed = predictions.choices, predictions.failed
    if options.keys().isdisjoint(choices.keys() | failed):
        raise InputError(
            f"{predictions_file}: none of its ids is in {release.folder}, whose first is "
            f"{released[0].question_id}. Check that they belong together."
        )
    wanted = {row.question_id for subset in predictions.subsets for row in subset.of(released)}
    asked = [row for row in released if row.question_id in wanted]
    unasked = {gold.unit(row) for row in asked if row.question_id in failed}
    rows = [
        MarkedRow(row, choices.get(row.question_id) == row.answer_idx)
        for row in asked
        if gold.unit(row) not in unasked
    ]
    if not rows:
        raise InputError(f"{predictions_file}: every question has a failed request. Ask again.")
    units, table = units_of(rows), _sub_dimensions(rows)
    reasoning = [mark for mark in rows if gold.axis(mark.row) == "Reasoning"]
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
        by_axis=accuracy_by(units, gold.axis),
        by_task=accuracy_by(units, lambda row: row.task),
        by_overlap=accuracy_by(units, gold.overlap),
        by_corpus=accuracy_by(units, gold.corpus),
        by_recipe={name: accuracy(units_of(own)) for name, own in rows_by_recipe(rows).items()},
        by_condition=accuracy_by(units, gold.condition),
        transcripts=_pooled(list(errors.values())),
        rows_not_asked=len(released) - len(asked),
        column=predictions.column,
        missing=ids_of("missing"),
        unreadable=ids_of("unreadable"),
        failed=ids_of("failed"),
        unknown=tuple(sorted((choices.keys() | failed) - options.keys())),
        rows=results,
    )


def _if_any(marks: Sequence[MarkedRow]) -> Accuracy | None:
    return accuracy(marks) if marks else None


def _sub_dimensions(rows: Sequence[MarkedRow]) -> dict[str, SubDimension]:
    groups = grouped(rows, gold.sub_dimension)
    return {
        name: SubDimension(
            gold.axis(items[0].row), accuracy(items), _if_any(pairs_among(groups[name]))
        )
        for name in dict.fromkeys((*_PAPER_ORDER, *groups))
        if (items := [mark for mark in groups.get(name, ()) if not mark.row.is_twin])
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


def _word_errors(rows: Sequence[ReleaseRow], replies: Mapping[str, str]) -> dict[str, Transcripts]:
    """Of each reply that holds a transcript, where the release has the timeline."""
    found = {}
    for row in rows:
        heard = turns_of(transcript_in(replies.get(row.question_id, "")))
        if heard and (said := turns_of(gold.transcript(row))):
            errors, words = cp_word_errors(said, heard), sum(len(turn.words) for turn in said)
            found[row.question_id] = Transcripts(errors / words, errors, words, replies=1)
    return found


def _pooled(own: Sequence[Transcripts]) -> Transcripts | None:
    errors, words = sum(each.errors for each in own), sum(each.words for each in own)
    return Transcripts(errors / words, errors, words, replies=len(own)) if own else None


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
    own = {name: getattr(row, name) for name in ("question_id", "answer_idx", "task", "is_twin")}
    groups = {group.__name__: group(row) for group in gold.GROUPS}
    cpwer = transcript.cpwer if transcript else None
    return own | groups | {"predicted_idx": choice, "outcome": outcome, "cpwer": cpwer}
