"""Changing the length of speech but not its pitch (WSOLA).

A phase vocoder smears speech, and the better libraries are under the GPL.
"""

import numpy as np
import scipy  # loads its parts when they are used, which takes a second

from hearbuild.audio.io import Samples

_WINDOW = 480
_HOP = _WINDOW // 2
_TOLERANCE = 160  # half the longest pitch period


def stretch(samples: Samples, length: int) -> Samples:
    """The speech at exactly `length` samples."""
    if length == len(samples):
        return samples
    step = _HOP * len(samples) / length
    frames = length // _HOP + 2
    lead = _HOP + _TOLERANCE
    padded = np.pad(samples, (lead, int(2 * step) + 2 * _WINDOW + 2 * _TOLERANCE))
    window = scipy.signal.get_window("hann", _WINDOW).astype(np.float32)
    output = np.zeros(frames * _HOP + _WINDOW, dtype=np.float32)
    start = _TOLERANCE
    for frame in range(frames):
        if frame:
            # Of the frames near the wanted time, take the one that best continues the last.
            earliest = round(frame * step)
            candidates = padded[earliest : earliest + _WINDOW + 2 * _TOLERANCE]
            continuation = padded[start + _HOP : start + _HOP + _WINDOW]
            start = earliest + int(np.argmax(np.correlate(candidates, continuation)))
        output[frame * _HOP : frame * _HOP + _WINDOW] += window * padded[start : start + _WINDOW]
    return output[_HOP : _HOP + length]
