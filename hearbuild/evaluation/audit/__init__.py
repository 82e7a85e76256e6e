"""Solvers that hear nothing, and how often they are right all the same."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from hearbuild.errors import InputError
from hearbuild.evaluation.audit.blind import BlindRow, FeatureTable, blind_row
from hearbuild.evaluation.audit.report import (
    CONFIDENCE,
    LEARNED,
    AuditReport,
    AuditResult,
    SolverScore,
)
from hearbuild.evaluation.audit.solvers import hand_written, learned
from hearbuild.planning.records import RowRecord
from hearbuild.questions.question import LETTERS, Task, is_well_formed
from hearbuild.questions.tasks import TASKS, in_order
from hearbuild.storage.spill import DiskList

# For hand-written solvers, and for the learned one.
LIMITS = (0.25, 0.30)
COUNT_LIMITS = (0.40, 0.45)


@dataclass(frozen=True)
class TaskResult(AuditResult):
    task: str

    def labels(self) -> dict[str, str]:
        return {"Task": self.task} | super().labels()


def audit(records: Iterable[RowRecord], seed: int = 0) -> AuditReport:
    """`seed` decides the learned solver's folds."""
    by_task: dict[str, DiskList[BlindRow]] = defaultdict(DiskList)
    tasks = dict(TASKS.shipped)
    for record in records:
        tasks[record.task] = record.as_task(tasks)  # a plug-in's rows must all be like its first
        _check(record, tasks)
        by_task[record.task].append(blind_row(record))
    results = []
    for task in [tasks[name] for name in in_order(by_task)]:
        rows = sorted(by_task.pop(task.name), key=lambda row: row.ids)
        results.append(_judge(task, "all", rows, seed))
        originals = [row for row in rows if not row.is_twin]
        if 0 < len(originals) < len(rows):
            results.append(_judge(task, "originals", originals, seed))
    counting = " and ".join(in_order(name for name in tasks if tasks[name].options == "counts"))
    legend = (
        f"Chance is 20%. Intervals are {CONFIDENCE:.0%}. A task is over the limit when a whole "
        f"interval lies above\n{LIMITS[0]:.0%} (hand-written) or {LIMITS[1]:.0%} (learned); "
        f"for {counting}, {COUNT_LIMITS[0]:.0%} or {COUNT_LIMITS[1]:.0%}."
    )
    return AuditReport(results, legend)


def _check(record: RowRecord, tasks: Mapping[str, Task]) -> None:
    revoiced = record.swap.utterance if record.swap else 0
    if not (
        is_well_formed(record.as_question(tasks), record.as_timeline())
        and 0 <= record.answer_idx < len(LETTERS)
        and 0 <= revoiced < len(record.timeline)
        and record.clip_start < record.clip_end
    ):
        raise InputError(
            f"Row {record.question_id} is no well-formed {record.task} question. Plan it again."
        )


def _judge(task: Task, view: str, rows: Sequence[BlindRow], seed: int) -> TaskResult:
    table, count = FeatureTable.of(rows), len(rows)
    limit, learned_limit = COUNT_LIMITS if task.options == "counts" else LIMITS
    scores = [
        SolverScore.of(name, right, count, limit) for name, right in hand_written(table).items()
    ]
    right = learned(table, seed)
    return TaskResult(
        view,
        count,
        tuple(sorted(scores, key=lambda score: -score.accuracy)),
        None if right is None else SolverScore.of(LEARNED, right, count, learned_limit),
        task.name,
    )
