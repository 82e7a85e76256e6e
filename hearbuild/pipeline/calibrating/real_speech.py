"""How the speaker gate scores real speech: the bar that a take is held to."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from hearbuild.hashing import rng_for
from hearbuild.pipeline.jobs import StudioSetup
from hearbuild.swapping.orders import Speech
from hearbuild.timeline import Recording
from hearbuild.voices import CleanSpeech

_RECORDINGS = 12
_TRIALS_A_VOICE = 6
_SLOT_SECONDS = (1.5, 12.0)


@dataclass(frozen=True)
class Trials:
    """One recording's references, and stretches of speech as long as slots that are in none."""

    setup: StudioSetup
    references: tuple[Speech, ...]
    stretches: tuple[Speech, ...]


@dataclass(frozen=True)
class Spread:
    count: int
    mean: float
    low: float  # 5th percentile
    high: float  # 95th
    above_threshold: float  # a share

    @classmethod
    def of(cls, scores: Sequence[float], threshold: float) -> "Spread | None":
        if not scores:
            return None
        low, high = map(float, np.percentile(scores, [5, 95]))
        above = float(np.mean(np.array(scores) > threshold))
        return cls(len(scores), float(np.mean(scores)), low, high, above)


def trials_of(recordings: Iterable[Recording], setup: StudioSetup) -> list[Trials]:
    sample = sorted(recordings, key=lambda r: rng_for(setup.seed, r.key).random())[:_RECORDINGS]
    return [_trials(recording, setup) for recording in sample]


def _trials(recording: Recording, setup: StudioSetup) -> Trials:
    clean, recordings = CleanSpeech(recording), {recording.key: recording}
    references, stretches = [], []
    for speaker in sorted({utterance.speaker for utterance in recording.utterances}):
        best = clean.references(speaker, None, None)[:1]
        references += [Speech.of(excerpt, recordings) for excerpt in best]
        spans = [
            span
            for span in clean.stretches(speaker)
            if _SLOT_SECONDS[0] <= span.seconds <= _SLOT_SECONDS[1]
            and not (best and span in best[0].spans)
        ]
        rng_for(setup.seed, recording.key, speaker).shuffle(spans)
        voice = recording.voice_id(speaker)
        stretches += [
            Speech(recording.key, voice, recording.audio, (span,))
            for span in spans[:_TRIALS_A_VOICE]
        ]
    return Trials(setup, tuple(references), tuple(stretches))


def score_voices(trials: Trials) -> list[tuple[bool, float]]:
    """For each stretch and reference: whether they are one speaker, and their similarity."""
    judge = trials.setup.open().judge
    references, stretches = (
        [(speech.voice, judge.embed(speech.read(), speech.sources)) for speech in group]
        for group in (trials.references, trials.stretches)
    )
    return [
        (voice == other, float(reference @ stretch))
        for voice, reference in references
        for other, stretch in stretches
    ]
