"""How the speaker gate's model scores real speech. A take can hardly do better."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

from hearbuild.audio.clean_speech import CleanSpeech
from hearbuild.storage.hashing import rng_for
from hearbuild.synthesis.jobs import SynthesisSetup
from hearbuild.synthesis.requests import VoiceStretches
from hearbuild.timeline import Recording

_RECORDINGS = 12
_TRIALS_A_VOICE = 6
_SLOT_SECONDS = (1.5, 12.0)


@dataclass(frozen=True)
class _RealSpeech:
    """One voice's best reference, and stretches of it as long as slots that lie outside that."""

    reference: VoiceStretches | None
    stretches: tuple[VoiceStretches, ...]


@dataclass(frozen=True)
class Trials:
    """One recording's references, and stretches of speech as long as slots that are in none."""

    setup: SynthesisSetup
    references: tuple[VoiceStretches, ...]
    stretches: tuple[VoiceStretches, ...]


def trials_of(recordings: Iterable[Recording], setup: SynthesisSetup) -> list[Trials]:
    sample = sorted(recordings, key=lambda r: rng_for(setup.seed, r.key).random())[:_RECORDINGS]
    return [_trials(recording, setup) for recording in sample]


def _trials(recording: Recording, setup: SynthesisSetup) -> Trials:
    clean, speakers = CleanSpeech(recording), {each.speaker for each in recording.utterances}
    voices = [_speech_of(recording, clean, name, setup.seed) for name in sorted(speakers)]
    return Trials(
        setup,
        tuple(voice.reference for voice in voices if voice.reference),
        tuple(stretch for voice in voices for stretch in voice.stretches),
    )


def _speech_of(recording: Recording, clean: CleanSpeech, speaker: str, seed: int) -> _RealSpeech:
    best = next(iter(clean.references(speaker, None, None)), None)
    spans = [
        span
        for span in clean.spans(speaker)
        if _SLOT_SECONDS[0] <= span.seconds <= _SLOT_SECONDS[1]
        and not (best and span in best.spans)
    ]
    rng_for(seed, recording.key, speaker).shuffle(spans)
    speech = partial(VoiceStretches, recording.key, recording.voice_id(speaker), recording.audio)
    stretches = tuple(speech((span,)) for span in spans[:_TRIALS_A_VOICE])
    return _RealSpeech(speech(best.spans) if best else None, stretches)


def score_voices(trials: Trials) -> list[tuple[bool, float]]:
    """For each stretch and reference: whether they are one speaker, and their similarity."""
    gates = trials.setup.open().gates
    references, stretches = (
        [(speech.voice, gates.embed(speech.read(), speech.sources)) for speech in group]
        for group in (trials.references, trials.stretches)
    )
    return [
        (voice == other, float(reference @ stretch))
        for voice, reference in references
        for other, stretch in stretches
    ]
