"""A voice's usual pitch, which stands in for its sex where a corpus gives none."""

import numpy as np

from hearbuild.audio.io import RATE, Samples

LOW_VOICE_HERTZ = 160.0

_WINDOW = 800
_LOWEST, _HIGHEST = 60, 400
_VOICED = 0.6
_OCTAVE_COST = 0.04  # a multiple of the period correlates nearly as well as the period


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
