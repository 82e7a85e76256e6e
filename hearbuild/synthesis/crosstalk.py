"""What the other headsets heard, without the voice that is being replaced.

Every headset picks up its neighbours. Three steps take that cross-talk out of a channel: the part
that the speaker's own headset predicts is subtracted, what is left is turned down where it would
be heard, and the channel is muted while its owner is silent.
"""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import scipy  # loads its parts when they are used, which takes a second
from numpy.typing import NDArray

from hearbuild.audio.io import RATE, Samples, read_span, sample_at
from hearbuild.timeline import Span, Track

Spectra = NDArray[np.complex64]  # frequency by frame
Power = NDArray[np.float32]

_CONTEXT_SECONDS = 20.0
_LEAK_WINDOW, _LEAK_HOP = 1024, 256
# The frames of the speaker's headset that predict one of another: the path and its first echoes.
_LAGS = (0, 1, 2)
_MIN_FIT_SECONDS, _MAX_FIT_SECONDS = 0.5, 8.0
_FIT_ROUNDS = 2
_RIDGE = 0.05
# Where the speaker is never alone: about the loudest cross-talk between AMI's headsets.
_ASSUMED_LEAK = 10 ** (-20 / 10)
_ECHO_DECAY = 0.7  # of power, a frame
_OVER_SUPPRESSION = 16.0
_MIN_GAIN = 0.05
# Transcript times miss soft onsets and endings, which must not be muted.
_MARGIN_SECONDS = 0.2
_RAMP_SECONDS = 0.05
_TINY = 1e-12


def rebuild_without(
    speaker: str, headsets: Mapping[str, Track], speech: Mapping[str, Sequence[Span]], span: Span
) -> Samples:
    """The sum of the other headsets over the span, with `speaker`'s voice taken out.

    `speech` says when each speaker talks or makes a sound, within about 20 s of the span.
    Whoever talks in the span needs a headset that is not `speaker`'s, or their words would be lost.
    """
    others = {name: spans for name, spans in speech.items() if name != speaker}
    owners: dict[Track, list[Span]] = {}
    for name, spans in sorted(others.items()):
        if name in headsets and headsets[name] != headsets[speaker]:
            owners.setdefault(headsets[name], []).extend(spans)
        elif any(span.meets(spoken) for spoken in spans):
            raise ValueError(f"{name} talks in the span, and has no headset of their own")

    context = Span(max(0.0, span.start - _CONTEXT_SECONDS), span.end + _CONTEXT_SECONDS)
    slot = slice(*(sample_at(time) - sample_at(context.start) for time in span))
    rebuilt = np.zeros(slot.stop - slot.start, dtype=np.float32)
    gates = {track: _gate(spans, span) for track, spans in owners.items()}
    open_tracks = [track for track, gate in gates.items() if gate.any()]
    if not open_tracks:
        return rebuilt

    own = _spectra(read_span([headsets[speaker]], context))
    times = context.start + np.arange(own.shape[1]) * _LEAK_HOP / RATE
    alone = _frames_alone(times, speech.get(speaker, ()), others.values(), span)
    for track in open_tracks:
        heard = _spectra(read_span([track], context))
        rebuilt += gates[track] * _without_crosstalk(heard, own, alone, slot)
    return rebuilt


def _gate(spoken: Sequence[Span], span: Span) -> Samples:
    """One where a channel's owner may be heard, zero elsewhere, with ramps between."""
    times = np.arange(sample_at(span.start), sample_at(span.end)) / RATE
    reach = _MARGIN_SECONDS + _RAMP_SECONDS
    gate = np.zeros(len(times))
    for near in (one for one in spoken if one.meets(span, reach)):
        outside = np.maximum(near.start - times, times - near.end)
        gate = np.maximum(gate, (reach - outside) / _RAMP_SECONDS)
    return np.minimum(gate, 1).astype(np.float32)


