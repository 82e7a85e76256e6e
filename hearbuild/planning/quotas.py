"""Trimming entries to the task mix, the overlap share and the size asked for."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from math import sqrt

from hearbuild.planning.entries import QuestionGroup
from hearbuild.questions.overlap import FIXED_LABELS
from hearbuild.questions.question import Task, tasks_named
from hearbuild.settings import Settings

# Without a target, groups may fall short by this share of all rows before they limit the rest.
_TOLERATED_SHORTFALL = 0.05
# Without a target, a group this small is never trimmed: a small build keeps its rows.
_ROWS_ALWAYS_KEPT = 20


def limit_per_clip(entries: Sequence[QuestionGroup], limit: int | None) -> list[QuestionGroup]:
    """One clip's entries: one of each task, before a second of any."""
    places = _places(entries)
    kept = set(sorted(entries, key=lambda entry: (places[entry], entry.lot))[:limit])
    return [entry for entry in entries if entry in kept]


def fit_overlap_share(
    entries: list[QuestionGroup], share: float | None
) -> tuple[list[QuestionGroup], list[str]]:
    if share is None:
        return entries, []
    weights = {"overlap": share, "nonoverlap": 1 - share}
    cells: dict[Task, dict[str | None, list[QuestionGroup]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for entry in entries:
        cells[entry.task][entry.overlap].append(entry)
    dropped: set[QuestionGroup] = set()
    unmet = []
    for task in (task for task in Task if task in cells and task not in FIXED_LABELS):
        rows = {label: _rows(cells[task][label]) for label in weights if weights[label]}
        if not all(rows.values()):
            unmet.append(task)
        size = min((count / weights[label] for label, count in rows.items() if count), default=0)
        for label, weight in weights.items():
            ranked = sorted(cells[task][label], key=lambda entry: entry.lot)
            dropped.update(ranked[len(_take(ranked, size * weight)) :])
    note = f"questions.overlap_share={share:g} cannot be met for {', '.join(unmet)}."
    return [entry for entry in entries if entry not in dropped], [note] if unmet else []


class Mix:
    """The groups of tasks that are weighted, and each one's share of the rows."""

    def __init__(self, settings: Settings, entries: Sequence[QuestionGroup]) -> None:
        mix = settings.questions.mix
        self._target = settings.target_rows
        self._keeps_all = mix == "all" and self._target is None
        if mix == "all":
            counts = Counter[str]()
            for entry in entries:
                counts[entry.task] += entry.row_count
            mix = {task: counts[task] for task in Task}
        self._shares = {name: weight / sum(mix.values()) for name, weight in mix.items() if weight}
        self._group_of = {task: name for name in self._shares for task in tasks_named(name)}
        reasoning = set(tasks_named("Reasoning"))
        self._need_swaps = [name for name in self._shares if reasoning >= set(tasks_named(name))]

    def fit(
        self, entries: list[QuestionGroup], paid: Collection[str]
    ) -> tuple[list[QuestionGroup], list[str]]:
        """What stays, and the quotas not met. `paid` has the swaps that are already made."""
        if self._keeps_all:
            return entries, []
        groups: dict[str, list[QuestionGroup]] = {name: [] for name in self._shares}
        for entry in self._with_fewest_swaps(entries, paid):
            groups[self._group_of[entry.task]].append(entry)
        available = {name: _rows(group) for name, group in groups.items()}
        size = self._size(available)
        kept: set[QuestionGroup] = set()
        notes = []
        rounding = 0.0
        # Pairs first, so that single rows can make up what their rounding leaves.
        for name in sorted(groups, key=lambda name: len(groups[name]) - available[name]):
            quota = size * self._shares[name]
            places = _places(groups[name])
            ranked = sorted(groups[name], key=lambda entry: (places[entry], entry.lot))
            taken = _take(ranked, self._cap(quota) + rounding)
            kept.update(taken)
            if self._target and available[name] >= quota:
                rounding += quota - _rows(taken)
            elif not available[name] and not self._target:
                notes.append(f"{name}: no question could be asked.")
            elif available[name] < (round(quota) if self._target else quota - 2 * sqrt(quota)):
                notes.append(f"{name}: {available[name]} rows, of a quota of {round(quota)}.")
        return [entry for entry in entries if entry in kept], sorted(notes)

    def _cap(self, quota: float) -> float:
        return quota if self._target else max(quota + 2 * sqrt(quota), _ROWS_ALWAYS_KEPT)

    def _size(self, available: Mapping[str, int]) -> float:
        """The target; or else the most rows at which the mix nearly holds."""
        if self._target:
            return self._target
        offered = [(available[name], share) for name, share in self._shares.items()]
        sizes = []
        rows, shares = 0, 0.0
        for count, share in sorted(offered, key=lambda group: group[0] / group[1]):
            if count:
                rows, shares = rows + count, shares + share
                if shares > _TOLERATED_SHORTFALL:
                    sizes.append(rows / (shares - _TOLERATED_SHORTFALL))
        most = max((count / share for count, share in offered), default=0)
        return min([*sizes, most])

    def _with_fewest_swaps(
        self, entries: list[QuestionGroup], paid: Collection[str]
    ) -> list[QuestionGroup]:
        """Twins from just as many clips as the quotas need: those whose swaps serve most rows."""
        by_clip: dict[str, list[QuestionGroup]] = defaultdict(list)
        for entry in entries:
            if entry.twins:
                by_clip[entry.clip.id].append(entry)
        chosen = [entry for entry in entries if not entry.twins]
        available, in_all = self._count(chosen), self._count(entries)
        for own in sorted(by_clip.values(), key=lambda own: _thrift(own, paid)):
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

    def _count(self, entries: Iterable[QuestionGroup]) -> Counter[str]:
        counts: Counter[str] = Counter()
        for entry in entries:
            counts[self._group_of[entry.task]] += entry.row_count
        return counts


def _thrift(entries: list[QuestionGroup], paid: Collection[str]) -> tuple[bool, float, float]:
    swaps = [twin.swap.id for entry in entries for twin in entry.twins]
    is_unpaid = not any(swap in paid for swap in swaps)
    return is_unpaid, -len(swaps) / len(set(swaps)), entries[0].lot


def _places(entries: Sequence[QuestionGroup]) -> dict[QuestionGroup, float]:
    """Each entry's place in its task's queue, in rows. Taking by place evens the tasks out."""
    labels = Counter((entry.task, entry.overlap) for entry in entries)
    tasks = Counter(entry.task for entry in entries)
    queued: Counter[Hashable] = Counter()
    places = {}
    for entry in sorted(entries, key=lambda entry: (not entry.twins, entry.lot)):
        # A task's two overlap labels advance in step, so that any cut keeps their shares.
        cell = (entry.task, entry.overlap)
        places[entry] = queued[cell] * tasks[entry.task] / labels[cell]
        queued[cell] += entry.row_count
    return places


def _take(ranked: Sequence[QuestionGroup], rows: float) -> list[QuestionGroup]:
    """The leading entries that come nearest to this many rows."""
    taken = []
    for entry in ranked:
        if rows < entry.row_count / 2:
            break
        taken.append(entry)
        rows -= entry.row_count
    return taken


def _rows(entries: Iterable[QuestionGroup]) -> int:
    return sum(entry.row_count for entry in entries)
