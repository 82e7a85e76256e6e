"""The audit's figures and its verdict."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

CONFIDENCE = 0.99
LEARNED = "learned"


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
class AuditResult:
    """The solvers' scores on some rows: all of a task's, say, or its originals alone."""

    view: str
    rows: int
    hand_written: tuple[SolverScore, ...]  # best first
    learned: SolverScore | None  # None with too few rows or recordings to learn from

    @property
    def failures(self) -> list[SolverScore]:
        return [score for score in (*self.hand_written, self.learned) if score and not score.passed]

    def labels(self) -> dict[str, str]:
        """Its first cells in the table, by heading."""
        return {"Over": self.view, "Rows": f"{self.rows:,}"}


@dataclass(frozen=True)
class AuditReport:
    """Passes unless some solver is over its limit. `legend` states the limits."""

    results: Sequence[AuditResult]
    legend: str

    @property
    def passed(self) -> bool:
        return not any(result.failures for result in self.results)

    @property
    def guessable(self) -> str:
        """The tasks, or else the views, on which a solver is over its limit."""
        names = (next(iter(each.labels().values())) for each in self.results if each.failures)
        return ", ".join(dict.fromkeys(names))

    def as_markdown(self) -> str:
        heading, *lines = self._lines()
        ruled = [heading, ["---"] * len(heading), *lines]
        return "".join(f"| {' | '.join(cells)} |\n" for cells in ruled) + f"\n{self.legend}\n"

    def as_text(self) -> str:
        lines = self._lines()
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        table = "\n".join("  ".join(map(str.ljust, cells, widths)).rstrip() for cells in lines)
        return f"{table}\n\n{self.legend}"

    def as_dict(self) -> dict[str, Any]:
        results = [asdict(result) | {"passed": not result.failures} for result in self.results]
        return {"passed": self.passed, "confidence": CONFIDENCE, "results": results}

    def _lines(self) -> list[list[str]]:
        lines = [
            [
                *self.results[0].labels(),
                "Best hand-written solver",
                "Accuracy",
                "Learned",
                "Verdict",
            ]
        ]
        for each in self.results:
            best, verdict = each.hand_written[0], "over the limit" if each.failures else "ok"
            learned = str(each.learned or "too few rows")
            lines.append([*each.labels().values(), best.solver, str(best), learned, verdict])
        return lines
