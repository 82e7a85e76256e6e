"""Ranking a clip's swaps by the questions that each would flip."""

from collections import Counter
from collections.abc import Sequence
from random import Random

from hearbuild.planning.candidates import GRADED_TASKS, lead_groups, outlook
from hearbuild.planning.drafting import Drafter
from hearbuild.planning.rows import Swap
from hearbuild.planning.slots import promise
from hearbuild.questions.question import Task
from hearbuild.questions.scene import Change, Scene
from hearbuild.questions.tasks import leads_for
from hearbuild.settings import Settings
from hearbuild.storage.hashing import rng_for

# Few swaps flip QR2, so those that do come first; balancing drops most flips of VC and VCD.
_TASK_WORTH = {Task.QR2: 1.3, Task.VC: 0.3, Task.VCD_CHANGE: 0.5}
_PROMISE_WORTH = 1.5
# A slot or voice that has failed once is likely to fail again.
_REPEATED_SLOT_COST = 1.0
_REPEATED_VOICE_COST = 0.25
_REPEATED_RECIPE_COST = 1.0  # so that each of several recipes gets its turn


def rank_swaps(
    scene: Scene, candidates: Sequence[Swap], drafter: Drafter, settings: Settings
) -> dict[Swap, float]:
    """The wanted swaps and the spares, best first, with how many questions each should serve."""
    rng = rng_for(settings.seed, scene.clip.id, "swaps")
    promises = {index: promise(scene, index) for index in {swap.utterance for swap in candidates}}
    per_task, tasks = settings.questions.per_task, drafter.new_tasks
    offers: list[tuple[Swap, float, float]] = []
    for swap in candidates:
        change = Change.of(scene.timeline, swap.utterance, swap.to_speaker)
        by_task = [_questions_served(task, scene, change, per_task, rng) for task in tasks]
        if served := drafter.already_served(scene, swap) + sum(by_task):
            luck = rng.random() / 100
            offers.append((swap, served, served + _PROMISE_WORTH * promises[swap.utterance] + luck))
    ranked: dict[Swap, float] = {}
    slots: Counter[int] = Counter()
    voices: Counter[str] = Counter()
    recipes: Counter[str] = Counter()
    while offers and len(ranked) < settings.swaps.per_clip + settings.swaps.spares:
        worths = [
            worth
            - _REPEATED_SLOT_COST * slots.get(swap.utterance, 0)
            - _REPEATED_VOICE_COST * voices.get(swap.to_speaker, 0)
            - _REPEATED_RECIPE_COST * recipes.get(swap.recipe, 0)
            for swap, _, worth in offers
        ]
        best, served, _ = offers.pop(worths.index(max(worths)))
        ranked[best] = served
        slots[best.utterance] += 1
        voices[best.to_speaker] += 1
        recipes[best.recipe] += 1
    return ranked


def _questions_served(
    task: Task, scene: Scene, change: Change, per_task: int, rng: Random
) -> float:
    """About how many of the task's questions the swap would serve, once they are balanced."""
    if task in GRADED_TASKS:
        groups = lead_groups(task, scene, change, per_task, rng)
        # They come best first.
        return sum([outlook(group[0], change) for group in groups])
    return _TASK_WORTH.get(task, 1.0) if next(leads_for(task, scene, change, rng), None) else 0
