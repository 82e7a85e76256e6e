"""Ranking a clip's swaps by the questions that each would flip."""

from collections import Counter
from collections.abc import Sequence
from random import Random

from hearbuild.hashing import digest, rng_for
from hearbuild.planning.candidates import GRADED_TASKS, lead_groups, outlook
from hearbuild.planning.rows import Swap
from hearbuild.planning.samples import VoiceBank
from hearbuild.planning.slots import promise, swappable
from hearbuild.questions.question import Task
from hearbuild.questions.scene import Change, Scene
from hearbuild.questions.tasks import leads_for
from hearbuild.settings import Settings
from hearbuild.voices import CleanSpeech

RECIPE = "any_participant"

# Few swaps flip QR2, so those that do come first; balancing drops most flips of VC and VCD.
_TASK_WORTH = {Task.QR2: 1.3, Task.VC: 0.3, Task.VCD_CHANGE: 0.5}
_PROMISE_WORTH = 1.5
# A slot or voice that has failed once is likely to fail again.
_REPEATED_SLOT_COST = 1.0
_REPEATED_VOICE_COST = 0.25


def candidate_swaps(scene: Scene, speech: CleanSpeech, bank: VoiceBank) -> list[Swap]:
    """Every swappable utterance, to every other participant who has a reference."""
    clip = scene.clip
    labels = bank.labels(clip)
    swaps = []
    for index in swappable(scene, speech):
        slot = clip.utterances[index]
        for target in (name for name in labels if name != slot.speaker):
            # A slot is one speaker's alone, so it takes nothing from the target's reference.
            if source := bank.reference_for(clip, target):
                swap_id = digest(clip.id, index, source, target, length=12)
                speakers = (labels[slot.speaker], labels[target])
                swaps.append(Swap(swap_id, RECIPE, index, *speakers, source, target))
    return swaps


def rank_swaps(
    scene: Scene, candidates: Sequence[Swap], tasks: Sequence[Task], settings: Settings
) -> dict[Swap, float]:
    """The wanted swaps and the spares, best first, with how many questions each should serve."""
    rng = rng_for(settings.seed, scene.clip.id, "swaps")
    promises = {index: promise(scene, index) for index in {swap.utterance for swap in candidates}}
    served, worth = {}, {}
    for swap in candidates:
        change = Change.of(scene.timeline, swap.utterance, swap.to_speaker)
        per_task = settings.questions.per_task
        served[swap] = sum(_questions_served(task, scene, change, per_task, rng) for task in tasks)
        if served[swap]:
            luck = rng.random() / 100
            worth[swap] = served[swap] + _PROMISE_WORTH * promises[swap.utterance] + luck
    ranked: dict[Swap, float] = {}
    slots: Counter[int] = Counter()
    voices: Counter[str] = Counter()
    while worth and len(ranked) < settings.swaps.per_clip + settings.swaps.spares:
        best = max(
            worth,
            key=lambda swap: (
                worth[swap]
                - _REPEATED_SLOT_COST * slots[swap.utterance]
                - _REPEATED_VOICE_COST * voices[swap.to_speaker]
            ),
        )
        del worth[best]
        ranked[best] = served[best]
        slots[best.utterance] += 1
        voices[best.to_speaker] += 1
    return ranked


def _questions_served(
    task: Task, scene: Scene, change: Change, per_task: int, rng: Random
) -> float:
    """About how many of the task's questions the swap would serve, once they are balanced."""
    if task in GRADED_TASKS:
        groups = lead_groups(task, scene, change, per_task, rng)
        return sum(max(outlook(lead, change) for lead in group) for group in groups)
    return _TASK_WORTH.get(task, 1.0) if next(leads_for(task, scene, change, rng), None) else 0
