"""Finding sound after the last word, which Whisper often leaves out of its text."""

from itertools import takewhile

import numpy as np

from hearbuild.audio.io import RATE, Samples
from hearbuild.audio.loudness import FRAME, frame_decibels
from hearbuild.models.asr.normaliser import normalise
from hearbuild.models.protocols import Transcription

_FRAMES_A_SECOND = RATE // FRAME
# Whisper puts the last word's end up to this much too early.
_RING_OUT_FRAMES = 45
# Longer than the closure of a final stop consonant.
_PAUSE_FRAMES = 15


def tail_seconds(take: Samples, expected: str, heard: Transcription) -> float:
    sounding = _sounding_frames(take)[round(_last_word_end(expected, heard) * _FRAMES_A_SECOND) :]
    word_over = next(
        (n for n in range(_RING_OUT_FRAMES) if not sounding[n : n + _PAUSE_FRAMES].any()),
        _RING_OUT_FRAMES,
    )
    return int(sounding[word_over:].sum()) / _FRAMES_A_SECOND


def _last_word_end(expected: str, heard: Transcription) -> float:
    """The normaliser drops fillers, so a babbled "um" costs no word error. It is no word here."""
    extra_fillers = _closing_fillers(heard.words) - _closing_fillers(tuple(expected.split()))
    ends = heard.word_ends[: len(heard.word_ends) - max(0, extra_fillers)]
    return ends[-1] if ends else 0.0


def _closing_fillers(words: tuple[str, ...]) -> int:
    spoken = [word for word in words if any(character.isalnum() for character in word)]
    return sum(1 for _ in takewhile(lambda word: not normalise(word), reversed(spoken)))


def _sounding_frames(take: Samples) -> np.typing.NDArray[np.bool_]:
    levels = frame_decibels(take)
    floor, loud = np.percentile(levels, [5, 95])
    # Well below the speech, yet above the room tone of a noisy recording.
    return np.asarray(levels > max(loud - 25, min(floor + 6, loud - 10)))
