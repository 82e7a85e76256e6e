"""What a question is, and the published names of the tasks."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from hearbuild.timeline import Span

LETTERS = "ABCDE"


class Task(StrEnum):
    VC = "VC"
    VL_APPEAR = "VL_appear"
    VL_NOTAPPEAR = "VL_notappear"
    VCD_CHANGE = "VCD_change"
    VCD_OVERLAP = "VCD_overlap"
    CVA = "CVA"
    VCA = "VCA"
    IR = "IR"
    QR1 = "QR1"
    QR2 = "QR2"
    TR1_FIRST = "TR1_first"
    TR1_LAST = "TR1_last"
    TR2 = "TR2"


class PublishedName(NamedTuple):
    taxonomy: str
    subtaxonomy: str
    task_name: str


PUBLISHED_NAMES = {
    Task.VC: PublishedName("Discrimination", "VC", "none"),
    Task.VL_APPEAR: PublishedName("Discrimination", "VL", "appear"),
    Task.VL_NOTAPPEAR: PublishedName("Discrimination", "VL", "notappear"),
    Task.VCD_CHANGE: PublishedName("Discrimination", "VCD", "change"),
    Task.VCD_OVERLAP: PublishedName("Discrimination", "VCD", "overlap"),
    Task.CVA: PublishedName("Attribution", "CVA", "none"),
    Task.VCA: PublishedName("Attribution", "VCA", "none"),
    Task.IR: PublishedName("Reasoning", "IR", "none"),
    Task.QR1: PublishedName("Reasoning", "QR", "QR1"),
    Task.QR2: PublishedName("Reasoning", "QR", "QR2"),
    Task.TR1_FIRST: PublishedName("Reasoning", "TR", "TR1_first"),
    Task.TR1_LAST: PublishedName("Reasoning", "TR", "TR1_last"),
    Task.TR2: PublishedName("Reasoning", "TR", "TR2"),
}
TASKS_BY_NAME = {name: task for task, name in PUBLISHED_NAMES.items()}


@dataclass(frozen=True, slots=True)
class Question:
    """All that a task needs, beside a timeline, to find the answer. Twins share one."""

    task: Task
    text: str
    options: tuple[str, ...]  # five, already shuffled
    anchors: tuple[int, ...] = ()  # timeline indexes, in the order quoted
    option_utterances: tuple[int, ...] | None = None
    option_speakers: tuple[str, ...] | None = None
    option_ranges: tuple[Span, ...] | None = None
    reference_speaker: str | None = None
    phrase: str | None = None
    rank: int | None = None


def tasks_named(name: str) -> tuple[Task, ...]:
    """The tasks under a task's, subtaxonomy's or taxonomy's name, in any case."""
    return tuple(
        task
        for task, published in PUBLISHED_NAMES.items()
        if name.lower() in (task.lower(), published.subtaxonomy.lower(), published.taxonomy.lower())
    )
