"""The result of the audit, which tries to answer without listening: scores, verdict and tables.

The solvers themselves are in `evaluation`. Start at `AuditReport`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any, Literal, Self

from hearbuild.table import text_table

CONFIDENCE = 0.99
LEARNED = "learned"

# With fewer, an interval is so wide that a solver far over its limit would still pass.
MIN_ROWS_TO_TELL = 100
OVER_CHANCE = 0.05  # the least by which a solver's limit lies above chance
_GUESSES = 2000  # about a hundred solvers, on each of twenty sets of rows
FEW_ROWS_LEGEND = (
    f"Under {MIN_ROWS_TO_TELL} rows are too few to tell: they can show a gross shortcut, but not "
    "that there is none."
)
HIGHEST_FLOOR = 0.5
VOICE_LEGEND = (
    "These solvers know which utterances share a voice, and each speaker's sex, but not whom the\n"
    "question is about. The floor is what trying each speaker in turn gets, with the voices that\n"
    f"the clips have. The limit is {100 * OVER_CHANCE:.0f} points above it, and at most "
    f"{HIGHEST_FLOOR + OVER_CHANCE:.0%}. Certain counts the rows that\n"
    "the voices alone give away. Main speaker is the guess of whoever talks longest. It seldom\n"
    "gets both rows of a pair, so it decides the verdict only for tasks without twins."
)
RECIPE_LEGEND = (
    "By recipe: its twins and their originals, as if they were released alone. Balancing acts on\n"
    "a task's rows as a whole, so these lines do not decide whether the audit passes."
)


@dataclass(frozen=True)
class SolverScore:
    """One solver's accuracy, its interval, and the limit that `low` may not pass."""

    solver: str
    accuracy: float
    low: float
    high: float
    limit: float
    may_be_luck: bool = False

    @classmethod
    def of(cls, solver: str, right: float, rows: int, limit: float) -> Self:
        """The score of a solver that got `right` of `rows`.

        The interval is the exact (Clopper-Pearson) one, which holds for a handful of rows too.
        """
        from scipy.special import betainc, betaincinv

        tail = (1 - CONFIDENCE) / 2
        low = betaincinv(right, rows - right + 1, tail) if right > 0 else 0
        high = betaincinv(right + 1, rows - right, 1 - tail) if right < rows else 1
        accuracy, low, high = (round(float(share), 4) for share in (right / rows, low, high))
        # An audit makes so many guesses that one of them gets all of a few rows by chance.
        by_chance = betainc(right, rows - right + 1, limit - OVER_CHANCE) if right > 0 else 1
        is_luck = rows < MIN_ROWS_TO_TELL and by_chance * _GUESSES > 1 - CONFIDENCE
        return cls(solver, accuracy, low, high, limit, bool(is_luck))

    @property
    def passed(self) -> bool:
        return self.low <= self.limit or self.may_be_luck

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
        """The solvers that are over their limit."""
        return [score for score in (*self.hand_written, self.learned) if score and not score.passed]

    @property
    def verdict(self) -> Literal["over the limit", "too few rows to tell", "ok"]:
        if self.failures:
            return "over the limit"
        return "too few rows to tell" if self.rows < MIN_ROWS_TO_TELL else "ok"

    def labels(self) -> dict[str, str]:
        """Its first cells in the table, by heading."""
        return {"Among": self.view, "Rows": f"{self.rows:,}"}

    def scores(self) -> dict[str, str]:
        """The cells that follow its labels, by heading."""
        best = self.hand_written[0]
        return {
            "Best rule-based solver": best.solver,
            "Accuracy": str(best),
            "Learned": str(self.learned or "not run"),
        }


@dataclass(frozen=True)
class TaskResult(AuditResult):
    """The solvers' scores on the rows of one task."""

    task: str

    def labels(self) -> dict[str, str]:
        return {"Task": self.task} | super().labels()