def _frames_alone(
    times: NDArray[np.float64], own: Sequence[Span], others: Iterable[Sequence[Span]], span: Span
) -> NDArray[np.intp]:
    """Frames in which only the speaker talks. Heads move, so the nearest to the span are taken."""
    alone = np.zeros(len(times), dtype=bool)
    for start, end in own:
        alone |= (start <= times) & (times < end)
    for start, end in (spoken for spans in others for spoken in spans):
        alone &= (times < start - _MARGIN_SECONDS) | (end + _MARGIN_SECONDS < times)
    frames = np.flatnonzero(alone)
    nearest = np.argsort(np.abs(times[frames] - (span.start + span.end) / 2), kind="stable")
    return np.sort(frames[nearest[: sample_at(_MAX_FIT_SECONDS) // _LEAK_HOP]])


def _without_crosstalk(
    heard: Spectra, own: Spectra, alone: NDArray[np.intp], slot: slice
) -> Samples:
    overhang = _LEAK_WINDOW // _LEAK_HOP
    first = max(0, slot.start // _LEAK_HOP - overhang)
    frames = np.arange(first, min(heard.shape[1], slot.stop // _LEAK_HOP + overhang + 1))
    echo = scipy.signal.lfilter([1 - _ECHO_DECAY], [1, -_ECHO_DECAY], _power(own), axis=1)
    rest, leak = heard[:, frames], np.full((len(heard), 1), _ASSUMED_LEAK)
    if len(alone) * _LEAK_HOP >= sample_at(_MIN_FIT_SECONDS):
        path, unexplained = _fit_path(heard[:, alone], _lagged(own, alone))
        rest = rest - (_lagged(own, frames) @ path)[..., 0]
        leak = _share_left(unexplained, echo[:, alone])
    residue = _OVER_SUPPRESSION * leak * echo[:, frames]
    gain = np.maximum(1 - residue / (_smoothed(_power(rest)) + _TINY), _MIN_GAIN)
    samples = scipy.signal.istft(
        rest * gain, nperseg=_LEAK_WINDOW, noverlap=_LEAK_WINDOW - _LEAK_HOP
    )[1]
    return np.asarray(
        samples[slot.start - first * _LEAK_HOP : slot.stop - first * _LEAK_HOP], np.float32
    )


def _fit_path(heard: Spectra, lagged: Spectra) -> tuple[Spectra, Power]:
    """For each frequency, the filter from the speaker's headset, and the power that it leaves.

    Moments that fit badly count for less, so that a breath or a knock does not bend the filter.
    """
    left = _power(heard)
    for _ in range(_FIT_ROUNDS):
        weighted = (lagged.conj() / (_smoothed(left) + _TINY)[..., None]).swapaxes(1, 2)
        covariance = (weighted @ lagged).astype(np.complex128)
        scale = np.trace(covariance, axis1=1, axis2=2).real / len(_LAGS)
        covariance += (_RIDGE * scale + _TINY)[:, None, None] * np.eye(len(_LAGS))
        path = np.linalg.solve(covariance, weighted @ heard[..., None]).astype(np.complex64)
        left = _power(heard - (lagged @ path)[..., 0])
    return path, left


def _share_left(left: Power, echo: Power) -> NDArray[np.float64]:
    """For each frequency, the power that subtraction leaves, as a share of the speaker's own."""
    # In soft frames the other microphone's own noise would count as cross-talk.
    loud = echo >= np.quantile(echo, 0.75, axis=1, keepdims=True)
    shares = np.where(loud, left / (echo + _TINY), np.nan)
    # The median ignores breaths. For noise-like power it is ln 2 of the mean.
    share = np.nanmedian(shares, axis=1, keepdims=True) / np.log(2)
    return np.asarray(np.minimum(share, _ASSUMED_LEAK), dtype=np.float64)


def _spectra(samples: Samples) -> Spectra:
    spectra = scipy.signal.stft(samples, nperseg=_LEAK_WINDOW, noverlap=_LEAK_WINDOW - _LEAK_HOP)[2]
    return np.asarray(spectra, dtype=np.complex64)


def _lagged(own: Spectra, frames: NDArray[np.intp]) -> Spectra:
    return own[:, np.clip(frames[:, None] - np.array(_LAGS), 0, own.shape[1] - 1)]


def _power(spectra: Spectra) -> Power:
    return np.asarray(np.abs(spectra) ** 2, dtype=np.float32)


def _smoothed(power: Power) -> Power:
    # Sums each window afresh: a running sum can turn negative after a loud frame.
    return np.asarray(scipy.ndimage.correlate(power, np.full((3, 3), 1 / 9), mode="nearest"))
