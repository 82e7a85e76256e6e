"""Running every solver on every task."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from hearbuild.errors import InputError
from hearbuild.evaluation.audit.blind import BlindRow, FeatureTable, look_at
from hearbuild.evaluation.audit.report import LEARNED, AuditReport, SolverScore, TaskResult, View
from hearbuild.evaluation.audit.solvers import hand_written, learned
from hearbuild.planning.records import RowRecord
from hearbuild.questions.question import LETTERS, Task
from hearbuild.questions.tasks import RULES, is_well_formed
from hearbuild.storage.spill import DiskList

# For hand-written solvers, and for the learned one.
_LIMITS = (0.25, 0.30)
_COUNT_LIMITS = (0.40, 0.45)


def audit(records: Iterable[RowRecord], seed: int = 0) -> AuditReport:
    """`seed` decides the learned solver's folds."""
    by_task: dict[Task, DiskList[BlindRow]] = defaultdict(DiskList)
    for record in records:
        _check(record)
        by_task[record.task].append(look_at(record))
    results = []
    for task in (task for task in Task if task in by_task):
        sights = sorted(by_task.pop(task), key=lambda sight: sight.row)
        results.append(_judge(task, "all", sights, seed))
        originals = [sight for sight in sights if not sight.is_twin]
        if 0 < len(originals) < len(sights):
            results.append(_judge(task, "originals", originals, seed))
    return AuditReport(tuple(results))


def _check(record: RowRecord) -> None:
    revoiced = record.swap.utterance if record.swap else 0
    if not (
        is_well_formed(record.as_question(), record.as_timeline())
        and 0 <= record.answer_idx < len(LETTERS)
        and 0 <= revoiced < len(record.timeline)
        and record.clip_start < record.clip_end
    ):
        raise InputError(
            f"Row {record.question_id} is no well-formed {record.task} question. Plan it again."
        )


def _judge(task: Task, view: View, sights: Sequence[BlindRow], seed: int) -> TaskResult:
    sheet, rows = FeatureTable.of(sights), len(sights)
    limit, learned_limit = _COUNT_LIMITS if RULES[task].options == "counts" else _LIMITS
    scores = [
        SolverScore.of(name, right, rows, limit) for name, right in hand_written(sheet).items()
    ]
    right = learned(sheet, seed)
    return TaskResult(
        task,
        view,
        rows,
        tuple(sorted(scores, key=lambda score: -score.accuracy)),
        None if right is None else SolverScore.of(LEARNED, right, rows, learned_limit),
    )
