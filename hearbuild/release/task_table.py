"""The card's table of rows by task, with what is too thin to draw conclusions from."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hearbuild.questions.overlap import FIXED_LABELS
from hearbuild.questions.question import Task, tasks_named
from hearbuild.release.manifest import RowSummary

FEW_VOICES = 10
# Rounding and balancing leave a full cell a little short.
SHARE_OF_TARGET = 0.9

ClipVoices = Mapping[str, Collection[str]]
"""Who speaks in each clip, by its id. Private: only counts are printed."""


@dataclass(frozen=True)
class TaskCount:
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
    outlines: Sequence[RowSummary], settings: Mapping[str, Any], voices: ClipVoices
) -> Iterator[TaskCount]:
    """`settings` are the manifest's."""

    def cell(
        task: str, overlap: str, rows: Sequence[RowSummary], target: float | None
    ) -> TaskCount:
        heard = {voice for clip in {row.clip_id for row in rows} for voice in voices.get(clip, ())}
        return TaskCount(
            task, overlap, len(rows), None if target is None else round(target), len(heard)
        )

    share = settings["questions"]["overlap_share"]
    shares = None if share is None else {"overlap": share, "nonoverlap": 1 - share}
    for name, target in _targets(settings, len(outlines)).items():
        tasks = tasks_named(name)
        rows = [row for row in outlines if row.task in tasks]
        yield cell(name, "all", rows, target)
        if labelled := [row for row in rows if row.task not in FIXED_LABELS]:
            for label in ("nonoverlap", "overlap"):
                wanted = shares[label] * len(labelled) if shares else None
                yield cell(name, label, [row for row in labelled if row.overlap == label], wanted)


def _targets(settings: Mapping[str, Any], rows: int) -> dict[str, float | None]:
    mix = settings["questions"]["mix"]
    if mix == "all":
        return {str(task): None for task in Task}
    size = settings["target_rows"] or rows
    return {name: size * weight / sum(mix.values()) for name, weight in mix.items() if weight}
