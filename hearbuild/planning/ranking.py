"""The order in which takes are tried: by the rows they serve, and their chance to pass."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

from hearbuild.planning.chance import slot_chance
from hearbuild.planning.drafter import MAX_HARD_NEGATIVES, Drafter
from hearbuild.planning.flips import Flip, Option, as_one_take, flips_of, share_out
from hearbuild.planning.rows import Swap
from hearbuild.planning.shares import Shares, Turns
from hearbuild.questions.facts import ClipFacts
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
# A target picks from a whole corpus, where the full chance would leave only the easiest slots.
_CHANCE_TO_A_TARGET = 0.4  # an exponent
_LEAST_TO_A_TARGET = 0.5  # in questions

Ranked = dict[str, dict[Swap, float]]
"""By clip id: its swaps, best first, with the questions that each should serve there."""


@dataclass
class _RankedSwap:
    chance: float
    options: list[Option] = field(default_factory=list)
    recipes: set[str] = field(default_factory=set)  # that allow it in all those clips


class SwapRanker:
    """Ranks the takes of one recording, and spreads them over its voices and the recipes.

    Args:
        key: The recording's.
        caps: The swaps that each clip may use. None where a target decides how many are made.
    """

    def __init__(
        self,
        drafter: Drafter,
        settings: Settings,
        shares: Shares,
        key: str,
        caps: Mapping[str, int] | None,
    ) -> None:
        self._drafter, self._settings, self._caps = drafter, settings, caps
        self._demand = _demand(drafter.new_tasks, settings)
        self._turns = Turns(shares, settings.seed, key)
        self._takes: dict[str, _RankedSwap] = {}
        self._wanted_voices: set[VoiceKey] = set()
        self._ranked: Ranked = defaultdict(dict)
        self._asked = Counter[Hashable]()

    def add(self, facts: ClipFacts, candidates: Mapping[Swap, set[str]]) -> None:
        """A clip's swaps, each with the recipes that allow it. Clips come in order."""
        rng = rng_for(self._settings.seed, facts.clip.id, "swaps")
        slots, per_task = {swap.utterance for swap in candidates}, self._settings.questions.per_task
        chances = {n: slot_chance(facts.clip.utterances[n], facts.language) for n in slots}
        for swap, recipes in candidates.items():
            revoicing = swap.revoicing(facts.clip)
            flips = [Flip(topic, (), 1) for topic in self._drafter.already_served(facts, swap)]
            for task in self._drafter.new_tasks:
                flips += flips_of(task, facts, swap, revoicing, per_task, rng)
            if not any(flip.worth for flip in flips):
                continue
            chance = _LEAST_CHANCE + chances[swap.utterance] + _LUCK * rng.random()
            chance **= 1 if self._caps else _CHANCE_TO_A_TARGET
            take = self._takes.setdefault(swap.take_id, _RankedSwap(chance, recipes=recipes))
            if both := take.recipes & recipes:
                take.recipes = both
                take.options.append(Option(facts.clip, swap, tuple(flips)))

    def ranked(self) -> Ranked:
        """Best first, as `Swap.worth` says. Every clip gets its cap before any gets a spare."""
        self._rank(spares=0)
        if self._caps:
            self._rank(self._settings.swaps.spares)
        return self._ranked

    def _rank(self, spares: int) -> None:
        """A take's worth only falls as others are put above it, so it is seldom measured anew."""
        left, heaps = self._takes, defaultdict[str, list[tuple[float, str]]](list)
        for name, take in left.items():
            most = _NEW_VOICE * self._worth(take, take.options)
            for recipe in sorted(take.recipes):
                heapq.heappush(heaps[recipe], (-most, name))
        while recipes := [recipe for recipe in heaps if heaps[recipe]]:
            heap = heaps[recipe := self._turns.next(recipes)]
            name = heapq.heappop(heap)[1]
            if not (name in left and (options := self._uses(left[name], spares))):
                continue
            worth = self._worth(left[name], options) * self._variety(options[0])
            if heap and worth < -heap[0][0]:
                heapq.heappush(heap, (-worth, name))
                continue
            del left[name]
            self._turns.add(recipe, sum(map(_served, options)))
            if not spares:
                self._wanted_voices.add(options[0].swap.target)
            for each in as_one_take(options):
                swap = replace(each.swap, recipe=recipe, worth=worth)
                self._ranked[each.clip.id][swap] = _served(each)
                self._asked.update((each.clip.id, s) for flip in each.flips for s in flip.subjects)

    def _uses(self, take: _RankedSwap, spares: int) -> list[Option]:
        """The clips that it would serve, with what it would ask in each.

        Under a cap it mostly stands in for one that has failed, so all its questions count. Towards
        a target it is made beside those above it, and only those that it adds do.
        """
        if caps := self._caps:
            with_room = [
                each
                for each in take.options
                if len(self._ranked[each.clip.id]) < caps[each.clip.id] + spares
            ]
            return share_out(with_room, lambda _, flip: flip.worth)
        options = share_out(take.options, self._added)
        return options if sum(map(_served, options)) >= _LEAST_TO_A_TARGET else []

    def _added(self, option: Option, flip: Flip) -> float:
        """A question that is asked already can take a further twin, if it nearly always flips."""
        twins = max([self._asked[option.clip.id, subject] for subject in flip.subjects], default=0)
        if not twins:
            return min(flip.worth, 1)
        may_join = self._settings.preset == "cash" and twins < MAX_HARD_NEGATIVES
        # A little more than a new question, which costs an original too.
        return 1.01 if may_join and self._drafter.tasks[flip.topic[0]].nearly_always_flips else 0

    def _worth(self, take: _RankedSwap, options: Sequence[Option]) -> float:
        flips = (flip for each in options for flip in each.flips)
        return take.chance * sum([f.worth * self._demand.get(f.topic[0], 1) for f in flips])

    def _variety(self, option: Option) -> float:
        swap = option.swap
        factor = 1 if swap.target in self._wanted_voices else _NEW_VOICE
        for above in self._ranked[option.clip.id] if self._caps else ():
            factor *= _SAME_SLOT if above.utterance == swap.utterance else 1
            factor *= _SAME_VOICE if above.to_speaker == swap.to_speaker else 1
        return factor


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
