"""The plan, and how it is made from recordings: its clips, and the swaps to try in each."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, groupby
from math import inf

from hearbuild.parallel import fork_count, forked_map
from hearbuild.planning.clips import (
    MOST_LAYERS,
    TOO_FEW_SPEAKERS,
    TOO_MANY_SPEAKERS,
    VoiceBank,
    cut_clips,
    sampled_ids,
)
from hearbuild.planning.drafter import Drafter, twinned_tasks
from hearbuild.planning.frozen import Frozen, FrozenDrafter
from hearbuild.planning.mix import Shares, questions_to_draft, shares_of
from hearbuild.planning.ranking import SwapRanker, TakeQueue, word_chances
from hearbuild.planning.rows import Swap
from hearbuild.planning.swaps import SwapFinder, why_none
from hearbuild.questions.tasks import TASKS
from hearbuild.recipes import Recipe
from hearbuild.recipes.table import Profiles, find_recipes, is_declared
from hearbuild.settings import Settings
from hearbuild.settings.groups import ClipSettings
from hearbuild.storage.hashing import digest
from hearbuild.timeline import Clip, Recording

_CLIPS_FITTED = 3000  # the sample on which the choice of distractors is fitted
# So many clips keep their swaps however few questions those flip, so a small build has twins.
_CLIPS_ALWAYS_SWAPPED = 100
_CLIPS_WORTH_A_FORK = 100
# A swap is given up sooner where others can stand in. That takes so many slots beyond a clip's
# cap, or with a target, so many takes in the queue for each that is drafted.
_ENOUGH_SPARE_SLOTS = 3
_ENOUGH_QUEUED = 2


@dataclass(frozen=True)
class ClipPlan:
    """A clip and the swaps to try in it."""

    clip: Clip
    swaps: tuple[Swap, ...]  # best first; those after the wanted number are spares
    wanted: int  # how many are its first choice
    cap: int | None  # the most swaps that it may use
    passed_over: bool = False  # it has swaps, but those that it does not make are not worth it


@dataclass(frozen=True)
class Plan:
    """The clips and their swaps. `selection.choose_rows` turns it into rows."""

    clips: tuple[ClipPlan, ...]  # by recording, then by start
    drops: Mapping[str, int]  # how much was left out, by reason
    notes: tuple[str, ...]
    settings: Settings = field(repr=False)
    drafter: Drafter = field(repr=False, compare=False)
    """Writes a swap's questions when they are first needed, so that spares cost next to nothing."""
    shares: Shares
    queue: TakeQueue = field(repr=False, compare=False)
    questions: float
    """How many questions the queue's first takes should serve. Infinite without a target."""

    @property
    def goes_by_caps(self) -> bool:
        """Whether each clip gets `swaps.per_clip` swaps, rather than what a target needs."""
        return self.questions == inf

    @property
    def is_frozen(self) -> bool:
        """Whether it gives new twins to the questions of an earlier build."""
        return isinstance(self.drafter, FrozenDrafter)

    @property
    def has_overlapping_clips(self) -> bool:
        """Whether a moment of a recording can be in more than one clip."""
        return bool(self.settings.clips.stride or (self.settings.clips.layers or 1) > 1)


