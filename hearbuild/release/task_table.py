"""The card's table of rows by task, with what is too thin to draw conclusions from."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hearbuild.planning.records import RowRecord
from hearbuild.questions.tasks import TASKS, tasks_named
from hearbuild.release.manifest import RowSummary

FEW_VOICES = 10
# Rounding and balancing leave a full cell a little short.
SHARE_OF_TARGET = 0.9

ClipVoices = Mapping[str, Collection[str]]
"""Who speaks in each clip, by its id. Private: only counts are printed."""


@dataclass(frozen=True)
class TaskCount:
    """One line of the table."""

    task: str
    overlap: str  # a label, or "all"
    rows: int
    target: int | None
    voices: int

    @property
    def flags(self) -> list[str]:
        is_short = self.target is not None and self.rows < SHARE_OF_TARGET * self.target
        holds = {
            "empty": not self.rows,
            "under target": is_short,
            "few voices": 0 < self.voices < FEW_VOICES,
        }
        return [flag for flag in holds if holds[flag]]


def cells_of(
    summaries: Sequence[RowSummary],
    settings: Mapping[str, Any],
    voices: ClipVoices,
    records: Iterable[RowRecord] = (),
) -> Iterator[TaskCount]:
    """`settings` are the manifest's. The `records` describe the tasks of plug-ins."""
    tasks = TASKS.shipped | {record.task: record.as_task() for record in records}

    def cell(
        task: str, overlap: str, rows: Sequence[RowSummary], target: float | None
    ) -> TaskCount:
        heard = {voice for clip in {row.clip_id for row in rows} for voice in voices.get(clip, ())}
        return TaskCount(
            task, overlap, len(rows), None if target is None else round(target), len(heard)
        )

    share = settings["questions"]["overlap_share"]
    shares = None if share is None else {"overlap": share, "nonoverlap": 1 - share}
    for name, target in _targets(settings, len(summaries), tasks).items():
        named = {task.name for task in tasks_named(name, tasks.values())}
        rows = [row for row in summaries if row.task in named]
        yield cell(name, "all", rows, target)
        if labelled := [row for row in rows if not tasks[row.task].has_fixed_overlap]:
            for label in ("nonoverlap", "overlap"):
                wanted = shares[label] * len(labelled) if shares else None
                yield cell(name, label, [row for row in labelled if row.overlap == label], wanted)


def _targets(
    settings: Mapping[str, Any], rows: int, tasks: Iterable[str]
) -> dict[str, float | None]:
    mix = settings["questions"]["mix"]
    if mix == "all":
        return dict.fromkeys(tasks)
    size = settings["target_rows"] or rows
    return {name: size * weight / sum(mix.values()) for name, weight in mix.items() if weight}
