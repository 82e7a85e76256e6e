"""Which utterances can be re-voiced, and how likely a take of each is to pass the gates."""

from itertools import pairwise

from hearbuild.audio.clean_speech import CROSS_FADE_SECONDS, CleanSpeech
from hearbuild.questions.facts import ClipFacts
from hearbuild.recipes.recipe import Recipe
from hearbuild.timeline import UNINTELLIGIBLE, is_talked_over

MIN_WORDS = 5
MIN_SECONDS = 1.5
MAX_SECONDS = 12.0
MIN_RECORDED_WORDS = 2
MIN_RECORDED_SECONDS = 0.8


def swappable(facts: ClipFacts, speech: CleanSpeech, recipe: Recipe) -> list[int]:
    """The timeline indexes of the utterances that this recipe could re-voice."""
    if recipe.audio == "real":
        # Few long sentences are ever said twice, and no engine needs room to work.
        slots = [index for index in range(len(facts.timeline)) if _is_short_phrase(facts, index)]
    else:
        slots = [index for index in facts.quotable if _suits_an_engine(facts, index)]
    return [index for index in slots if _can_be_cut_out(facts, index, speech, recipe)]


def _suits_an_engine(facts: ClipFacts, index: int) -> bool:
    seconds = round(facts.clip.utterances[index].span.seconds, 3)
    return len(facts.transcript.said[index]) >= MIN_WORDS and seconds >= MIN_SECONDS


def _is_short_phrase(facts: ClipFacts, index: int) -> bool:
    utterance = facts.clip.utterances[index]
    return (
        len(facts.transcript.said[index]) >= MIN_RECORDED_WORDS
        and utterance.span.seconds >= MIN_RECORDED_SECONDS
        and not facts.transcript.is_backchannel[index]
        and UNINTELLIGIBLE not in utterance.text
    )


def _can_be_cut_out(facts: ClipFacts, index: int, speech: CleanSpeech, recipe: Recipe) -> bool:
    clip = facts.clip
    utterance = clip.utterances[index]
    if (
        utterance.marks
        or round(utterance.span.seconds, 3) > MAX_SECONDS
        or any(word.endswith("-") for word in facts.transcript.said[index])
        or utterance.start < clip.start + CROSS_FADE_SECONDS
        or utterance.end > clip.end - CROSS_FADE_SECONDS
    ):
        return False
    if recipe.slots == "clear":
        is_alone = speech.is_alone(utterance.speaker, utterance.span)
        return is_alone and not is_talked_over(facts.timeline, index)
    return (
        is_talked_over(facts.timeline, index)
        and speech.can_rebuild(utterance.speaker, utterance.span)
        # The speaker's own headset is dropped, and with it any laugh or other words of theirs.
        and speech.who_talks(utterance.span, 0)[utterance.speaker] == (utterance.span,)
    )


def slot_quality(facts: ClipFacts, index: int) -> float:
    """From 0 to 1: a rule of thumb for ranking slots, and not a measured pass rate."""
    utterance = facts.clip.utterances[index]
    words, said = facts.transcript.words[index], facts.transcript.said[index]
    seconds = utterance.span.seconds
    stumbles = len(words) - len(said) + sum(one == other for one, other in pairwise(said))
    pauses = sum(after.start - before.end > 0.4 for before, after in pairwise(utterance.words))
    # An engine speaks some three words a second, and a take can be stretched only so far.
    pace = len(words) / seconds
    enough_voice = min(seconds / 3.0, 1.0)
    fits = min(pace / 2.2, 4.2 / pace, 1.0) ** 2
    return float(enough_voice * fits * 0.975 ** len(words) * 0.75 ** (stumbles + pauses))