def make_plan(
    recordings: Sequence[Recording],
    settings: Settings,
    recipes: Sequence[Recipe] | None = None,
    profiles: Profiles | None = None,
    frozen: Frozen | None = None,
    on_clip: Callable[[int, int], None] = lambda done, total: None,
    to_target: bool = False,
) -> Plan:
    """Cut the clips, find and rank their swaps, and fit the choice of distractors.

    Args:
        recipes: Those of the settings, if the caller has found them already.
        profiles: What the recipes need to know of each voice.
        frozen: An earlier build's questions, which may not change.
        on_clip: Is told how many clips are ranked, and of how many.
        to_target: Give the clips the best takes that the target needs, and not a number each.
            `cash` then gets further layers of clips, unless the settings say how clips overlap.
    """
    recipes = find_recipes(settings.swaps.recipes) if recipes is None else recipes
    shares = shares_of(recipes, settings.swaps.recipe_shares or {})
    by_key = {recording.key: recording for recording in sorted(recordings, key=lambda r: r.key)}
    drops, bank = Counter[str](), VoiceBank()
    for recording in by_key.values():
        bank.add(recording)
    cut = settings.clips
    adds_layers = to_target and settings.preset == "cash" and not (cut.stride or cut.layers)
    if adds_layers:
        layered = cut.model_copy(update={"layers": MOST_LAYERS})
        settings = settings.model_copy(update={"clips": layered})
    layers = _cut(by_key.values(), settings, frozen, drops, long_layers=adds_layers)
    clips = list(layers)
    model_labelled = frozenset(key for key in by_key if by_key[key].model_labelled)
    drafter = Drafter(settings, bank, model_labelled)
    if frozen:
        drafter = FrozenDrafter(settings, bank, model_labelled, frozen)
    elif settings.target_negatives:
        drafter.only_for_twins = {clip.id for clip in clips if layers[clip]}

    # Find and rank the swaps, a recording at a time.
    tasks, forks = twinned_tasks(settings), forks_for(settings, len(clips))
    had = frozen.swaps if frozen else {}
    caps = {clip.id: max(settings.swaps.per_clip, had.get(clip.id, 0)) for clip in clips}
    by_recording = [list(own) for _, own in groupby(clips, key=lambda clip: clip.recording)]

    def rank(index: int) -> list[tuple[dict[Swap, float], bytes]]:
        own, key = by_recording[index], by_recording[index][0].recording
        finder = SwapFinder(by_key[key], bank, profiles or Profiles(), settings)
        ranker = SwapRanker(drafter, settings, shares, key, caps=None if to_target else caps)
        saved = []
        for facts in map(drafter.facts, own):
            found = finder.swaps(facts, recipes) if tasks else {}
            if layers[facts.clip] and not frozen:
                # What a voice from afar flips, it flips in the first layer too.
                near = {who for c in own if c.span.meets(facts.clip.span) for who in c.labels}
                found = {swap: found[swap] for swap in found if swap.target_speaker in near}
            ranker.add(facts, found)
            saved.append(facts.save())
        ranked = ranker.ranked()
        return [(ranked[clip.id], facts) for clip, facts in zip(own, saved, strict=True)]

    # A recipe's code may hold what no fork can use, such as a GPU or a connection.
    may_fork = all(map(is_declared, recipes))
    word_chances(drafter.language)  # loaded before forking, so that the forks share it
    results = forked_map(rank, range(len(by_recording)), forks if may_fork else 1)
    ranked = []
    for clip, (served, saved) in zip(clips, chain.from_iterable(results), strict=True):
        ranked.append(served)
        drafter.put_aside(clip, saved)
        on_clip(len(ranked), len(clips))

    # Decide which are the first choice, and which are spares.
    queue = TakeQueue(ranked, shares)
    questions = questions_to_draft(settings) if to_target else inf
    if to_target:
        cap = settings.swaps.per_clip if "swaps.per_clip" in settings.chosen else None
        plans = list(_to_target(clips, ranked, queue, questions, cap))
    else:
        least = _least_worth_making(ranked, settings) if drafter.new_tasks else 0
        plans = [_capped(c, own, least, caps[c.id]) for c, own in zip(clips, ranked, strict=True)]
    for each in plans:
        if tasks and not each.swaps and not layers[each.clip]:
            why = "whose swaps flip too little" if each.passed_over else "with no swap"
            drops[f"clips {why}"] += 1

    if settings.questions.balance and (frozen is None or frozen.add_new):
        sample = sorted(plans, key=lambda plan: digest(settings.seed, plan.clip.id))[:_CLIPS_FITTED]
        drafter.fit([(plan.clip, plan.swaps[: plan.wanted]) for plan in sample], forks)

    used = {swap.recipe for plan in plans for swap in plan.swaps}
    if plans:
        notes = [why_none(each, recordings) for each in recipes if tasks and each.name not in used]
    else:
        notes = [_why_no_clip(settings.clips, drops)]
    if frozen:
        if lost := len(frozen.timelines) - len(clips):
            notes.append(
                f"{lost:,} of the first build's clips are left out: the audio contradicts them, "
                "or they may no longer be used."
            )
        settings = _unsized(settings, layers=max(layers.values(), default=0) + 1)
    else:
        notes += [
            f"The task {name} is loaded, but is not in questions.mix. Give it a weight there."
            for name, task in drafter.tasks.items()
            if name not in TASKS.shipped and task not in settings.tasks
        ]
    shares = {name: share for name, share in shares.items() if name in used}
    return Plan(
        clips=tuple(plans),
        drops=dict(sorted(drops.items())),
        notes=tuple(notes),
        settings=settings,
        drafter=drafter,
        shares=shares,
        queue=queue,
        questions=questions,
    )


