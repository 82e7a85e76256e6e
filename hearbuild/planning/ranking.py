"""The order in which takes are tried: by the questions that they serve, and their chance to pass.

`SwapRanker` ranks the takes of one recording, and `TakeQueue` merges all recordings into one order.
A take's chance is estimated from the transcript alone. How the target's real speech scores plays no
part, since over 20 voices that did not predict the `lite` engine's takes.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import pairwise
from math import prod
from random import Random
from statistics import fmean
from typing import NamedTuple

import numpy as np

from hearbuild.languages import Language
from hearbuild.planning.distractors import proposals_by_question
from hearbuild.planning.drafter import MAX_HARD_NEGATIVES, Drafter
from hearbuild.planning.mix import Shares, Turns, by_turns
from hearbuild.planning.rows import Outcomes, Swap, Topic, Use
from hearbuild.plugins import failure
from hearbuild.questions.facts import ClipFacts, Revoicing
from hearbuild.questions.question import Task, proposals_of
from hearbuild.questions.tasks import tasks_named
from hearbuild.recipes.table import VoiceKey
from hearbuild.settings import Settings
from hearbuild.storage.hashing import rng_for
from hearbuild.timeline import Clip, Utterance

# A slot's chance to pass. These are rules of thumb for ranking: no gate reads them, and none is 0.
# The share of real cuts of each length that pass a speaker gate against their own speaker.
_CUT_SECONDS, _CUTS_PASSING = (1.5, 2.5, 4.0), (0.54, 0.8, 1.0)
_PAUSE_SECONDS = 0.4  # a longer one inside an utterance counts as a stumble
_SURVIVES_A_STUMBLE = 0.75
# The chance that a word is said and heard right, by Zipf frequency: log10 of its uses in 10^9.
_ZIPFS, _HEARD_RIGHT = (3, 4, 5), (0.85, 0.94, 0.975)
_UNLISTED_HEARD_RIGHT = 0.55  # under one word in a million: mostly names

# Where clips overlap, a take serves a further one only if that adds enough.
_MAX_CLIPS_A_TAKE = 3
_WORTH_ANOTHER_CLIP = 0.2  # in questions

# Added to every chance. A poor slot gets further takes, and rows count as well as takes.
_LEAST_CHANCE = 0.25
_LUCK = 0.003  # breaks ties
# What is left of a swap's worth, for each one above it in the clip that has the same.
_SAME_SLOT = 0.75  # a slot or a voice that has failed once is likely to fail again
_SAME_VOICE = 0.93
_NEW_VOICE = 1.3  # for a target that no earlier clip of the recording wants
# A target picks from a whole corpus, where the full chance would leave only the easiest slots.
_CHANCE_TO_A_TARGET = 0.4  # an exponent
_LEAST_TO_A_TARGET = 0.5  # the fewest questions that a take must add

_Ranked = dict[str, dict[Swap, float]]
"""By clip id: its swaps, best first, with the questions that each should serve there."""


class _Flip(NamedTuple):
    """A question that a swap should serve."""

    topic: Topic
    subjects: tuple[Hashable, ...]  # as in `Task.subjects`, each with the task's name
    worth: float  # about the share of a question that will outlast balancing


class _TakeInClip(NamedTuple):
    """A take in one of the clips that hold its slot, with the questions that it flips there."""

    clip: Clip
    swap: Swap
    flips: tuple[_Flip, ...]


@dataclass
class _RankedSwap:
    """A take that awaits its rank, with every clip in which it could be used."""

    chance: float
    options: list[_TakeInClip] = field(default_factory=list)
    recipes: set[str] = field(default_factory=set)  # that allow it in all those clips


class SwapRanker:
    """Ranks the takes of one recording, and spreads them over its voices and the recipes.

    Call `add` for each clip, and then `ranked`.

    Args:
        shares: The share of the twins that each recipe is to have.
        key: The recording's key.
        caps: How many swaps each clip may use, by its id. None where a target decides.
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
        self._ranked: _Ranked = defaultdict(dict)
        self._asked = Counter[Hashable]()

    def add(self, facts: ClipFacts, candidates: Mapping[Swap, set[str]]) -> None:
        """Note what each of a clip's swaps would flip. Clips must come in order.

        `candidates` gives each swap the names of the recipes that allow it.
        """
        rng = rng_for(self._settings.seed, facts.clip.id, "swaps")
        slots, per_task = {swap.utterance for swap in candidates}, self._settings.questions.per_task
        chances = {n: slot_chance(facts.clip.utterances[n], facts.language) for n in slots}
        for swap, recipes in candidates.items():
            revoicing = swap.revoicing(facts.clip)
            flips = [_Flip(topic, (), 1) for topic in self._drafter.already_served(facts, swap)]
            for task in self._drafter.new_tasks:
                flips += _flips_of(task, facts, swap, revoicing, per_task, rng)
            if not any(flip.worth for flip in flips):
                continue
            chance = _LEAST_CHANCE + chances[swap.utterance] + _LUCK * rng.random()
            if not self._caps:
                chance **= _CHANCE_TO_A_TARGET
            take = self._takes.setdefault(swap.take_id, _RankedSwap(chance, recipes=recipes))
            if both := take.recipes & recipes:
                take.recipes = both
                take.options.append(_TakeInClip(facts.clip, swap, tuple(flips)))

    def ranked(self) -> _Ranked:
        """Each clip's swaps, best first. Every clip gets its cap before any gets a spare."""
        self._rank(spares=0)
        if self._caps:
            self._rank(self._settings.swaps.spares)
        return self._ranked

    def _rank(self, spares: int) -> None:
        """Place takes, best first, until every clip has its cap and so many spares.

        A take's worth only falls as others are put above it, so it is seldom measured anew.
        """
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
            for each in _as_one_take(options):
                swap = replace(each.swap, recipe=recipe, worth=worth)
                self._ranked[each.clip.id][swap] = _served(each)
                self._asked.update((each.clip.id, s) for flip in each.flips for s in flip.subjects)

    def _uses(self, take: _RankedSwap, spares: int) -> list[_TakeInClip]:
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
            return _share_out(with_room, lambda _, flip: flip.worth)
        options = _share_out(take.options, self._added)
        return options if sum(map(_served, options)) >= _LEAST_TO_A_TARGET else []

    def _added(self, option: _TakeInClip, flip: _Flip) -> float:
        """What a flip adds to the takes above it, in questions.

        A question that is asked already can take a further twin, if its task nearly always flips.
        """
        twins = max([self._asked[option.clip.id, subject] for subject in flip.subjects], default=0)
        if not twins:
            return min(flip.worth, 1)
        may_join = self._settings.preset == "cash" and twins < MAX_HARD_NEGATIVES
        # A little more than a new question, which costs an original too.
        return 1.01 if may_join and self._drafter.tasks[flip.topic[0]].nearly_always_flips else 0

    def _worth(self, take: _RankedSwap, options: Sequence[_TakeInClip]) -> float:
        flips = (flip for each in options for flip in each.flips)
        return take.chance * sum([f.worth * self._demand.get(f.topic[0], 1) for f in flips])

    def _variety(self, option: _TakeInClip) -> float:
        """A factor that favours new voices, and spares that differ from the swaps above them."""
        swap = option.swap
        factor = 1 if swap.target in self._wanted_voices else _NEW_VOICE
        for above in self._ranked[option.clip.id] if self._caps else ():
            factor *= _SAME_SLOT if above.utterance == swap.utterance else 1
            factor *= _SAME_VOICE if above.to_speaker == swap.to_speaker else 1
        return factor


