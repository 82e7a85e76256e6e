"""The order in which swaps are tried: by the rows they serve, and their chance to pass."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import NamedTuple

from hearbuild.planning.chance import slot_chance
from hearbuild.planning.drafter import MAX_HARD_NEGATIVES, Drafter
from hearbuild.planning.flips import Flip, Option, as_one_take, flips_of, share_out
from hearbuild.planning.rows import Outcomes, Swap
from hearbuild.planning.shares import Shares, Turns
from hearbuild.questions.facts import ClipFacts, Revoicing
from hearbuild.questions.question import Task
from hearbuild.questions.tasks import tasks_named
from hearbuild.recipes.profiles import VoiceKey
from hearbuild.settings import Settings
from hearbuild.storage.hashing import rng_for

# Added to every chance. A poor slot gets further takes, and rows count as well as takes.
_LEAST_CHANCE = 0.25
_LUCK = 0.003  # breaks ties
# What is left of a swap's worth, for each one above it in the clip that has the same.
_SAME_SLOT = 0.75  # a slot or a voice that has failed once is likely to fail again
_SAME_VOICE = 0.93
_NEW_VOICE = 1.3  # for a target that no earlier clip of the recording wants
# During a build: a voice with no passed swap must not vanish, and a slot that failed will again.
_MISSING_VOICE, _FAILED_SLOT = 2, 0.5
# Across a whole corpus the full chance would leave only long slots of common words.
_CHANCE_IN_A_QUEUE = 0.4  # an exponent
_LEAST_QUEUED = 0.5  # in questions

Ranked = dict[str, dict[Swap, float]]
"""By clip id: its swaps, best first, with the questions that each should serve there."""


class SoFar(NamedTuple):
    """What a build has tried."""

    outcomes: Outcomes
    is_missing: Callable[[Swap], bool]  # its voice has no passed swap yet


@dataclass
class _Take:
    chance: float
    options: list[Option] = field(default_factory=list)
    recipes: set[str] = field(default_factory=set)  # that allow it in all those clips


class SwapRanker:
    """Ranks the swaps of one recording, and spreads them over its voices and the recipes."""

    def __init__(self, drafter: Drafter, settings: Settings, shares: Shares, key: str) -> None:
        self._drafter, self._settings = drafter, settings
        self._demand = _demand(drafter.new_tasks, settings)
        self._turns = Turns(shares, settings.seed, key)
        self._takes: dict[str, _Take] = {}
        self._wanted_voices: set[VoiceKey] = set()

    def add(self, facts: ClipFacts, candidates: Mapping[Swap, set[str]]) -> None:
        """A clip's swaps, each with the recipes that allow it. Clips come in order."""
        rng = rng_for(self._settings.seed, facts.clip.id, "swaps")
        slots, per_task = {swap.utterance for swap in candidates}, self._settings.questions.per_task
        chances = {index: slot_chance(facts.clip.utterances[index]) for index in slots}
        for swap, recipes in candidates.items():
            revoicing = Revoicing.of(facts.timeline, swap.utterance, swap.to_speaker)
            flips = [Flip(topic, (), 1) for topic in self._drafter.already_served(facts, swap)]
            for task in self._drafter.new_tasks:
                flips += flips_of(task, facts, swap, revoicing, per_task, rng)
            if not any(flip.worth for flip in flips):
                continue
            chance = _LEAST_CHANCE + chances[swap.utterance] + _LUCK * rng.random()
            take = self._takes.setdefault(swap.take_id, _Take(chance, recipes=recipes))
            if both := take.recipes & recipes:
                take.recipes = both
                take.options.append(Option(facts.clip, swap, tuple(flips)))

    def by_clip(self, wanted: Mapping[str, int]) -> Ranked:
        """For each clip, the swaps that it wants and its spares."""
        found: dict[str, dict[Swap, tuple[float, float, _Take]]] = defaultdict(dict)
        for take in self._takes.values():
            options = take.options
            if self._settings.preset == "cash" or len(options) > 1:
                options = as_one_take(share_out(options, lambda _, flip: flip.worth))
            worth, served = self._worth(take, options), sum(map(_served, options))
            for each in options:
                found[each.clip.id][each.swap] = worth, served, take
        return {name: self._of_clip(found[name], count) for name, count in wanted.items()}

    def _of_clip(
        self, found: Mapping[Swap, tuple[float, float, _Take]], wanted: int
    ) -> dict[Swap, float]:
        worths = {swap: self._spread(swap, worth) for swap, (worth, _, _) in found.items()}
        left, ranked, turns = dict(worths), dict[Swap, float](), self._turns
        while left and len(ranked) < wanted + self._settings.swaps.spares:
            turns = turns.copy() if len(ranked) == wanted else turns  # spares are seldom made
            recipe = turns.next(sorted({name for swap in left for name in found[swap][2].recipes}))
            best = max((s for s in left if recipe in found[s][2].recipes), key=left.__getitem__)
            turns.add(recipe, served := found[best][1])
            ranked[replace(best, recipe=recipe, worth=worths[best])] = served
            left = _after(best, left)
        self._wanted_voices.update(swap.target for swap in list(ranked)[:wanted])
        return ranked

    def by_take(self) -> Ranked:
        """All takes that add to those above them, whatever their clips. `Swap.worth` orders them.

        A clip asks about a subject once, so a take's worth only falls, and is seldom measured anew.
        """
        asked, ranked = Counter[Hashable](), defaultdict[str, dict[Swap, float]](dict)
        left, queues = dict(self._takes), defaultdict[str, list[tuple[float, str]]](list)
        for name, take in left.items():
            take.chance **= _CHANCE_IN_A_QUEUE
            most = _NEW_VOICE * self._worth(take, take.options)
            for recipe in sorted(take.recipes):
                heapq.heappush(queues[recipe], (-most, name))
        while recipes := [recipe for recipe in queues if queues[recipe]]:
            queue = queues[recipe := self._turns.next(recipes)]
            if (name := heapq.heappop(queue)[1]) not in left:
                continue
            options = share_out(left[name].options, lambda o, flip: self._added(o, flip, asked))
            if (served := sum(map(_served, options))) < _LEAST_QUEUED:
                continue
            worth = self._spread(options[0].swap, self._worth(left[name], options))
            if queue and worth < -queue[0][0]:
                heapq.heappush(queue, (-worth, name))
                continue
            del left[name]
            self._turns.add(recipe, served)
            self._wanted_voices.add(options[0].swap.target)
            for each in as_one_take(options):
                ranked[each.clip.id][replace(each.swap, recipe=recipe, worth=worth)] = _served(each)
                asked.update((each.clip.id, s) for flip in each.flips for s in flip.subjects)
        return ranked

    def _added(self, option: Option, flip: Flip, asked: Counter[Hashable]) -> float:
        """A question that is asked already can take a further twin, if it nearly always flips."""
        twins = max([asked[option.clip.id, subject] for subject in flip.subjects], default=0)
        if not twins:
            return min(flip.worth, 1)
        may_join = self._settings.preset == "cash" and twins < MAX_HARD_NEGATIVES
        # A little more than a new question, which costs an original too.
        return 1.01 if may_join and self._drafter.tasks[flip.topic[0]].nearly_always_flips else 0

    def _worth(self, take: _Take, options: Sequence[Option]) -> float:
        flips = (flip for each in options for flip in each.flips)
        return take.chance * sum([f.worth * self._demand.get(f.topic[0], 1) for f in flips])

    def _spread(self, swap: Swap, worth: float) -> float:
        return worth if swap.target in self._wanted_voices else worth * _NEW_VOICE


