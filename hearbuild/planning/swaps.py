"""Ranking a clip's swaps by the questions that each would flip."""

from collections import Counter
from collections.abc import Mapping, Sequence

from hearbuild.hashing import digest, rng_for
from hearbuild.planning.rows import Swap
from hearbuild.planning.slots import promise, swappable
from hearbuild.questions.question import Task
from hearbuild.questions.scene import Change, Scene
from hearbuild.questions.tasks import leads_for
from hearbuild.voices import CleanSpeech

RECIPE = "any_participant"

# Few swaps flip these, so those that do come first.
_SCARCE = {Task.QR2: 2.0, Task.QR1: 1.3}
_PROMISE_WORTH = 2.5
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
    scene: Scene, candidates: Sequence[Swap], tasks: Sequence[Task], count: int, seed: int
) -> tuple[Swap, ...]:
    """The best `count` of those candidates that flip a question of these tasks."""
    rng = rng_for(seed, scene.clip.id, "swaps")
    promises = {index: promise(scene, index) for index in {swap.utterance for swap in candidates}}
    worth = {}
    for swap in candidates:
        change = Change.of(scene.timeline, swap.utterance, swap.to_speaker)
        served = sum(
            _SCARCE.get(task, 1.0)
            for task in tasks
            if next(leads_for(task, scene, change, rng), None)
        )
        if served:
            worth[swap] = served + _PROMISE_WORTH * promises[swap.utterance] + rng.random() / 100
    ranked: list[Swap] = []
    slots: Counter[int] = Counter()
    voices: Counter[str] = Counter()
    while worth and len(ranked) < count:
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