class TakeQueue:
    """All takes of a plan in one order, best first. Those that are not needed are the spares.

    `ranked` has, for each clip, the questions that each of its swaps should serve there.
    """

    def __init__(self, ranked: Iterable[Mapping[Swap, float]], shares: Shares) -> None:
        served, swaps = defaultdict[str, float](float), dict[str, Swap]()
        for own in ranked:
            for swap, questions in own.items():
                served[swap.id] += questions
                swaps.setdefault(swap.id, swap)
        best_first = sorted(swaps.values(), key=lambda swap: (-swap.worth, swap.id))
        merged = by_turns(best_first, shares, lambda swap: (swap.recipe, served[swap.id]))
        self._served = {swap.id: served[swap.id] for swap in merged}

    def __len__(self) -> int:
        return len(self._served)

    def first(self, questions: float, outcomes: Outcomes) -> set[str]:
        """The ids of the first takes that have not failed, enough to serve so many questions."""
        chosen = set()
        for name, served in self._served.items():
            if questions <= 0:
                break
            if outcomes.get(name, True):
                chosen.add(name)
                questions -= served
        return chosen


def _flips_of(
    task: Task, facts: ClipFacts, swap: Swap, revoicing: Revoicing, per_task: int, rng: Random
) -> Iterator[_Flip]:
    """The questions of one task that the swap is expected to flip."""
    try:  # not `running`, which would cost seconds here
        if task.grades_flips:
            firsts = [
                own[0] for own in proposals_by_question(task, facts, revoicing, per_task, rng)
            ]
        else:
            first = next(proposals_of(task, facts, revoicing, rng), None)
            firsts = [first] if first else []
        for each in firsts:
            worth = task.grade(each, revoicing) if task.grades_flips else task.flip_worth
            subjects = tuple([(task.name, subject) for subject in task.subjects(each, facts)])
            yield _Flip(swap.topic(task.name, each.anchors), subjects, worth)
    except Exception as error:
        raise failure(task, error) from error


