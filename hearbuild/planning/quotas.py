"""Trimming question groups to the task mix, the overlap share and the size asked for."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from math import sqrt

from hearbuild.planning.groups import QuestionGroup
from hearbuild.questions.question import Task
from hearbuild.questions.tasks import tasks_named
from hearbuild.settings import Settings

# Without a target, quotas may fall short by this share of all rows before they limit the rest.
_TOLERATED_SHORTFALL = 0.05
# Without a target, a quota this small is never trimmed: a small build keeps its rows.
_ROWS_ALWAYS_KEPT = 20


def limit_per_clip(groups: Sequence[QuestionGroup], limit: int | None) -> list[QuestionGroup]:
    """One clip's groups: one of each task, before a second of any."""
    places = _places(groups)
    kept = set(sorted(groups, key=lambda group: (places[group], group.tie_break))[:limit])
    return [group for group in groups if group in kept]


def fit_overlap_share(
    groups: list[QuestionGroup], share: float | None, tasks: Iterable[Task]
) -> tuple[list[QuestionGroup], list[str]]:
    """What stays when `share` of each task's rows are labelled `overlap`, and notes."""
    if share is None:
        return groups, []
    weights = {"overlap": share, "nonoverlap": 1 - share}
    cells: dict[str, dict[str | None, list[QuestionGroup]]] = defaultdict(lambda: defaultdict(list))
    for group in groups:
        cells[group.task][group.overlap].append(group)
    dropped: set[QuestionGroup] = set()
    unmet = []
    for task in [task.name for task in tasks if task.name in cells and not task.has_fixed_overlap]:
        rows = {label: _rows(cells[task][label]) for label in weights if weights[label]}
        if not all(rows.values()):
            unmet.append(task)
        size = min((count / weights[label] for label, count in rows.items() if count), default=0)
        for label, weight in weights.items():
            ranked = sorted(cells[task][label], key=lambda group: group.tie_break)
            dropped.update(ranked[len(_take(ranked, size * weight)) :])
    note = f"questions.overlap_share={share:g} cannot be met for {', '.join(unmet)}."
    return [group for group in groups if group not in dropped], [note] if unmet else []


