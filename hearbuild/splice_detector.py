"""A simple acoustic detector that tries to tell an original from its twin.

It is told where the slot is, which no model under test is, so it errs towards finding splices.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hearbuild.audio import RATE, Samples
from hearbuild.loudness import FRAME, active_frames, frame_decibels

Features = NDArray[np.float64]

_WINDOW = 512
_BAND_EDGES = np.array([1, 3, 5, 8, 12, 18, 26, 38, 54, 76, 106, 146, 196, 236])
_EDGE_FRAMES = 6
_CLICK_SAMPLES = 16
_CONTEXT = 15 * RATE
_FOLDS = 5


def slot_features(clip: Samples, slot: slice) -> Features:
    """How the slot's edges jump, and how its sound differs from the speech around it."""
    before = clip[max(0, slot.start - _CONTEXT) : slot.start]
    around = np.concatenate([before, clip[slot.stop : slot.stop + _CONTEXT]])
    inside = _texture(clip[slot])
    difference = inside - _texture(around)
    padded = np.pad(clip, RATE, mode="reflect")
    edges = [_edge(padded, position + RATE) for position in (slot.start, slot.stop)]
    return np.concatenate([difference, np.abs(difference), *edges])


def _band_decibels(samples: Samples) -> Features:
    padded = np.pad(samples, (0, _WINDOW))
    frames = np.lib.stride_tricks.sliding_window_view(padded, _WINDOW)[::FRAME]
    power = np.abs(np.fft.rfft(frames[: len(samples) // FRAME] * np.hanning(_WINDOW))) ** 2
    return np.asarray(10 * np.log10(np.add.reduceat(power, _BAND_EDGES, axis=1) + 1e-9))


def _texture(samples: Samples) -> Features:
    bands, levels, active = _band_decibels(samples), frame_decibels(samples), active_frames(samples)
    speech = bands[active] if active.sum() > 1 else bands
    shape = speech.mean(axis=0)
    power = np.mean(samples.astype(np.float64) ** 2) + 1e-12
    peakiness = np.log(np.mean(samples.astype(np.float64) ** 4) / power**2 + 1e-9)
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
