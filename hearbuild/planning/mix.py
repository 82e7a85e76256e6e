"""How much of each thing a dataset gets: of each task, each recipe, and overlapped speech.

`Mix` trims question groups to the weights in `questions.mix` and to the size asked for. A *name* in
that setting is a task or a group of tasks, and its *quota* is its share of all rows. `Turns` and
`by_turns` give each of several recipes its share of the twins.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from math import sqrt
from operator import itemgetter
from typing import TypeVar

from hearbuild.errors import InputError
from hearbuild.planning.rows import QuestionGroup, Twin
from hearbuild.questions.question import Task
from hearbuild.questions.tasks import tasks_named
from hearbuild.recipes import Recipe
from hearbuild.settings import Settings
from hearbuild.storage.hashing import rng_for

_Item = TypeVar("_Item")
Shares = Mapping[str, float]
"""Each recipe's share of the twins, by the recipe's name. They add up to 1."""

# Without a target, quotas may fall short by this share of all rows before they limit the rest.
_TOLERATED_SHORTFALL = 0.05
# Without a target, a quota this small is never trimmed: a small build keeps its rows.
_ROWS_ALWAYS_KEPT = 20
# The rows for each twin in the published datasets, which size a build to `target_negatives`.
_ROWS_A_NEGATIVE = {"cash": 59_762 / 33_819, "hear": 2_395 / 580}
# However many twins a name of the mix has, this much of its quota is for rows without.
_LEAST_UNPAIRED = 0.25
# Balancing decides what a take really serves, so more are drafted, and the best of them are made.
_DRAFTED_FOR_ONE = 1.55
# For each row of the tasks that need a twin. It is over a half, as their takes flip others too.
_TWINS_A_ROW = 0.75

_Twins = list[tuple[QuestionGroup, Twin]]
"""The twins that one take serves, each with its group."""


class Mix:
    """Trims question groups so that each name in `questions.mix` has its share of the rows.

    Where a name falls short, a note says so, and the other names do not make it up.

    Args:
        groups: All that could be asked. With `mix=all`, their counts are the weights.
        recipes: The share of the twins that each recipe is to have.
    """

    def __init__(
        self,
        settings: Settings,
        groups: Sequence[QuestionGroup],
        tasks: Collection[Task],
        recipes: Shares | None = None,
    ) -> None:
        mix, self._recipes = settings.questions.mix, recipes or {}
        self._target, self._negatives = settings.target_rows, settings.target_negatives
        if self._negatives:
            self._target = round(self._negatives * _ROWS_A_NEGATIVE[settings.preset])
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
        """The groups that stay, and a note for each name that has too few rows.

        `paid` has the ids of the swaps that are already made, which are used before any others.
        """
        if self._keeps_all:
            return groups, []
        by_name: dict[str, list[QuestionGroup]] = {name: [] for name in self._shares}
        groups = self._with_fewest_takes(groups, paid)
        for group in groups:
            by_name[self._name_of[group.task]].append(group)
        if self._negatives:
            return self._around_the_twins(groups, by_name), []
        available = {name: _rows(own) for name, own in by_name.items()}
        size = self._size(available)
        kept: set[QuestionGroup] = set()
        notes = []
        rounding = 0.0
        # Pairs first, so that single rows can make up what their rounding leaves.
        for name in sorted(by_name, key=lambda name: len(by_name[name]) - available[name]):
            quota = size * self._shares[name]
            taken = _take(_in_turn(by_name[name]), self._cap(quota) + rounding)
            kept.update(taken)
            if self._target and available[name] >= quota:
                rounding += quota - _rows(taken)
            elif 0 < available[name] < (round(quota) if self._target else quota - 2 * sqrt(quota)):
                notes.append(
                    f"{name} has only {available[name]:,} rows, where its weight in questions.mix "
                    f"calls for {round(quota):,}. The clips gave too few such questions."
                )
        return [group for group in groups if group in kept], sorted(notes)

    def _around_the_twins(
        self, groups: list[QuestionGroup], by_name: Mapping[str, list[QuestionGroup]]
    ) -> list[QuestionGroup]:
        """The groups for `target_negatives`: every twin, since takes are the cost.

        Rows without twins then fill what is left of each quota.
        """
        paired = [group for group in groups if group.twins]
        size = self._size({}) * min(1, twins_of(paired) / (self._negatives or 1))
        kept, rows = set(paired), self._count(paired)
        for name, own in by_name.items():
            quota, alone = size * self._shares[name], [group for group in own if not group.twins]
            kept.update(_take(_in_turn(alone), max(quota - rows[name], _LEAST_UNPAIRED * quota)))
        return [group for group in groups if group in kept]

    def _with_fewest_takes(
        self, groups: list[QuestionGroup], paid: Collection[str]
    ) -> list[QuestionGroup]:
        """The groups with the twins of just as many takes as are needed, the most useful first."""
        by_take = defaultdict[str, _Twins](list)
        for group in groups:
            for twin in group.twins:
                by_take[twin.swap.id].append((group, twin))
        takes = _best_first(by_take.values(), paid)
        available, in_all = self._count(g for g in groups if not g.twins), self._count(groups)
        chosen, left = defaultdict[QuestionGroup, set[int]](set), self._negatives
        for own in by_turns(takes, self._recipes, lambda own: (own[0][1].swap.recipe, len(own))):
            if left == 0 or (left is None and self._is_enough(available, in_all)):
                break
            for group, twin in own[:left]:
                available[self._name_of[group.task]] += 1 if group in chosen else 2
                chosen[group].add(twin.answer_idx)
            left = left and max(0, left - len(own))
        return [
            group.with_twins([twin for twin in group.twins if twin.answer_idx in chosen[group]])
            for group in groups
            if group in chosen or not group.twins
        ]

    def _cap(self, quota: float) -> float:
        """The most rows that a name keeps. With no target, chance may add 2 standard deviations."""
        return quota if self._target else max(quota + 2 * sqrt(quota), _ROWS_ALWAYS_KEPT)

    def _size(self, available: Mapping[str, int]) -> float:
        """The rows in all: the target, or else the most at which the mix nearly holds."""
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

    def _is_enough(self, available: Counter[str], in_all: Counter[str]) -> bool:
        """Whether further takes would only add rows that are then trimmed."""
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


def fit_overlap_share(
    groups: list[QuestionGroup], share: float | None, tasks: Iterable[Task]
) -> tuple[list[QuestionGroup], list[str]]:
    """Trim each task's groups until `share` of its rows are labelled `overlap`.

    Returns those that stay, and a note on the tasks that have rows of only one label.
    """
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


def limit_per_clip(groups: Sequence[QuestionGroup], limit: int | None) -> list[QuestionGroup]:
    """At most `limit` of one clip's groups: one of each task, before a second of any."""
    kept = set(_in_turn(groups)[:limit])
    return [group for group in groups if group in kept]


