"""The word gate: Whisper must hear the expected words, and no sound may follow the last one.

Whisper is never shown the text. The two texts are compared as speech by the build's `Language`, so
"10:30" matches "ten thirty".
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from typing import cast

import numpy as np
from numpy.typing import NDArray

from hearbuild.audio.io import RATE, Samples
from hearbuild.audio.measures import FRAME, frame_decibels
from hearbuild.cache import Arrays, audio_digest
from hearbuild.gates.gate import (
    FittedTake,
    GateContext,
    GateResult,
    Scores,
    ScoringGate,
    Thresholds,
)
from hearbuild.languages import Language
from hearbuild.languages.readings import pieces_of
from hearbuild.models import BatchTranscriber, Skimmer, Transcription
from hearbuild.storage.hashing import digest

# In cache keys.
_TRANSCRIPT_VERSION = 1
_SCREEN_VERSION = 1

_MOST_SLOT_ERRORS = 0.4  # the share of a slot's real words that Whisper may get wrong

_FRAMES_A_SECOND = RATE // FRAME
# For the sound after the last word. Lengths are in frames of 10 ms.
_RING_OUT = 45  # the most by which Whisper's end is early
_PAUSE = 15  # longer than the closure of a stop consonant
# How long after Whisper's end the word's own last vowel may start.
_ONLY_VOWEL, _LAST_VOWEL = 8, 20
_A_SYLLABLE = 20  # so a long word has its time, where Whisper ends it half way
# The most sound between Whisper's last two ends: this much, and so much for each letter.
_LONGEST_WORD, _LONGEST_LETTER = 45, 6
_WHOLE_WORD = 25  # more than is usually left of the word before

_VOWEL_HERTZ = (250, 1000)  # above a voice's hum, and below breath and hiss
_VOWEL_RISE_DB = 9.0  # a rise of this much starts a syllable,
_VOWEL_WITHIN_DB = 20.0  # if it comes this near to the take's loud vowels

_Frames = NDArray[np.bool_]


class WordGate(ScoringGate):
    """Transcribes takes, and measures their word error rate and the sound after their last word."""

    name, label = "words", "word gate"
    reasons = ("no_words_expected", "word_errors", "sound_after_words")

    def run(self, takes: Sequence[FittedTake], context: GateContext) -> list[GateResult]:
        language, has_words = context.language, context.language.has_words
        transcripts = iter(transcribe([take for take in takes if has_words(take.text)], context))
        scores = [
            _scored(take, next(transcripts), language) if has_words(take.text) else take.scores
            for take in takes
        ]
        return [
            GateResult(self.rejection(own, context.thresholds, is_control=False), own)
            for own in scores
        ]

    def rejection(self, scores: Scores, thresholds: Thresholds, is_control: bool) -> str | None:
        if scores.wer is None:
            return "no_words_expected"
        if not scores.wer <= thresholds.max_wer:
            return "word_errors"
        if scores.tail_seconds is None or not scores.tail_seconds <= thresholds.max_tail_seconds:
            return "sound_after_words"
        return None


WORD_GATE = WordGate()


def _scored(take: FittedTake, heard: Transcription, language: Language) -> Scores:
    return replace(
        take.scores,
        wer=language.compare(take.text, heard.text).rate,
        heard_text=heard.text,
        tail_seconds=tail_seconds(take.samples, take.text, heard, language),
    )


def transcribe(takes: Sequence[FittedTake], context: GateContext) -> list[Transcription]:
    """Whisper's transcription of each take. A take is heard once, and then comes from the cache."""
    model = context.models.transcriber
    keys = [digest(_TRANSCRIPT_VERSION, model.fingerprint, audio_digest(t.samples)) for t in takes]
    by_key = dict(zip(keys, takes, strict=True))

    def compute(missing: list[str]) -> list[Arrays]:
        transcriber, waiting = model(), [by_key[key].samples for key in missing]
        if isinstance(transcriber, BatchTranscriber):
            return list(map(_as_arrays, transcriber.hear_batch(waiting)))
        return [_as_arrays(transcriber.hear(waiting[0]))]

    sources = {key: take.sources for key, take in by_key.items()}
    stored = context.cache.fetch_many("transcripts", sources, compute)
    return [_from_arrays(stored[key]) for key in keys]


def _as_arrays(heard: Transcription) -> Arrays:
    return {name: np.array(value) for name, value in heard._asdict().items()}


def _from_arrays(stored: Arrays) -> Transcription:
    words, ends = stored["words"].tolist(), stored["word_ends"].tolist()
    return Transcription(str(stored["text"]), tuple(words), tuple(ends))


def always_misheard(
    text: str, transcripts: Sequence[str], max_wer: float, language: Language
) -> list[str]:
    """The words that every transcript has wrong, if those alone would fail the word gate."""
    unheard = language.compare(text, "")
    comparisons = [language.compare(text, transcript) for transcript in transcripts]
    wrong = [word for n, word in unheard.missed.items() if all(n in c.missed for c in comparisons)]
    return wrong if len(wrong) > max_wer * unheard.words else []


# Rough transcripts, which cheaply reject takes and confirm slots.


class WordScreen(ScoringGate):
    """Rejects takes early by a rough, cheap transcript. It runs only with `models.whisper_screen`.

    No take passes by this alone. With Whisper small it loses about a quarter of the good takes, so
    it pays only where transcription costs far more than synthesis.
    """

    name, label = "screen", "word gate"
    reasons = ("screened_out",)

    def judge(self, take: FittedTake, context: GateContext) -> GateResult:
        if not (context.models.transcriber.usage.screen and context.language.has_words(take.text)):
            return GateResult(None, take.scores)
        rough = _skim(take, context)
        if may_pass(take.text, rough, context.thresholds.max_wer, context.language):
            return GateResult(None, take.scores)
        return GateResult("screened_out", replace(take.scores, heard_text=rough))


