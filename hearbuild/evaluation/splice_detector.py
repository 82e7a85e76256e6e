"""A simple acoustic detector that tries to tell an original from its twin.

It is told where the slot is, which no model under test is, so it errs towards finding splices.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hearbuild.audio.io import RATE, Samples
from hearbuild.audio.loudness import FRAME, active_among, frame_decibels

Features = NDArray[np.float64]

CONTEXT = 15 * RATE
MOMENT = RATE // 4

_WINDOW = 512
_TAPER = np.hanning(_WINDOW).astype(np.float32)
_BAND_EDGES = np.array([1, 3, 5, 8, 12, 18, 26, 38, 54, 76, 106, 146, 196, 236])
# Which band each real and each imaginary part of a spectrum counts towards.
_BAND_OF_PART = _BAND_EDGES.searchsorted(np.arange(_WINDOW + 2) // 2, "right") - 1
_BANDS = (_BAND_OF_PART[:, None] == np.arange(len(_BAND_EDGES))).astype(np.float32)
_FRAMES_IN_CACHE = 128
_EDGE_FRAMES = 6
_CLICK_SAMPLES = 16
_FOLDS = 5


def slot_features(clip: Samples, slot: slice, around: Features | None = None) -> Features:
    """How the slot's edges jump, and how its sound differs from the speech around it.

    Twins share that speech. Given its `surroundings`, only a moment beside the slot is heard.
    """
    difference = _texture(clip[slot]) - (surroundings(clip, slot) if around is None else around)
    padded = np.pad(clip, MOMENT, mode="reflect")
    edges = [_edge(padded, position + MOMENT) for position in (slot.start, slot.stop)]
    return np.concatenate([difference, np.abs(difference), *edges])


def surroundings(clip: Samples, slot: slice) -> Features:
    before = clip[max(0, slot.start - CONTEXT) : slot.start]
    return _texture(np.concatenate([before, clip[slot.stop : slot.stop + CONTEXT]]))


def _band_decibels(samples: Samples) -> Features:
    from scipy.fft import rfft  # NumPy's is several times slower on many short frames

    padded = np.concatenate([samples, np.zeros(_WINDOW, np.float32)])
    frames = np.lib.stride_tricks.sliding_window_view(padded, _WINDOW)[::FRAME]
    frames = frames[: len(samples) // FRAME]
    power = np.empty((len(frames), len(_BAND_EDGES)), np.float32)
    for start in range(0, len(frames), _FRAMES_IN_CACHE):
        some = slice(start, start + _FRAMES_IN_CACHE)
        parts = rfft(np.multiply(frames[some], _TAPER, dtype=np.float32)).view(np.float32)
        power[some] = np.square(parts, out=parts) @ _BANDS
    return np.asarray(10 * np.log10(power.astype(np.float64) + 1e-9))


def _texture(samples: Samples) -> Features:
    bands, levels = _band_decibels(samples), frame_decibels(samples)
    active = active_among(levels)
    speech = bands[active] if active.sum() > 1 else bands
    shape = speech.mean(axis=0)
    squares = np.square(samples)
    power = float(np.mean(squares)) + 1e-12
    peakiness = np.log(float(np.mean(np.square(squares, out=squares))) / power**2 + 1e-9)
    movement = (np.abs(np.diff(speech, axis=0)).mean(), speech.std(axis=0).mean())
    return np.array(
        [*(shape - shape.mean()), *np.percentile(levels, [3, 50, 95]), *movement, peakiness]
    )


def _edge(clip: Samples, position: int) -> Features:
    reach = _EDGE_FRAMES * FRAME
    sides = (clip[position - reach : position], clip[position : position + reach])
    earlier, later = (_band_decibels(side).mean(axis=0) for side in sides)
    bends = np.abs(np.diff(clip[position - reach : position + reach], n=2))
    click = bends[reach - _CLICK_SAMPLES : reach + _CLICK_SAMPLES].max() / (np.median(bends) + 1e-6)
    jump = later - earlier
    return np.array([jump.mean(), abs(jump.mean()), jump.std(), np.log(click + 1e-3)])


def detector_auc(
    originals: Sequence[Features], twins: Sequence[Features], recordings: Sequence[str]
) -> float:
    """Area under the ROC curve, with each recording scored by a model that never saw it."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import roc_auc_score
    from sklearn.model_selection import GroupKFold, cross_val_predict
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    is_twin = np.repeat([0, 1], len(twins))
    scores = cross_val_predict(
        make_pipeline(StandardScaler(), LogisticRegression(C=0.3, max_iter=1000)),
        np.array([*originals, *twins]),
        is_twin,
        groups=[*recordings, *recordings],
        cv=GroupKFold(min(_FOLDS, len(set(recordings)))),
        method="decision_function",
    )
    return float(roc_auc_score(is_twin, scores))