def _served(option: Option) -> float:
    return sum([flip.worth for flip in option.flips])


def _demand(tasks: Sequence[Task], settings: Settings) -> dict[str, float]:
    """The rows that the mix wants of each task that needs a twin, over their mean.

    Rows beyond a task's share are trimmed, so a swap that serves those saves no take.
    """
    mix, shares = settings.questions.mix, dict[str, float]()
    for name, weight in () if mix == "all" else mix.items():
        named = tasks_named(name, tasks)
        shares |= {task.name: weight / len(named) for task in named if task.needs_twin}
    return {name: share / fmean(shares.values()) for name, share in shares.items()}


def ranked_again(
    swaps: Sequence[Swap], chances: Mapping[VoiceKey, float | None], so_far: SoFar
) -> tuple[Swap, ...]:
    """One clip's swaps, by each target's chance and by what has been tried.

    If neither tells them apart, nothing moves.
    """
    tried = [swap for swap in swaps if swap.id in so_far.outcomes]
    failed = {swap.utterance for swap in tried if not so_far.outcomes[swap.id]}
    targets = {swap.target for swap in swaps}
    known = {voice: chance for voice in targets if (chance := chances.get(voice)) is not None}
    usual = round(fmean(known.values()), 9) if known else 1
    factors = {
        swap: (_LEAST_CHANCE + known.get(swap.target, usual))
        * (_MISSING_VOICE if so_far.is_missing(swap) else 1)
        * (_FAILED_SLOT if swap.utterance in failed else 1)
        for swap in swaps
        if swap not in tried
    }
    if len(set(factors.values())) < 2:
        return tuple(swaps)
    worths = {swap: swap.worth * factor for swap, factor in factors.items()}
    return (*tried, *_varied(worths, [swap.recipe for swap in worths]))


def _varied(worths: dict[Swap, float], recipes: Sequence[str]) -> Iterator[Swap]:
    """The best of each of these recipes in turn."""
    for recipe in recipes:
        best = max((swap for swap in worths if swap.recipe == recipe), key=worths.__getitem__)
        worths = _after(best, worths)
        yield best


def _after(best: Swap, worths: Mapping[Swap, float]) -> dict[Swap, float]:
    """The other swaps, each worth less for being like this one."""
    return {
        swap: worth
        * (_SAME_SLOT if swap.utterance == best.utterance else 1)
        * (_SAME_VOICE if swap.to_speaker == best.to_speaker else 1)
        for swap, worth in worths.items()
        if swap is not best
    }