def questions_to_draft(settings: Settings) -> float:
    """A first guess at how many questions with twins must be drafted to meet the target.

    Under `target_rows`, it goes by the share of the tasks that cannot be asked without a twin.
    """
    mix, tasks = settings.questions.mix, settings.tasks
    if settings.target_negatives:
        return _DRAFTED_FOR_ONE * settings.target_negatives
    weights = dict.fromkeys(map(str, tasks), 1.0) if mix == "all" else mix
    paired = [n for n in weights if any(task.needs_twin for task in tasks_named(n, tasks))]
    share = sum(weights[name] for name in paired) / sum(weights.values())
    return (
        _DRAFTED_FOR_ONE * (settings.target_rows or 0) * max(share, _LEAST_UNPAIRED) * _TWINS_A_ROW
    )


def shortfall(groups: Iterable[QuestionGroup], settings: Settings) -> float:
    """The share of the target that these groups lack, from 0 to 1. It is 0 without a target."""
    if settings.target_negatives:
        return max(0, 1 - twins_of(groups) / settings.target_negatives)
    # A pair may not fit in the last row.
    return max(0, 1 - (_rows(groups) + 1) / settings.target_rows) if settings.target_rows else 0


def twins_of(groups: Iterable[QuestionGroup]) -> int:
    """How many twins the groups have in all."""
    return sum(len(group.twins) for group in groups)