class Mix:
    """The names in `questions.mix`, and each one's share of the rows."""

    def __init__(
        self, settings: Settings, groups: Sequence[QuestionGroup], tasks: Collection[Task]
    ) -> None:
        mix = settings.questions.mix
        self._target = settings.target_rows
        self._keeps_all = mix == "all" and self._target is None
        if mix == "all":
            counts = Counter[str]()
            for group in groups:
                counts[group.task] += group.row_count
            mix = {task.name: counts[task.name] for task in tasks}
        self._shares = {name: weight / sum(mix.values()) for name, weight in mix.items() if weight}
        named = {name: tasks_named(name, tasks) for name in self._shares}
        self._name_of = {task.name: name for name in named for task in named[name]}
        self._need_swaps = [name for name in named if all(task.needs_twin for task in named[name])]

    def fit(
        self, groups: list[QuestionGroup], paid: Collection[str]
    ) -> tuple[list[QuestionGroup], list[str]]:
        """What stays, and the quotas not met. `paid` has the swaps that are already made."""
        if self._keeps_all:
            return groups, []
        by_name: dict[str, list[QuestionGroup]] = {name: [] for name in self._shares}
        for group in self._with_fewest_swaps(groups, paid):
            by_name[self._name_of[group.task]].append(group)
        available = {name: _rows(own) for name, own in by_name.items()}
        size = self._size(available)
        kept: set[QuestionGroup] = set()
        notes = []
        rounding = 0.0
        # Pairs first, so that single rows can make up what their rounding leaves.
        for name in sorted(by_name, key=lambda name: len(by_name[name]) - available[name]):
            quota = size * self._shares[name]
            places = _places(by_name[name])
            ranked = sorted(by_name[name], key=lambda group: (places[group], group.tie_break))
            taken = _take(ranked, self._cap(quota) + rounding)
            kept.update(taken)
            if self._target and available[name] >= quota:
                rounding += quota - _rows(taken)
            elif not available[name] and not self._target:
                notes.append(f"{name}: no question could be asked.")
            elif available[name] < (round(quota) if self._target else quota - 2 * sqrt(quota)):
                notes.append(f"{name}: {available[name]} rows, of a quota of {round(quota)}.")
        return [group for group in groups if group in kept], sorted(notes)

    def _cap(self, quota: float) -> float:
        return quota if self._target else max(quota + 2 * sqrt(quota), _ROWS_ALWAYS_KEPT)

    def _size(self, available: Mapping[str, int]) -> float:
        """The target; or else the most rows at which the mix nearly holds."""
        if self._target:
            return self._target
        supply = [(available[name], share) for name, share in self._shares.items()]
        sizes = []
        rows, shares = 0, 0.0
        for count, share in sorted(supply, key=lambda own: own[0] / own[1]):
            if count:
                rows, shares = rows + count, shares + share
                if shares > _TOLERATED_SHORTFALL:
                    sizes.append(rows / (shares - _TOLERATED_SHORTFALL))
        most = max((count / share for count, share in supply), default=0)
        return min([*sizes, most])

    def _with_fewest_swaps(
        self, groups: list[QuestionGroup], paid: Collection[str]
    ) -> list[QuestionGroup]:
        """Twins from just as many clips as the quotas need: those whose swaps serve most rows."""
        by_clip: dict[str, list[QuestionGroup]] = defaultdict(list)
        for group in groups:
            if group.twins:
                by_clip[group.clip.id].append(group)
        chosen = [group for group in groups if not group.twins]
        available, in_all = self._count(chosen), self._count(groups)
        for own in sorted(by_clip.values(), key=lambda own: _swap_cost(own, paid)):
            if self._is_enough(available, in_all):
                break
            chosen += own
            available.update(self._count(own))
        return chosen

    def _is_enough(self, available: Counter[str], in_all: Counter[str]) -> bool:
        size = self._size(available)
        names = self._shares if self._target else [n for n in self._need_swaps if in_all[n]]
        return bool(names) and all(
            available[name] >= min(self._cap(size * self._shares[name]), in_all[name])
            for name in names
        )

    def _count(self, groups: Iterable[QuestionGroup]) -> Counter[str]:
        counts: Counter[str] = Counter()
        for group in groups:
            counts[self._name_of[group.task]] += group.row_count
        return counts


def _swap_cost(groups: list[QuestionGroup], paid: Collection[str]) -> tuple[bool, float, float]:
    swaps = [twin.swap.id for group in groups for twin in group.twins]
    is_unpaid = not any(swap in paid for swap in swaps)
    return is_unpaid, -len(swaps) / len(set(swaps)), groups[0].tie_break


def _places(groups: Sequence[QuestionGroup]) -> dict[QuestionGroup, float]:
    """Each group's place in its task's queue, in rows. Taking by place evens the tasks out."""
    labels = Counter((group.task, group.overlap) for group in groups)
    tasks = Counter(group.task for group in groups)
    queued: Counter[Hashable] = Counter()
    places = {}
    for group in sorted(groups, key=lambda group: (not group.twins, group.tie_break)):
        # A task's two overlap labels advance in step, so that any cut keeps their shares.
        cell = (group.task, group.overlap)
        places[group] = queued[cell] * tasks[group.task] / labels[cell]
        queued[cell] += group.row_count
    return places


def _take(ranked: Sequence[QuestionGroup], rows: float) -> list[QuestionGroup]:
    """The leading groups that come nearest to this many rows."""
    taken = []
    for group in ranked:
        if rows < group.row_count / 2:
            break
        taken.append(group)
        rows -= group.row_count
    return taken


def _rows(groups: Iterable[QuestionGroup]) -> int:
    return sum(group.row_count for group in groups)