def other_words_in(slot: FittedTake, context: GateContext) -> str | None:
    """What is heard in a slot's real speech, if that is plainly not its text.

    Whisper makes some error in half of all real utterances, so this is far looser than the gate.
    """
    language = context.language
    if not language.has_words(slot.text):
        return None
    if may_pass(slot.text, _skim(slot, context), _MOST_SLOT_ERRORS, language):
        return None
    [heard] = transcribe([slot], context)
    wrong = language.compare(slot.text, heard.text)
    return heard.text if wrong.errors > max(1, _MOST_SLOT_ERRORS * wrong.words) else None


def may_pass(text: str, rough: str, max_wer: float, language: Language) -> bool:
    """Whether a rough transcript starts with the text, within `max_wer`.

    Only its start counts, since on a short window Whisper often repeats itself.
    """
    return language.compare(text, rough, open_end=True).rate <= max_wer


def _skim(take: FittedTake, context: GateContext) -> str:
    """A rough transcript, from the cache if it is there."""
    model, limit = context.models.transcriber, context.language.tokens_for(take.text)

    def compute() -> Arrays:
        return {"text": np.array(cast(Skimmer, model()).skim(take.samples, limit))}

    key = digest(_SCREEN_VERSION, model.fingerprint, audio_digest(take.samples), limit)
    return str(context.cache.fetch("screens", key, take.sources, compute)["text"])


# Sound after the last word.


def tail_seconds(take: Samples, expected: str, heard: Transcription, language: Language) -> float:
    """How much sound follows the last of the expected words.

    Whisper often leaves babble out of its text, and puts a last word's end up to half a second
    early. So time alone cannot tell the rest of the word from short babble. But the rest of a word
    fades, and babble starts a new syllable. Babble that follows with no dip in loudness is missed.
    """
    sounding, vowels = _sounding(take), _vowel_levels(take)
    # Fillers cost no word error, so a babbled "um" must count here, and an expected one must not.
    added = _closing_fillers(heard.text, language) - _closing_fillers(expected, language)
    count = max(0, len(heard.words) - max(0, added))
    start, end = _last_word(heard, count, sounding, language)
    last = language.usual_words(heard.words[count - 1]) if count else []
    syllables = sum(map(language.syllables, last))
    settled = end + (_LAST_VOWEL if syllables > 1 else _ONLY_VOWEL)
    settled = max(settled, start + syllables * _A_SYLLABLE)
    for _ in range(-added):
        if (filler := _next_syllable(vowels, settled)) < len(vowels):
            end = filler + int(np.argmax(sounding[filler:]))
            settled = end + _ONLY_VOWEL
    over = min(_next_pause(sounding, end, end + _RING_OUT), _next_syllable(vowels, settled))
    return int(sounding[over:].sum()) / _FRAMES_A_SECOND


def _last_word(
    heard: Transcription, count: int, sounding: _Frames, language: Language
) -> tuple[int, int]:
    """The frames at which the last of `count` words starts and ends.

    They are Whisper's, less any babble over which it has stretched the word.
    """
    ends = [round(end * _FRAMES_A_SECOND) for end in heard.word_ends[:count]]
    if len(ends) < 2:
        return 0, ends[0] if ends else 0
    start, end = ends[-2:]
    before, last = heard.words[count - 2 : count]
    so_far = np.cumsum(sounding[start:end])

    def after(frames: int) -> int:
        return start + int(np.searchsorted(so_far, frames))

    letters = sum(map(language.letters, language.usual_words(last) or [last]))
    longest = _LONGEST_WORD + _LONGEST_LETTER * letters
    # After punctuation the pause may come before the word.
    if not heard.text.rpartition(last.strip())[0].rstrip().endswith(before.strip()):
        return start, after(longest + _RING_OUT)
    return start, _next_pause(sounding, after(_WHOLE_WORD), after(longest))


def _next_pause(sounding: _Frames, start: int, latest: int) -> int:
    return next((n for n in range(start, latest) if not sounding[n : n + _PAUSE].any()), latest)


def _next_syllable(vowels: NDArray[np.float64], start: int) -> int:
    """The dip before the first vowel that rises after `start`, or else the take's end."""
    levels = vowels[start:]
    has_risen = levels > np.minimum.accumulate(levels) + _VOWEL_RISE_DB
    risen = np.flatnonzero(has_risen & (levels > -_VOWEL_WITHIN_DB))
    return start + int(np.argmin(levels[: risen[0]])) if len(risen) else len(vowels)


def _closing_fillers(text: str, language: Language) -> int:
    """How many fillers, such as "um", the text ends with."""
    spoken = [word for word in pieces_of(text) if any(map(str.isalnum, word))]
    return sum(1 for _ in takewhile(lambda word: not language.usual_words(word), reversed(spoken)))


def _sounding(take: Samples) -> _Frames:
    """Whether each frame holds sound."""
    levels = frame_decibels(take)
    floor, loud = np.percentile(levels, [5, 95])
    # Well below the speech, yet above the room tone of a noisy recording.
    return np.asarray(levels > max(loud - 25, min(floor + 6, loud - 10)))


def _vowel_levels(take: Samples) -> NDArray[np.float64]:
    """Each frame's level in the band of vowels, in dB from the loud ones.

    It is smoothed over a few pitch periods.
    """
    from scipy import signal

    band = signal.butter(4, _VOWEL_HERTZ, "bandpass", fs=RATE, output="sos")
    powers = 10 ** (frame_decibels(signal.sosfilt(band, take)) / 10)
    levels = 10 * np.log10(np.convolve(powers, np.ones(3) / 3, "same"))
    return np.asarray(levels - np.percentile(levels, 95))
