"""How many clips, questions and takes went in, and what came out."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from hearbuild.gates.rules import GATE_OF_REASON
from hearbuild.planning.rows import Row
from hearbuild.synthesis.attempts import Take
from hearbuild.synthesis.swaps import SwapResult
from hearbuild.transfer.rounds import LineRounds


@dataclass(frozen=True)
class Funnel:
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

    @classmethod
    def of(
        cls, planned: Sequence[Row], results: Iterable[SwapResult], rows: Sequence[Row]
    ) -> "Funnel":
        results = list(results)
        takes = [take for result in results for take in result.all_takes]
        return cls(
            recordings=len({row.clip.recording for row in planned}),
            clips=len({row.clip.id for row in planned}),
            questions_planned=sum(row.swap is None for row in planned),
            swaps_tried=sum(bool(result.takes) for result in results),
            swaps_skipped=sum(not result.takes for result in results),
            takes=len(takes),
            rejections=_rejections(takes),
            swaps_passed=sum(result.winner is not None for result in results),
            pairs=len({row.pair_id for row in rows if row.swap}),
            rows=len(rows),
        )

    def lines(self) -> list[tuple[str, int]]:
        skipped = [("Swaps skipped, voice given up", self.swaps_skipped)]
        return [
            ("Recordings", self.recordings),
            ("Clips", self.clips),
            ("Questions planned", self.questions_planned),
            ("Swaps tried", self.swaps_tried),
            *(skipped if self.swaps_skipped else []),
            ("Takes", self.takes),
            *((f"  rejected, {_explained(r)}", count) for r, count in self.rejections.items()),
            ("Swaps passed", self.swaps_passed),
            ("Pairs", self.pairs),
            ("Rows", self.rows),
        ]

    def losses(self) -> str:
        reasons = ", ".join(f"{count} by {_explained(r)}" for r, count in self.rejections.items())
        return f"of {self.takes} takes for {self.swaps_tried} swaps, the build lost {reasons}"


@dataclass(frozen=True)
class ItemFunnel(Funnel):
    """Of a transfer benchmark, where a line in one voice stands for a swap."""

    items_lost: dict[str, int]  # by reason

    @classmethod
    def of_rounds(cls, rounds: LineRounds, wanted: int, rows: int) -> "ItemFunnel":
        results = rounds.results.values()
        takes = [take for result in results for take in result.takes]
        return cls(
            recordings=0,
            clips=rows,
            questions_planned=wanted,
            swaps_tried=len(results),
            swaps_skipped=0,
            takes=len(takes),
            rejections=_rejections(takes),
            swaps_passed=sum(result.winner is not None for result in results),
            pairs=rows // 2,
            rows=rows,
            items_lost=dict(sorted((why, n) for why, n in rounds.outcomes().items() if why)),
        )

    def lines(self) -> list[tuple[str, int]]:
        return [
            ("Items wanted", self.questions_planned),
            ("Lines tried", self.swaps_tried),
            ("Takes", self.takes),
            *((f"  rejected, {_explained(r)}", count) for r, count in self.rejections.items()),
            ("Lines passed", self.swaps_passed),
            *((f"Items dropped: {why}", count) for why, count in self.items_lost.items()),
            ("Pairs", self.pairs),
            ("Rows", self.rows),
        ]

    def losses(self) -> str:
        lost = "".join(f"; {count} dropped, as {why}" for why, count in self.items_lost.items())
        return f"{self.swaps_passed} of {self.swaps_tried} lines passed the gates{lost}"


@dataclass(frozen=True)
class BuildResult:
    release: Path
    funnel: Funnel
    notes: tuple[str, ...]
    model_calls: dict[str, int]  # results that were not in the cache, by stage
    seconds: dict[str, float]  # wall time, by stage
    model_seconds: float = 0.0  # inside model calls, as a mean over the workers

    def timing(self) -> dict[str, object]:
        return {
            "seconds": self.seconds,
            "model_seconds": round(self.model_seconds, 1),
            "model_calls": self.model_calls,
        }


def _rejections(takes: Iterable[Take]) -> dict[str, int]:
    return dict(Counter(sorted(take.reason for take in takes if take.reason)).most_common())


def _explained(reason: str) -> str:
    return f"{GATE_OF_REASON[reason]} ({reason})"
