"""What recipes may need to know of each voice: its sex, and its embedding."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from hearbuild.audio.clean_speech import CleanSpeech
from hearbuild.audio.io import RATE, Samples, read_span
from hearbuild.errors import InputError
from hearbuild.recipes import Recipe, Sex
from hearbuild.timeline import Recording, source_labels

VoiceKey = tuple[str, str]  # a recording's key, and a speaker in it
Embed = Callable[[Samples, Sequence[str]], NDArray[np.float32]]

LOW_VOICE_HERTZ = 160.0
# Too near the line between low and high voices to call.
_DOUBTFUL_HERTZ = 8.0
_WINDOW = 800
_LOWEST, _HIGHEST = 60, 400
_VOICED = 0.6
_OCTAVE_COST = 0.04  # a multiple of the period correlates nearly as well as the period


@dataclass(frozen=True)
class Profiles:
    """What is known of each voice, by recording and speaker."""

    sexes: Mapping[VoiceKey, Sex] = field(default_factory=dict)
    embeddings: Mapping[VoiceKey, NDArray[np.float32]] = field(default_factory=dict)

    def similarity(self, one: VoiceKey, other: VoiceKey) -> float | None:
        if one not in self.embeddings or other not in self.embeddings:
            return None
        # Rounded, so that the last bits of a machine's arithmetic do not change the plan.
        return round(float(self.embeddings[one] @ self.embeddings[other]), 4)


def profile_voices(
    recordings: Iterable[Recording], recipes: Sequence[Recipe], embed: Embed
) -> Profiles:
    """Listens only where a recipe needs it, and the corpus does not say."""
    wanted_by = {need: recipe.name for recipe in recipes for need in recipe.needs}
    sexes: dict[VoiceKey, Sex] = {}
    embeddings: dict[VoiceKey, NDArray[np.float32]] = {}
    for recording in recordings if wanted_by else ():
        clean = CleanSpeech(recording)
        for speaker in sorted({utterance.speaker for utterance in recording.utterances}):
            key = (recording.key, speaker)
            if speaker in recording.sexes:
                sexes[key] = recording.sexes[speaker]
            lacking = [need for need in wanted_by if need != "sex" or key not in sexes]
            if not lacking or not (references := clean.references(speaker, None, None)):
                continue
            if not recording.audio:
                raise InputError(
                    f"The recipe {wanted_by[lacking[0]]} must listen to the voices, and "
                    f"{recording.key} has no audio. Add its audio, or choose another recipe."
                )
            spans = references[0].spans
            samples = np.concatenate([read_span(recording.audio, span) for span in spans])
            if "sex" in lacking and (sex := _sex_by_pitch(samples)):
                sexes[key] = sex
            if "similarity" in lacking:
                sources = source_labels(recording.key, recording.voice_id(speaker))
                embeddings[key] = embed(samples, sources)
    return Profiles(sexes, embeddings)


def median_pitch(samples: Samples) -> float | None:
    """In Hz, by autocorrelation over the frames that are clearly voiced. None if none is."""
    frames = samples[: len(samples) // _WINDOW * _WINDOW].reshape(-1, _WINDOW).astype(np.float64)
    if not len(frames):
        return None
    window = np.hanning(_WINDOW)
    frames = (frames - frames.mean(axis=1, keepdims=True)) * window
    own, of_window = (
        np.fft.irfft(np.abs(np.fft.rfft(signal, 2 * _WINDOW)) ** 2) for signal in (frames, window)
    )
    lags = np.arange(RATE // _HIGHEST, RATE // _LOWEST)
    energy = own[:, 0]
    correlation = own[:, lags] / (energy[:, None] + 1e-12) / (of_window[lags] / of_window[0])
    best = np.argmax(correlation - _OCTAVE_COST * np.log2(lags), axis=1)
    voiced = (correlation.max(axis=1) > _VOICED) & (energy > 0.03 * np.percentile(energy, 95))
    return float(RATE / np.median(lags[best[voiced]])) if voiced.any() else None


def _sex_by_pitch(samples: Samples) -> Sex | None:
    pitch = median_pitch(samples)
    if pitch is None or abs(pitch - LOW_VOICE_HERTZ) < _DOUBTFUL_HERTZ:
        return None
    return "m" if pitch < LOW_VOICE_HERTZ else "f"
