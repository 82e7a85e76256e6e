"""Ranking a clip's swaps by the questions that each would flip."""

from collections import Counter
from collections.abc import Mapping, Sequence
from random import Random

from hearbuild.hashing import digest, rng_for
from hearbuild.planning.candidates import GRADED_TASKS, lead_groups, outlook
from hearbuild.planning.rows import Swap
from hearbuild.planning.slots import promise, swappable
from hearbuild.questions.question import Task
from hearbuild.questions.scene import Change, Scene
from hearbuild.questions.tasks import leads_for
from hearbuild.settings import Settings
from hearbuild.voices import CleanSpeech

RECIPE = "any_participant"

# Few swaps flip QR2, so those that do come first; balancing drops most flips of VC and VCD.
_TASK_WORTH = {Task.QR2: 1.5, Task.VC: 0.3, Task.VCD_CHANGE: 0.3}
_PROMISE_WORTH = 2.0
# A slot or voice that has failed once is likely to fail again.
_REPEATED_SLOT_COST = 1.0
_REPEATED_VOICE_COST = 0.25


def candidate_swaps(scene: Scene, speech: CleanSpeech, labels: Mapping[str, str]) -> list[Swap]:
    """Every swappable utterance, to every other participant who has a reference."""
    clip = scene.clip
    return [
        Swap(
            id=digest(clip.id, index, clip.recording, target, length=12),
            recipe=RECIPE,
            utterance=index,
            from_speaker=scene.timeline[index].speaker,
            to_speaker=label,
            target_recording=clip.recording,
            target_speaker=target,
        )
        for index in swappable(scene, speech)
        for target, label in labels.items()
        if target != clip.utterances[index].speaker
        and speech.has_reference(target, clip.utterances[index].span)
    ]


def rank_swaps(
    scene: Scene, candidates: Sequence[Swap], tasks: Sequence[Task], settings: Settings
) -> tuple[Swap, ...]:
    """The wanted swaps and the spares, from those that flip a question of these tasks."""
    rng = rng_for(settings.seed, scene.clip.id, "swaps")
    promises = {index: promise(scene, index) for index in {swap.utterance for swap in candidates}}
    worth = {}
    for swap in candidates:
        change = Change.of(scene.timeline, swap.utterance, swap.to_speaker)
        served = sum(
            _worth(task, scene, change, settings.questions.per_task, rng) for task in tasks
        )
        if served:
            worth[swap] = served + _PROMISE_WORTH * promises[swap.utterance] + rng.random() / 100
    ranked: list[Swap] = []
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
        ranked.append(best)
        slots[best.utterance] += 1
        voices[best.to_speaker] += 1
    return tuple(ranked)


def _worth(task: Task, scene: Scene, change: Change, per_task: int, rng: Random) -> float:
    """About how many of the task's questions the swap would serve, once they are balanced."""
    if task in GRADED_TASKS:
        groups = lead_groups(task, scene, change, per_task, rng)
        return sum(max(outlook(lead, change) for lead in group) for group in groups)
    return _TASK_WORTH.get(task, 1.0) if next(leads_for(task, scene, change, rng), None) else 0
