"""How far the review has come, and how well its reviewers agree."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from hearbuild.review.events import Reviewer
from hearbuild.review.state import ReviewState


@dataclass(frozen=True)
class Tally:
    name: str
    kind: str
    judged: int
    approved: int
    rejected: int
    answers: int
    right_answers: int
    picks: int
    right_picks: int


@dataclass(frozen=True)
class Agreement:
    reviewers: tuple[str, str]
    shared: int  # questions that both judged
    same: int  # both rejected, or neither did
    kappa: float | None  # Cohen's; None where chance alone would agree every time


@dataclass(frozen=True)
class Summary:
    questions: int
    approved: int
    rejected: int
    reviewers: list[Tally]
    agreement: list[Agreement]


def summarise(state: ReviewState) -> Summary:
    """Counts only judged questions: a score that moved with a blind answer would give it away."""
    statuses: Counter[str] = Counter()
    rejects: dict[Reviewer, dict[str, bool]] = defaultdict(dict)
    counts: dict[Reviewer, Counter[str]] = defaultdict(Counter)
    for case in state.cases():
        statuses.update(case.statuses.values())
        for reviewer, opinions in case.opinions.items():
            sheet, own = case.sheets[reviewer], counts[reviewer]
            items = [item for item in case.items if item.id in opinions]
            rejects[reviewer] |= {name: opinion == "rejected" for name, opinion in opinions.items()}
            answered = [v for item in items for v in item.versions if v.hash in sheet.choices]
            takes = {take for item in items for take in item.takes if take in sheet.picks}
            own.update(
                opinions.values(),
                answers=len(answered),
                right_answers=sum(sheet.choices[v.hash] == v.record.answer_idx for v in answered),
                picks=len(takes),
                right_picks=sum(map(sheet.picked_right, takes)),
            )
    reviewers = sorted(filter(rejects.get, rejects), key=lambda r: (not r.is_person, r.name))
    counted = ("approved", "rejected", "answers", "right_answers", "picks", "right_picks")
    agreement = [
        _agreement(first, second, [(rejects[first][q], rejects[second][q]) for q in shared])
        for first, second in combinations(reviewers, 2)
        if (shared := rejects[first].keys() & rejects[second].keys())
    ]
    return Summary(
        questions=sum(size.questions for size in state.queue.sizes.values()),
        approved=statuses["approved"],
        rejected=statuses["rejected"],
        reviewers=[
            Tally(r.name, r.kind, len(rejects[r]), *(counts[r][name] for name in counted))
            for r in reviewers
        ],
        agreement=agreement,
    )


def cohens_kappa(votes: Sequence[tuple[bool, bool]]) -> float | None:
    same = sum(first == second for first, second in votes) / len(votes)
    first, second = (sum(side) / len(votes) for side in zip(*votes, strict=True))
    chance = first * second + (1 - first) * (1 - second)
    return None if chance == 1 else (same - chance) / (1 - chance)


def _agreement(first: Reviewer, second: Reviewer, votes: Sequence[tuple[bool, bool]]) -> Agreement:
    one, other = (r.name if r.is_person else f"{r.name} (program)" for r in (first, second))
    return Agreement((one, other), len(votes), sum(a == b for a, b in votes), cohens_kappa(votes))
