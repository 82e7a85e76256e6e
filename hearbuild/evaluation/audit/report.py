"""The audit's figures and its verdict."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, Self

from hearbuild.questions.tasks import TASKS, in_order

CONFIDENCE = 0.99
LEARNED = "learned"
# For hand-written solvers, and for the learned one.
LIMITS = (0.25, 0.30)
COUNT_LIMITS = (0.40, 0.45)

_HEADINGS = ("Task", "Over", "Rows", "Best hand-written solver", "Accuracy", "Learned", "Verdict")

View = Literal["all", "originals"]


@dataclass(frozen=True)
class SolverScore:
    """One solver's accuracy, its interval, and the limit that `low` may not pass."""

    solver: str
    accuracy: float
    low: float
    high: float
    limit: float

    @classmethod
    def of(cls, solver: str, right: float, rows: int, limit: float) -> Self:
        """With the exact (Clopper-Pearson) interval, which holds for a handful of rows too."""
        from scipy.special import betaincinv

        tail = (1 - CONFIDENCE) / 2
        low = betaincinv(right, rows - right + 1, tail) if right > 0 else 0
        high = betaincinv(right + 1, rows - right, 1 - tail) if right < rows else 1
        accuracy, low, high = (round(float(share), 4) for share in (right / rows, low, high))
        return cls(solver, accuracy, low, high, limit)

    @property
    def passed(self) -> bool:
        return self.low <= self.limit

    def __str__(self) -> str:
        return f"{self.accuracy:.1%} ({self.low:.0%} to {self.high:.0%})"


@dataclass(frozen=True)
class TaskResult:
    """The solvers' scores on one task: over all its rows, or its originals alone."""

    task: str
    view: View
    rows: int
    hand_written: tuple[SolverScore, ...]  # best first
    learned: SolverScore | None  # None with too few rows or recordings to learn from

    @property
    def failures(self) -> list[SolverScore]:
        return [score for score in (*self.hand_written, self.learned) if score and not score.passed]

    def cells(self) -> tuple[str, ...]:
        best = self.hand_written[0]
        return (
            self.task,
            self.view,
            f"{self.rows:,}",
            best.solver,
            str(best),
            str(self.learned or "too few rows"),
            "over the limit" if self.failures else "ok",
        )


@dataclass(frozen=True)
class AuditReport:
    """Passes unless some solver is over its limit on some task."""

    results: Sequence[TaskResult]

    @property
    def passed(self) -> bool:
        return not any(result.failures for result in self.results)

    def as_markdown(self) -> str:
        return f"{markdown_table(self._lines())}\n{self._legend()}\n"

    def as_text(self) -> str:
        return f"{text_table(self._lines())}\n\n{self._legend()}"

    def as_dict(self) -> dict[str, Any]:
        results = [asdict(result) | {"passed": not result.failures} for result in self.results]
        return {"passed": self.passed, "confidence": CONFIDENCE, "results": results}

    def _lines(self) -> list[Sequence[str]]:
        return [_HEADINGS, *(result.cells() for result in self.results)]

    def _legend(self) -> str:
        counting = [name for name, task in TASKS.shipped.items() if task.options == "counts"]
        counting += [r.task for r in self.results if r.hand_written[0].limit == COUNT_LIMITS[0]]
        names = " and ".join(in_order(counting))
        return (
            f"Chance is 20%. Intervals are {CONFIDENCE:.0%}. A task is over the limit when a whole "
            f"interval lies above\n{LIMITS[0]:.0%} (hand-written) or {LIMITS[1]:.0%} (learned); "
            f"for {names}, {COUNT_LIMITS[0]:.0%} or {COUNT_LIMITS[1]:.0%}."
        )


def markdown_table(lines: Sequence[Sequence[str]]) -> str:
    ruled = [lines[0], ("---",) * len(lines[0]), *lines[1:]]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in ruled)


def text_table(lines: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, cells, widths)).rstrip() for cells in lines)
