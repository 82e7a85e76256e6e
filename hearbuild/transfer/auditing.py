"""The blind solvers on a transfer benchmark, against the chance that its words leave."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from hearbuild.errors import InputError
from hearbuild.evaluation.audit.report import (
    CONFIDENCE,
    LEARNED,
    SolverScore,
    markdown_table,
    text_table,
)
from hearbuild.evaluation.audit.solvers import hand_written, learned
from hearbuild.transfer.blind import open_options, sheet_of
from hearbuild.transfer.records import ItemRecord, is_well_formed

MARGIN = 0.05

_HEADINGS = ("Over", "Rows", "Chance", "Best hand-written solver", "Accuracy", "Learned", "Verdict")
_LEGEND = (
    f"Chance counts only the options that the words leave open. Intervals are {CONFIDENCE:.0%}. A "
    f"solver is over the\nlimit when its whole interval lies more than {100 * MARGIN:.0f} points "
    "above chance. Twins hide a cue from each\nother, so each half is also judged alone."
)


@dataclass(frozen=True)
class ViewResult:
    view: str
    rows: int
    chance: float
    hand_written: tuple[SolverScore, ...]  # best first
    learned: SolverScore | None

    @property
    def passed(self) -> bool:
        return all(score.passed for score in (*self.hand_written, self.learned) if score)

    def cells(self) -> tuple[str, ...]:
        best = self.hand_written[0]
        return (
            *(self.view, f"{self.rows:,}", f"{self.chance:.1%}", best.solver, str(best)),
            *(str(self.learned or "too few rows"), "ok" if self.passed else "over the limit"),
        )


@dataclass(frozen=True)
class ItemAudit:
    results: tuple[ViewResult, ...]

    @property
    def passed(self) -> bool:
        return all(result.passed for result in self.results)

    def as_markdown(self) -> str:
        return f"{markdown_table([_HEADINGS, *(r.cells() for r in self.results)])}\n{_LEGEND}\n"

    def as_text(self) -> str:
        return f"{text_table([_HEADINGS, *(r.cells() for r in self.results)])}\n\n{_LEGEND}"

    def as_dict(self) -> dict[str, Any]:
        results = [asdict(result) | {"passed": result.passed} for result in self.results]
        return {"passed": self.passed, "confidence": CONFIDENCE, "results": results}


def audit_items(records: Sequence[ItemRecord], seed: int = 0) -> ItemAudit:
    """`seed` decides the learned solver's folds."""
    for record in records:
        if not is_well_formed(record):
            raise InputError(f"Row {record.question_id} is no well-formed item. Plan it again.")
    views = {"all rows": records}
    views |= {f"twins {name}": [r for r in records if r.variant == name] for name in "ab"}
    return ItemAudit(tuple(_judge(view, rows, seed) for view, rows in views.items() if rows))


def _judge(view: str, records: Sequence[ItemRecord], seed: int) -> ViewResult:
    """A solver that does not apply to some size of item guesses on those."""
    by_size = defaultdict(list)
    for record in records:
        by_size[len(open_options(record))].append(record)
    over_chance: defaultdict[str, float] = defaultdict(float)
    for size, rows in by_size.items():
        sheet = sheet_of(rows)
        for name, right in (hand_written(sheet) | {LEARNED: learned(sheet, seed)}).items():
            if right is not None:
                over_chance[name] += right - len(rows) / size
    by_chance, total = sum(len(rows) / size for size, rows in by_size.items()), len(records)
    scores = {
        name: SolverScore.of(name, by_chance + extra, total, by_chance / total + MARGIN)
        for name, extra in over_chance.items()
    }
    trained = scores.pop(LEARNED, None)
    ranked = tuple(sorted(scores.values(), key=lambda score: -score.accuracy))
    return ViewResult(view, total, round(by_chance / total, 4), ranked, trained)