def forks_for(settings: Settings, clips: int) -> int:
    """How many processes are worth starting to plan so many clips."""
    return fork_count(settings.planning_workers, clips // _CLIPS_WORTH_A_FORK)


def _cut(
    recordings: Collection[Recording],
    settings: Settings,
    frozen: Frozen | None,
    drops: Counter[str],
    long_layers: bool,
) -> dict[Clip, int]:
    """The clips that are used, each with its layer."""
    count = 1 if frozen else settings.clips.layers or 1
    layers = {
        clip: layer
        for recording in recordings
        for clip, layer in cut_clips(recording, settings.clips, drops, count, long_layers).items()
    }
    if frozen is None:
        return {clip: layers[clip] for clip in _limited(list(layers), settings, drops)}
    # The layer of a frozen clip that today's first layer lacks.
    further = 1 if settings.preset == "cash" and not settings.clips.stride else 0
    return {clip: layers.get(clip, further) for clip in frozen.among(list(layers), recordings)}


def _limited(clips: list[Clip], settings: Settings, drops: Counter[str]) -> list[Clip]:
    """At most `limit_clips` clips: a sample, so that a trial hears more than one recording."""
    if settings.limit_clips is None or len(clips) <= settings.limit_clips:
        return clips
    kept = set(sampled_ids((clip.id for clip in clips), settings.seed, settings.limit_clips))
    drops["clips over the limit"] += len(clips) - len(kept)
    return [clip for clip in clips if clip.id in kept]


def _least_worth_making(ranked: Sequence[Mapping[Swap, float]], settings: Settings) -> float:
    """`swaps.min_questions`, lowered as far as it takes to leave enough clips their swaps."""
    best = sorted((max(served.values()) for served in ranked if served), reverse=True)
    if len(best) <= _CLIPS_ALWAYS_SWAPPED:
        return 0
    return min(settings.swaps.min_questions, best[_CLIPS_ALWAYS_SWAPPED])


def _capped(clip: Clip, served: Mapping[Swap, float], least: float, cap: int) -> ClipPlan:
    """The plan of a clip that uses up to `cap` swaps, of those that serve `least` questions."""
    swaps = [swap for swap in served if served[swap] >= least]
    has_spares = len({swap.utterance for swap in swaps}) >= cap + _ENOUGH_SPARE_SLOTS
    # A shared take must be asked for alike by all its clips.
    marked = (replace(swap, has_spares=has_spares and not swap.uses) for swap in swaps)
    return ClipPlan(clip, tuple(marked), cap, cap, passed_over=bool(served) and not swaps)


def _to_target(
    clips: Sequence[Clip],
    ranked: Sequence[Iterable[Swap]],
    queue: TakeQueue,
    questions: float,
    cap: int | None,
) -> Iterator[ClipPlan]:
    """Each clip's plan, where the first choice is the queue's best takes for so many questions."""
    first = queue.first(questions, {})
    has_spares = len(queue) >= _ENOUGH_QUEUED * len(first)
    for clip, own in zip(clips, ranked, strict=True):
        swaps = [replace(swap, has_spares=has_spares) for swap in own]
        swaps.sort(key=lambda swap: swap.id not in first)
        wanted = min(sum(swap.id in first for swap in swaps), cap or len(swaps))
        yield ClipPlan(clip, tuple(swaps), wanted, cap, passed_over=bool(swaps))


def _unsized(settings: Settings, layers: int) -> Settings:
    """The settings without a mix or a target, which chose frozen questions once already."""
    return settings.model_copy(
        update={
            "questions": settings.questions.model_copy(update={"mix": "all"}),
            "target_rows": None,
            "target_negatives": None,
            "clips": settings.clips.model_copy(update={"layers": layers}),
        }
    )


def _why_no_clip(limits: ClipSettings, drops: Counter[str]) -> str:
    stretch = f"No stretch of {limits.min_seconds:g} to {limits.max_seconds:g} s"
    if drops[TOO_MANY_SPEAKERS] > drops[TOO_FEW_SPEAKERS]:
        return (
            f"{stretch} holds {limits.max_speakers} speakers or fewer. Shorter clips would: "
            "lower clips.min_seconds."
        )
    if drops[TOO_FEW_SPEAKERS]:
        return (
            f"{stretch} holds {limits.min_speakers} speakers or more. Check the speaker labels, "
            "or raise clips.max_seconds."
        )
    return f"{stretch} can be cut. Try a lower clips.min_seconds."