def _best_first(takes: Iterable[_Twins], paid: Collection[str]) -> list[_Twins]:
    """The takes in order: those that are made, each voice's best, then those that serve most."""
    places, voices = [], set()
    for own in sorted(
        takes, key=lambda t: (t[0][1].swap.id not in paid, -len(t), t[0][0].tie_break)
    ):
        group, swap = own[0][0], own[0][1].swap
        voice = (group.clip.corpus, swap.target_speaker)
        places.append(((swap.id not in paid, voice in voices), own))
        voices.add(voice)
    return [own for _, own in sorted(places, key=itemgetter(0))]


def _in_turn(groups: Sequence[QuestionGroup]) -> list[QuestionGroup]:
    """The groups in an order that takes the tasks in turn, so that any cut leaves them even."""
    labels = Counter((group.task, group.overlap) for group in groups)
    tasks = Counter(group.task for group in groups)
    queued: Counter[Hashable] = Counter()
    places = {}
    for group in sorted(groups, key=lambda group: (not group.twins, group.tie_break)):
        # A task's two overlap labels advance in step, so that any cut keeps their shares.
        cell = (group.task, group.overlap)
        places[group] = queued[cell] * tasks[group.task] / labels[cell]
        queued[cell] += group.row_count
    return sorted(groups, key=lambda group: (places[group], group.tie_break))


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


def shares_of(recipes: Sequence[Recipe], weights: Mapping[str, float]) -> Shares:
    """Each recipe's share of the twins: equal, unless `swaps.recipe_shares` gives `weights`."""
    names = [recipe.name for recipe in recipes]
    if unknown := sorted(weights.keys() - names):
        raise InputError(
            f"Setting swaps.recipe_shares: {unknown[0]} is not in swaps.recipes, which has "
            f"{', '.join(names)}."
        )
    if weights and (missing := [name for name in names if name not in weights]):
        raise InputError(f"Setting swaps.recipe_shares: give {missing[0]} a weight too.")
    total = sum(weights.get(name, 1) for name in names)
    return {name: weights.get(name, 1) / total for name in names}


class Turns:
    """Says which recipe chooses next: the one that is furthest below its share."""

    def __init__(self, shares: Shares, *seed: object) -> None:
        self._shares = shares
        # A head start by chance, or a short recording would always begin with the same recipe.
        self._places = {name: rng_for(*seed, name).random() / shares[name] for name in shares}

    def next(self, among: Iterable[str]) -> str:
        """Of these recipes, the one whose turn it is."""
        return min(among, key=self._places.__getitem__)

    def add(self, recipe: str, twins: float) -> None:
        """Count so many twins towards the recipe's share."""
        self._places[recipe] += twins / self._shares[recipe]

    def copy(self) -> "Turns":
        other = Turns(self._shares)
        other._places = dict(self._places)
        return other


def by_turns(
    items: Iterable[_Item], shares: Shares, describe: Callable[[_Item], tuple[str, float]]
) -> Iterator[_Item]:
    """The items, interleaved so that any first few of them have the recipes' shares.

    `describe` gives an item's recipe, and how many twins it counts for.
    """
    queues = defaultdict[str, deque[_Item]](deque)
    for item in items:
        queues[describe(item)[0]].append(item)
    turns = Turns(dict.fromkeys(queues, 1.0) | dict(shares))
    while queues:
        item = queues[recipe := turns.next(queues)].popleft()
        turns.add(recipe, describe(item)[1])
        if not queues[recipe]:
            del queues[recipe]
        yield item


def notes_on_shares(twins: Counter[str], shares: Shares) -> list[str]:
    """A note for each recipe with under half its share. `twins` counts them by recipe."""
    total = twins.total()
    return [
        f"The recipe {name} has {twins[name] or 'none'} of the {total:,} twins, where it should "
        f"have {share:.0%}: too few of its swaps change an answer and pass the gates."
        for name, share in shares.items()
        if twins[name] < share * total / 2
    ]
