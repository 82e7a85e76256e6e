"""Which utterances can be re-voiced, and how likely a take of each is to pass the gates."""

from itertools import pairwise

from hearbuild.questions.scene import Scene
from hearbuild.voices import CROSS_FADE_SECONDS, CleanSpeech

MIN_WORDS = 5
MIN_SECONDS = 1.5
MAX_SECONDS = 12.0


def swappable(scene: Scene, speech: CleanSpeech) -> list[int]:
    return [index for index in scene.quotable if _is_swappable(scene, index, speech)]


def _is_swappable(scene: Scene, index: int, speech: CleanSpeech) -> bool:
    clip, said = scene.clip, scene.script.said[index]
    utterance = clip.utterances[index]
    return (
        not utterance.marks
        and len(said) >= MIN_WORDS
        and MIN_SECONDS <= round(utterance.end - utterance.start, 3) <= MAX_SECONDS
        and not any(word.endswith("-") for word in said)
        and clip.start + CROSS_FADE_SECONDS <= utterance.start
        and utterance.end <= clip.end - CROSS_FADE_SECONDS
        and speech.is_alone(utterance.speaker, utterance.span)
        and not any(
            other.start < utterance.end and utterance.start < other.end and other is not utterance
            for other in clip.utterances
        )
    )


def promise(scene: Scene, index: int) -> float:
    """From 0 to 1: a rule of thumb for ranking slots, and not a measured pass rate."""
    utterance = scene.clip.utterances[index]
    words, said = scene.script.words[index], scene.script.said[index]
    seconds = utterance.span.seconds
    stumbles = len(words) - len(said) + sum(one == other for one, other in pairwise(said))
    pauses = sum(after.start - before.end > 0.4 for before, after in pairwise(utterance.words))
    # An engine speaks some three words a second, and a take can be stretched only so far.
    pace = len(words) / seconds
    enough_voice = min(seconds / 3.0, 1.0)
    fits = min(pace / 2.2, 4.2 / pace, 1.0) ** 2
    return float(enough_voice * fits * 0.975 ** len(words) * 0.75 ** (stumbles + pauses))
