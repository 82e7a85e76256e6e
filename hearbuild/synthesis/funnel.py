"""How many clips, questions and takes went in, and what came out."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from hearbuild.gates.chain import gate_of
from hearbuild.synthesis.attempts import Take


@dataclass(frozen=True)
class Funnel:
    """The fields of funnel.json."""

    recordings: int
    clips: int
    questions_planned: int
    swaps_tried: int
    swaps_skipped: int  # their voice had been given up
    takes: int
    rejections: dict[str, int]  # takes by reason, commonest first
    swaps_passed: int
    pairs: int
    rows: int

    def lines(self) -> list[tuple[str, int]]:
        skipped = [("Swaps skipped, voice given up", self.swaps_skipped)]
        return [
            ("Recordings", self.recordings),
            ("Clips", self.clips),
            ("Questions planned", self.questions_planned),
            ("Swaps tried", self.swaps_tried),
            *(skipped if self.swaps_skipped else []),
            ("Takes", self.takes),
            *self.rejection_lines(),
            ("Swaps passed", self.swaps_passed),
            ("Pairs", self.pairs),
            ("Rows", self.rows),
        ]

    def rejection_lines(self) -> list[tuple[str, int]]:
        return [(f"  rejected, {gate_of(r)} ({r})", count) for r, count in self.rejections.items()]

    def losses(self) -> str:
        reasons = ", ".join(
            f"{count} by {gate_of(r)} ({r})" for r, count in self.rejections.items()
        )
        return f"of {self.takes} takes for {self.swaps_tried} swaps, the build lost {reasons}"


def count_takes(takes: Iterable[Take]) -> tuple[int, dict[str, int]]:
    """A funnel's `takes` and `rejections`."""
    reasons = [take.reason for take in takes]
    return len(reasons), dict(Counter(sorted(filter(None, reasons))).most_common())