def _share_out(
    options: Sequence[_TakeInClip], worth: Callable[[_TakeInClip, _Flip], float]
) -> list[_TakeInClip]:
    """The few clips in which one take serves most, each with the flips that it is to ask.

    A take has one hard negative on a topic, so a second clip adds only the topics that are new.
    """
    worths = [[(flip, worth(option, flip)) for flip in option.flips] for option in options]
    best: dict[Topic, tuple[float, int, _Flip]] = {}

    def gain(number: int) -> float:
        own = {flip.topic: value for flip, value in reversed(worths[number])}
        return sum([max(0, value - best.get(topic, (0,))[0]) for topic, value in own.items()])

    left = list(range(len(options)))
    for _ in range(min(_MAX_CLIPS_A_TAKE, len(options))):
        most, number = max((gain(number), -number) for number in left)
        if best and most < _WORTH_ANOTHER_CLIP:
            break
        left.remove(-number)
        for flip, value in worths[-number]:
            if value > best.get(flip.topic, (0,))[0]:
                best[flip.topic] = value, -number, flip._replace(worth=value)
    return [
        options[number]._replace(flips=tuple([f for _, n, f in best.values() if n == number]))
        for number in sorted({number for _, number, _ in best.values()})
    ]


def _as_one_take(options: Sequence[_TakeInClip]) -> list[_TakeInClip]:
    """Give the swaps one id, so that one request and one outcome serve all their clips."""
    if len(options) == 1:
        return list(options)
    uses = tuple([Use(each.clip.id, each.swap.utterance, each.clip.span) for each in options])
    topics = frozenset([flip.topic for each in options for flip in each.flips])
    return [
        each._replace(
            swap=replace(
                each.swap,
                id=options[0].swap.id,
                uses=uses,
                asked_elsewhere=tuple(sorted(topics.difference([f.topic for f in each.flips]))),
            )
        )
        for each in options
    ]


def _served(option: _TakeInClip) -> float:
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


def slot_chance(utterance: Utterance, language: Language) -> float:
    """The chance, from 0 to 1, that one take of this utterance passes the gates.

    The take must sound like its target, fit the slot, and be heard right.
    """
    words, seconds = language.words_of(utterance.spoken or utterance.text), utterance.span.seconds
    enough_voice = float(np.interp(seconds, _CUT_SECONDS, _CUTS_PASSING))
    pace, (slowest, fastest) = len(words) / seconds, language.paces
    fits = min(pace / slowest, fastest / pace, 1.0) ** 2
    said = [word for word in words if word not in language.fillers]
    stumbles = len(words) - len(said) + sum(one == other for one, other in pairwise(said))
    pauses = sum(b.start - a.end > _PAUSE_SECONDS for a, b in pairwise(utterance.words))
    heard = chance_heard(said, language)
    chance = enough_voice * fits * heard * _SURVIVES_A_STUMBLE ** (stumbles + pauses)
    # Rounded, so that the last bits of a machine's arithmetic do not change the plan.
    return round(chance, 6)


def has_rare_word(utterance: Utterance, language: Language) -> bool:
    """Whether the utterance has a word that is too rare to be listed, such as a name."""
    words = language.words_of(utterance.spoken or utterance.text)
    return any(
        chance_heard([word], language) <= _UNLISTED_HEARD_RIGHT
        for word in words
        if word not in language.fillers
    )


def chance_heard(words: Iterable[str], language: Language) -> float:
    """The chance that an engine says, and Whisper spells, all these lower-case words right."""
    listed = word_chances(language)
    unlisted = _UNLISTED_HEARD_RIGHT if listed else _HEARD_RIGHT[-1]
    parts = (part for word in words for part in word.split("-") if part)
    return prod(
        _HEARD_RIGHT[-1]
        if part.isdigit()
        else listed.get(part) or listed.get(part.removesuffix("'s"), unlisted)
        for part in parts
    )


@cache
def word_chances(language: Language) -> dict[str, float]:
    """The chance of being heard right, for each of the language's commonest words.

    English has 29,000 of them. It is empty for a language whose word frequencies are not known.
    """
    from wordfreq import available_languages, get_frequency_list

    if language.name not in available_languages("small"):
        return {}
    # Each band of words is a hundredth of a Zipf rarer than the last.
    bands = get_frequency_list(language.name, "small")
    chances = np.interp(9 - np.arange(len(bands)) / 100, _ZIPFS, _HEARD_RIGHT).tolist()
    # The commonest spelling of a word comes last, and counts.
    rarest_first = reversed(list(zip(bands, chances, strict=True)))
    return {language.fold(word): chance for band, chance in rarest_first for word in band}