@dataclass(frozen=True)
class VoiceResult(TaskResult):
    """The scores on one task of the solvers that tell voices apart. See `VOICE_LEGEND`."""

    floor: float
    certain: int  # rows
    main_speaker: float  # that guess's accuracy

    def scores(self) -> dict[str, str]:
        best = self.hand_written[0]
        return {
            "Best solver with voices": best.solver,
            "Accuracy": str(best),
            "Floor": f"{self.floor:.1%}",
            "Certain": f"{self.certain:,}",
            "Main speaker": f"{self.main_speaker:.1%}",
        }


@dataclass(frozen=True)
class RecipeResult(TaskResult):
    """The solvers' scores on one recipe's twins of a task, with their originals."""

    recipe: str

    def labels(self) -> dict[str, str]:
        return {"Task": self.task, "Recipe": self.recipe, "Rows": f"{self.rows:,}"}


@dataclass(frozen=True)
class AuditReport:
    """Passes unless some solver is over its limit. `legend` states the limits."""

    results: Sequence[AuditResult]
    legend: str
    by_recipe: Sequence[AuditResult] = ()  # where there are several; no part of the verdict
    meanings: Mapping[str, str] = field(default_factory=dict)  # of the tasks' names
    by_voice: Sequence[AuditResult] = ()  # of the solvers that tell voices apart

    @property
    def passed(self) -> bool:
        return not self.guessable

    @property
    def verdict(self) -> Literal["failed", "too few rows to tell", "passed"]:
        """The outcome in words. `passed`, and the exit status, only say that nothing failed."""
        if not self.passed:
            return "failed"
        return "too few rows to tell" if self.undecided or not self.results else "passed"

    @property
    def guessable(self) -> str:
        """The tasks, or else the views, on which a solver is over its limit."""
        return self._names("over the limit")

    @property
    def undecided(self) -> str:
        """The tasks, or else the views, that have too few rows to tell."""
        return self._names("too few rows to tell")

    def _names(self, verdict: str) -> str:
        own = (each for each in (*self.results, *self.by_voice) if each.verdict == verdict)
        return ", ".join(dict.fromkeys(next(iter(each.labels().values())) for each in own))

    def as_markdown(self) -> str:
        return self._laid_out(markdown_table) + "\n"

    def as_text(self) -> str:
        tasks = [["Task", "Asks"], *map(list, self.meanings.items())]
        table = partial(text_table, align_right=False)
        opening = f"{table(tasks)}\n\n" if self.meanings else ""
        return opening + self._laid_out(table)

    def as_dict(self) -> dict[str, Any]:
        tables = {"results": self.results, "by_voice": self.by_voice, "by_recipe": self.by_recipe}
        return {"passed": self.passed, "verdict": self.verdict, "confidence": CONFIDENCE} | {
            name: [
                asdict(each) | {"passed": not each.failures, "verdict": each.verdict}
                for each in results
            ]
            for name, results in tables.items()
        }

    def _laid_out(self, table: Callable[[list[list[str]]], str]) -> str:
        parts = [table(_lines(self.results)), self.legend]
        if any(each.verdict == "too few rows to tell" for each in (*self.results, *self.by_recipe)):
            parts.append(FEW_ROWS_LEGEND)
        if self.by_voice:
            parts += [table(_lines(self.by_voice)), VOICE_LEGEND]
        if self.by_recipe:
            parts += [table(_lines(self.by_recipe)), RECIPE_LEGEND]
        return "\n\n".join(parts)


def markdown_table(lines: list[list[str]]) -> str:
    """Lays cells out as a Markdown table, with the first line as its headings."""
    ruled = [lines[0], ["---"] * len(lines[0]), *lines[1:]]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in ruled)


def _lines(results: Sequence[AuditResult]) -> list[list[str]]:
    cells = [each.labels() | each.scores() | {"Verdict": each.verdict} for each in results]
    headings = list(cells[0]) if cells else ["Task", "Among", "Rows", "Verdict"]
    return [headings, *(list(each.values()) for each in cells)]
