"""A question group: one question with its twins, which is kept or dropped whole."""

import pickle
from array import array
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from math import sqrt
from operator import attrgetter, itemgetter
from typing import TypeVar

import numpy as np

from hearbuild.errors import InputError
from hearbuild.planning.bias import Ranks, feature_ranks
from hearbuild.planning.rows import Swap
from hearbuild.questions.facts import ClipFacts
from hearbuild.questions.features import count_features
from hearbuild.questions.question import Question, Task, as_proposal, overlap_label
from hearbuild.questions.tasks import tasks_named
from hearbuild.recipes import Recipe
from hearbuild.settings import Settings
from hearbuild.storage.hashing import digest, rng_for
from hearbuild.timeline import Clip

# MERGED planning.groups


@dataclass(frozen=True, slots=True)
class Twin:
    """A swap that flips a question, and the answer that it gives."""

    swap: Swap
    answer_idx: int
    overlap: str | None = None  # the label of the question with this twin alone


@dataclass(slots=True, eq=False)
class QuestionGroup:
    """Holds what choosing among questions needs."""

    clip: Clip
    id: str
    task: str
    answer_idx: int
    twins: tuple[Twin, ...]
    row_count: int
    overlap: str | None
    ranks: bytes  # by row and feature
    counts: tuple[int, ...]  # each row's answer, where the options are counts
    count_features: tuple[float, ...]
    about: bytes  # when in the recording its anchors and its answer are said
    anchors: tuple[int, ...]
    tie_break: float  # drawn from the seed and the id
    written: bytes  # the question, as a fork hands it back

    @property
    def answers(self) -> list[int]:
        return [self.answer_idx, *[twin.answer_idx for twin in self.twins]]

    def with_twins(self, twins: Sequence[Twin]) -> "QuestionGroup":
        """With just these of its twins, in their order."""
        if len(twins) == len(self.twins):
            return self
        rows = [0, *[self.twins.index(twin) + 1 for twin in twins]]
        size, labels = len(self.ranks) // self.row_count, [twin.overlap for twin in twins]
        return replace(
            self,
            twins=tuple(twins),
            row_count=len(rows),
            overlap="overlap" if "overlap" in labels else next(iter(labels), self.overlap),
            ranks=b"".join([self.ranks[size * row : size * (row + 1)] for row in rows]),
            counts=tuple([self.counts[row] for row in rows]) if self.counts else (),
        )

    def question(self, task: Task) -> Question:
        """`task` is the one that the group names."""
        return Question(task, *pickle.loads(self.written))


all_but_clip = attrgetter(*(field.name for field in fields(QuestionGroup)[1:]))
"""A group's fields for another process, without the clip, whose words would be pickled too."""
_all_but_task = attrgetter(*(field.name for field in fields(Question)[1:]))


def make_group(
    name: str,
    facts: ClipFacts,
    question: Question,
    answer_idx: int,
    twins: Sequence[Twin],
    tie_break: float,
    ranks: Ranks | None = None,
) -> QuestionGroup:
    """`ranks` are the rows' own, if the caller has them already."""
    answers = [answer_idx, *[twin.answer_idx for twin in twins]]
    if ranks is None:
        proposal, items = as_proposal(question, facts.voices, answers)
        rows = [(answer_idx, None), *((t.answer_idx, t.swap.revoicing(facts.clip)) for t in twins)]
        ranks = feature_ranks(question.task, facts, [proposal], np.array([items]), rows)
    is_count = question.task.options == "counts"
    features = count_features(facts.transcript, question.phrase) if is_count else {}
    about = [facts.clip.utterances[index] for index in question.anchors]
    if question.option_utterances:
        about.append(facts.clip.utterances[question.option_utterances[answer_idx]])
    overlap = overlap_label(question, facts.clip, answers)

    def labelled(twin: Twin) -> Twin:
        own = [answer_idx, twin.answer_idx]
        label = overlap if own == answers else overlap_label(question, facts.clip, own)
        return Twin(twin.swap, twin.answer_idx, label)

    return QuestionGroup(
        id=name,
        clip=facts.clip,
        task=question.task.name,
        answer_idx=answer_idx,
        twins=tuple(map(labelled, twins)),
        row_count=len(answers),
        overlap=overlap,
        ranks=ranks.tobytes(),
        counts=tuple(int(question.options[index]) for index in answers) if is_count else (),
        count_features=tuple(features.values()),
        about=array("d", [time for said in about for time in (said.start, said.end)]).tobytes(),
        anchors=question.anchors,
        tie_break=tie_break,
        written=pickle.dumps(_all_but_task(question)),
    )


