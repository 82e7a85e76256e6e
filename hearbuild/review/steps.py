"""The order in which a reviewer goes through a clip.

One look at the speaker lanes spoils every question about a clip. So all of them are answered
first, then each voice is picked, and only then is anything shown. It also means that the clip is
heard once, and that a swap's voice is picked once for all the questions that share it.
"""

from dataclasses import dataclass
from typing import Literal

from hearbuild.review.case import ClipReview
from hearbuild.review.clips import ReviewItem, Version
from hearbuild.review.journal import Reviewer
from hearbuild.storage.hashing import digest

Kind = Literal["answer", "lock", "pick", "judge"]


@dataclass(frozen=True)
class Step:
    kind: Kind
    item: ReviewItem
    versions: tuple[Version, ...]  # as they are shown; for a pick, the one that holds the take
    number: int  # among the clip's steps of this kind
    count: int

    @property
    def token(self) -> str:
        """Names the step and its very audio, and gives nothing away."""
        return digest(self.kind, [version.hash for version in self.versions])


def blind_step(case: ClipReview, reviewer: Reviewer) -> Step | None:
    """None once the reviewer may see the clip's answers and speakers."""
    decisions, items = case.decisions(reviewer), asked_in_order(case)
    for number, item in enumerate(items, start=1):
        if not item.hashes <= decisions.choices.keys():
            return Step("answer", item, shuffled(item, reviewer), number, len(items))
    if not decisions.is_locked:
        return Step("lock", items[-1], shuffled(items[-1], reviewer), 1, 1)
    takes = {v.take: (item, v) for item in items for v in item.versions if v.take}
    for number, take in enumerate(sorted(takes), start=1):
        if take not in decisions.picks:
            item, version = takes[take]
            return Step("pick", item, (version,), number, len(takes))
    return None


def judging_steps(case: ClipReview) -> list[Step]:
    """Pairs first, and those that share a take together."""
    items = sorted(case.items, key=lambda item: (not item.takes, item.takes))
    return [Step("judge", item, item.versions, n, len(items)) for n, item in enumerate(items, 1)]


def next_step(case: ClipReview, reviewer: Reviewer) -> Step | None:
    done = case.opinions.get(reviewer, {})
    left = [step for step in judging_steps(case) if step.item.id not in done]
    return (blind_step(case, reviewer) or left[0]) if left else None


def open_steps(case: ClipReview, reviewer: Reviewer) -> list[Step]:
    """All that the reviewer may see, hear or decide now."""
    blind = blind_step(case, reviewer)
    return [blind] if blind else judging_steps(case)


def asked_in_order(case: ClipReview) -> list[ReviewItem]:
    """Time ranges come first, since the others' timed transcript would hint at their answers.

    Other questions without twins come last, since they play the original.
    """
    return sorted(case.items, key=lambda i: (not i.record.option_ranges, not i.takes, i.takes))


def shuffled(item: ReviewItem, reviewer: Reviewer) -> tuple[Version, ...]:
    """By what the reviewer cannot know. A clip's pairs agree, so "version 1" keeps its sound."""

    def lot(version: Version) -> str:
        return digest(reviewer.name, version.record.as_timeline())

    return tuple(sorted(item.versions, key=lot))
