"""One known sentence through engine and Whisper, before any real take.

Some library versions garble XTTS's audio without raising an error.
"""

import numpy as np

from hearbuild.audio.announcements import ANNOUNCEMENTS, announcement
from hearbuild.audio.io import Samples
from hearbuild.errors import BuildError
from hearbuild.gates.judge import Comparison, GateResult
from hearbuild.gates.rules import Scores
from hearbuild.models.protocols import Line
from hearbuild.synthesis.swaps import Synthesizer

_SENTENCE = "Please put the green folder back on the table before you leave."
_SECONDS = 3.8
_ATTEMPTS = 3
# This looks for garbling. It gates no row.
_MAX_WER = 0.35


def sound_check(synthesizer: Synthesizer) -> Samples:
    """Gives the take that Whisper made out."""
    reference = _narrator()
    heard = ""
    for attempt in range(_ATTEMPTS):
        take = synthesizer.speak(Line(_SENTENCE, _SECONDS, attempt, attempt), reference)
        if len(take):
            scores = synthesizer.judge.judge_words(take, _SENTENCE, Scores()).scores
            if scores.wer is not None and scores.wer <= _MAX_WER:
                return take
            heard = scores.heard_text or ""
    raise BuildError(
        f'The engine failed its sound check: asked to say "{_SENTENCE}", it was heard as '
        f'"{heard[:80]}". Check its weights, and install the versions in constraints.txt.'
    )


def gate_check(synthesizer: Synthesizer, take: Samples) -> GateResult:
    """Both gates' scores for the sound check's take, even if the first gate rejects it."""
    judge = synthesizer.judge
    narrator = judge.embed(_narrator())
    # The narrator has no other speech, so a gate on held-out speech gets the reference too.
    voice = judge.judge_voice(take, Comparison(narrator, None, narrator))
    words = judge.judge_words(take, _SENTENCE, voice.scores)
    return GateResult(voice.reason or words.reason, words.scores)


def _narrator() -> Samples:
    """Our own stock voice: a corpus speaker says only words of the transcript."""
    return np.concatenate([announcement(name) for name in ANNOUNCEMENTS])