def group_id(clip: Clip, question: Question) -> str:
    """Hashes what is asked; never the wording, a recipe or a take."""
    asked = (question.anchors, question.reference_speaker, question.phrase, question.rank)
    stem = digest(clip.id, question.task.name, asked, question.options, question.option_speakers)
    return f"{clip.id}_{question.task}_{stem[:12]}"


# MERGED planning.shares
# Giving each of several recipes its share of the twins.

Item = TypeVar("Item")
Shares = Mapping[str, float]
"""By a recipe's name. They add up to 1."""


def shares_of(recipes: Sequence[Recipe], weights: Mapping[str, float]) -> Shares:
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
    """Whose turn it is: that of the recipe which is furthest below its share."""

    def __init__(self, shares: Shares, *seed: object) -> None:
        self._shares = shares
        # A head start by chance, or a short recording would always begin with the same recipe.
        self._places = {name: rng_for(*seed, name).random() / shares[name] for name in shares}

    def next(self, among: Iterable[str]) -> str:
        return min(among, key=self._places.__getitem__)

    def add(self, recipe: str, twins: float) -> None:
        self._places[recipe] += twins / self._shares[recipe]

    def copy(self) -> "Turns":
        other = Turns(self._shares)
        other._places = dict(self._places)
        return other


def by_turns(
    items: Iterable[Item], shares: Shares, describe: Callable[[Item], tuple[str, float]]
) -> Iterator[Item]:
    """Merged so that any first few have the shares. `describe` gives a recipe and its twins."""
    queues = defaultdict[str, deque[Item]](deque)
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
    """For the recipes with under half their share. `twins` is by recipe."""
    total = twins.total()
    return [
        f"The recipe {name} has {twins[name] or 'none'} of the {total:,} twins, against a share of "
        f"{share:.0%}: too few of its swaps flip a question and pass the gates."
        for name, share in shares.items()
        if twins[name] < share * total / 2
    ]


# MERGED planning.quotas
# Trimming question groups to the task mix, the overlap share and the size asked for.

# Without a target, quotas may fall short by this share of all rows before they limit the rest.
_TOLERATED_SHORTFALL = 0.05
# Without a target, a quota this small is never trimmed: a small build keeps its rows.
_ROWS_ALWAYS_KEPT = 20
_ROWS_A_NEGATIVE = {"cash": 59_762 / 33_819, "hear": 2_395 / 580}  # as published
# However many twins a name of the mix has, this much of its quota is for rows without.
_LEAST_UNPAIRED = 0.25
# Balancing decides what a take really serves, so more are drafted, and the best of them are made.
_DRAFTED_FOR_ONE = 1.55
_TWINS_A_ROW = 0.75  # of those tasks; their takes flip others too

_Twins = list[tuple[QuestionGroup, Twin]]
"""Those of one take."""


def questions_to_draft(settings: Settings) -> float:
    """A first guess at the twins that a target needs. Rows need those of the tasks that must."""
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
    """The share of the target that these groups lack."""
    if settings.target_negatives:
        return max(0, 1 - twins_of(groups) / settings.target_negatives)
    # A pair may not fit in the last row.
    return max(0, 1 - (_rows(groups) + 1) / settings.target_rows) if settings.target_rows else 0


def twins_of(groups: Iterable[QuestionGroup]) -> int:
    return sum(len(group.twins) for group in groups)


def limit_per_clip(groups: Sequence[QuestionGroup], limit: int | None) -> list[QuestionGroup]:
    """One clip's groups: one of each task, before a second of any."""
    kept = set(_in_turn(groups)[:limit])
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
        """What stays, and the quotas not met. `paid` has the swaps that are already made."""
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
                notes.append(f"{name}: {available[name]} rows, of a quota of {round(quota)}.")
        return [group for group in groups if group in kept], sorted(notes)

    def _around_the_twins(
        self, groups: list[QuestionGroup], by_name: Mapping[str, list[QuestionGroup]]
    ) -> list[QuestionGroup]:
        """Takes are the cost, so every twin stays. Rows without fill what is left of each quota."""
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
        """Twins of just as many takes as are needed: those that serve most rows."""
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


def _best_first(takes: Iterable[_Twins], paid: Collection[str]) -> list[_Twins]:
    """Those that are made, then the best of each other voice, then those that serve most."""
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
    """By each group's place in its task's queue, in rows, which evens the tasks out."""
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
