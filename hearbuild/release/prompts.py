"""The audio of a row: the clip, then any voices that the question refers to."""

from collections.abc import Sequence

import numpy as np

from hearbuild.audio import Samples, sample_at
from hearbuild.cues import cue
from hearbuild.loudness import speech_level
from hearbuild.questions.question import LETTERS

_PAUSE = np.zeros(sample_at(0.5), dtype=np.float32)
_PEAK = 0.98


def at_level(samples: Samples, level: float) -> Samples:
    """Voices are brought to the clip's level, so that loudness does not tell them apart."""
    gain = level / max(speech_level(samples), 1e-9)
    return samples * np.float32(min(gain, _PEAK / max(float(np.abs(samples).max()), 1e-9)))


def appendix(reference: Samples | None, options: Sequence[Samples], level: float) -> list[Samples]:
    """What follows the clip. `level` is the original clip's, so that twins get equal samples."""
    if reference is not None:
        return [_PAUSE, at_level(cue("reference"), level), _PAUSE, reference, _PAUSE]
    if not options:
        return []
    parts = [_PAUSE, at_level(cue("options"), level), _PAUSE]
    for letter, voice in zip(LETTERS, options, strict=True):
        parts += [at_level(cue(letter), level), _PAUSE, voice, _PAUSE]
    return parts
