"""One known sentence through engine and Whisper, before any real take.

Some library versions garble XTTS's audio without raising an error.
"""

import numpy as np

from hearbuild.cues import CUE_TEXTS, cue
from hearbuild.errors import BuildError
from hearbuild.models.protocols import Line
from hearbuild.swapping.gates import Scores
from hearbuild.swapping.takes import Studio

_SENTENCE = "Please put the green folder back on the table before you leave."
_SECONDS = 3.8
_ATTEMPTS = 3
# This looks for garbling. It gates no row.
_MAX_WER = 0.35


def sound_check(studio: Studio) -> None:
    # The voice is our own stock narrator: a corpus speaker says only words of the transcript.
    reference = np.concatenate([cue(name) for name in CUE_TEXTS])
    heard = ""
    for attempt in range(_ATTEMPTS):
        take = studio.speak(Line(_SENTENCE, _SECONDS, attempt, attempt), reference)
        if len(take):
            scores = studio.judge.judge_words(take, _SENTENCE, Scores()).scores
            if scores.wer is not None and scores.wer <= _MAX_WER:
                return
            heard = scores.heard_text or ""
    raise BuildError(
        f'The engine failed its sound check: asked to say "{_SENTENCE}", it was heard as '
        f'"{heard[:80]}". Check its weights, and install the versions in constraints.txt.'
    )
