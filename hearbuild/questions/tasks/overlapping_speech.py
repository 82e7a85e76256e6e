"""VCD_overlap: the time range in which people speak at the same time."""

from collections.abc import Iterator
from random import Random

from hearbuild.questions import ClipFacts, Question
from hearbuild.questions.activity import MIN_OVERLAP_SECONDS, Frames, simultaneous_seconds
from hearbuild.questions.options import RangeTask
from hearbuild.timeline import Timeline


class OverlappingSpeech(RangeTask):
    """The right range has a lasting overlap, and the others none at all. It has no twins."""

    name, subtaxonomy, task_name = "VCD_overlap", "VCD", "overlap"
    asks = "In which time range do people talk at once?"
    overlap = "overlap"
    needs = "two people who talk at once for half a second, and four stretches where none do"

    def judge(self, heard: Timeline, question: Question) -> tuple[bool, bool]:
        together = simultaneous_seconds(heard)
        return together >= MIN_OVERLAP_SECONDS, together == 0

    def usable(self, facts: ClipFacts, rng: Random) -> Iterator[tuple[Frames, Frames, str | None]]:
        present, absent = facts.activity.overlaps
        yield present, absent, None
