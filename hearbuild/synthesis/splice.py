"""Putting a take in the place of an utterance, so that only the voice changes.

`Cut` finds what part of the slot can be replaced. `fit_take` gives a raw take that part's length,
level and room tone. `rebuild_without` recovers the speech of anyone who talks over the slot.
`splice` cross-fades the finished take into the clip.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hearbuild.audio.clean_speech import CROSS_FADE_SECONDS, MAX_STRETCH, MIN_STRETCH
from hearbuild.audio.io import RATE, Samples, read_span, sample_at
from hearbuild.audio.measures import (
    FRAME,
    frame_decibels,
    power_spectra,
    sounding_range,
    speech_level,
    trim_silence,
)
from hearbuild.timeline import Span, Track, Turn, Utterance

FADE = sample_at(CROSS_FADE_SECONDS)  # samples of cross-fade on each side of a slot

FIT_VERSION = 1  # in cache keys; raise it when the same take and slot give other audio
FITTED_STAGE = "fitted"  # where the cache keeps fitted takes

# Fitting a take.
_SPEECH_WITHIN_DB = 30.0
# A take this much shorter than the speech it replaces is better left alone than stretched.
_CLOSE_ENOUGH = 0.04
_EDGE = RATE // 200  # samples over which speech is ramped in and out, against clicks
_PEAK = 0.98
_NOISE_WINDOW = 512
_HANN_POWER = 3 / 8  # the mean square of a Hann window
_QUIET_SHARE = 0.05  # of the frames around a slot, which are taken for room tone
_WINDOW = 480  # of the time stretch, in samples
_HOP = _WINDOW // 2
_TOLERANCE = 160  # half the longest pitch period

# Judging a slot's edges.
_SPEECH_BAND = (300, 7000)  # Breath on a headset is as loud as speech, but lower.
# Each in dB under the slot's speech, and over the room's noise.
_LOUD, _QUIET = (15, 12), (24, 6)
_NEW_SYLLABLE_DB = 4
# In frames of 10 ms.
_PAUSE = 20  # longer than a closure, or a soft consonant
_SLACK = 5  # how far off good times are
_REACH = 30  # a longer sound at an edge is more than a piece of a word

# Removing cross-talk.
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

Spectra = NDArray[np.complex64]  # frequency by frame
Power = NDArray[np.float32]


class MisfitError(Exception):
    """The take cannot be made to fit. The message is the reason that is logged."""


@dataclass(frozen=True)
class Slot:
    """The audio that a take is fitted to."""

    original: Samples  # the utterance that is replaced
    surroundings: Samples  # some seconds around it, for the room tone
    is_filled: bool = False  # the take is to use all of it, pauses at its ends too

    @property
    def speech(self) -> slice:
        """The part that the take's speech should fill.

        Transcript times often include silence, which the take should leave silent too.
        """
        if self.is_filled:
            return slice(0, len(self.original))
        return sounding_range(self.original, _SPEECH_WITHIN_DB)

    @property
    def speech_seconds(self) -> float:
        """The length that an engine should aim at."""
        return len(self.original[self.speech]) / RATE


# Fitting a take, and splicing it in.


def fit_take(raw: Samples, slot: Slot, seed: int) -> Samples:
    """Gives a raw take the slot's length, level and room tone, or raises `MisfitError`.

    The finished take has `FADE` samples more on each side, for the cross-fades. `seed` decides the
    noise of the room tone.
    """
    speech = trim_silence(raw)
    if not len(speech):
        raise MisfitError("silent")
    speech = stretch(speech, _fitted_length(len(speech), slot))
    ramp = np.minimum(1, np.arange(len(speech), dtype=np.float32) / _EDGE)
    speech = speech * ramp * ramp[::-1]
    gain = speech_level(slot.original) / max(speech_level(speech), 1e-9)

    start = FADE + min(slot.speech.start, len(slot.original) - len(speech))
    take = np.zeros(len(slot.original) + 2 * FADE, dtype=np.float32)
    take[start : start + len(speech)] = speech * gain
    take += room_tone(slot.surroundings, len(take), seed)
    return take * np.float32(min(1.0, _PEAK / max(float(np.abs(take).max()), 1e-9)))


def _fitted_length(length: int, slot: Slot) -> int:
    """The length to which speech of this length is stretched, within the limits of stretching."""
    wanted = len(slot.original[slot.speech])
    if abs(length - wanted) <= _CLOSE_ENOUGH * wanted and length <= len(slot.original):
        return length
    if wanted > length * MAX_STRETCH:
        raise MisfitError("too_short")
    fitted = max(wanted, int(np.ceil(length * MIN_STRETCH)))
    if fitted > len(slot.original):
        raise MisfitError("too_long")
    return fitted


def stretch(samples: Samples, length: int) -> Samples:
    """Stretches speech to `length` samples, and keeps its pitch.

    It uses WSOLA: a phase vocoder smears speech, and the better libraries are under the GPL.
    """
    from scipy import signal

    if length == len(samples):
        return samples
    step = _HOP * len(samples) / length
    frames = length // _HOP + 2
    lead = _HOP + _TOLERANCE
    padded = np.pad(samples, (lead, int(2 * step) + 2 * _WINDOW + 2 * _TOLERANCE))
    window = signal.get_window("hann", _WINDOW).astype(np.float32)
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


def room_tone(surroundings: Samples, length: int, seed: int) -> Samples:
    """Noise with the spectrum of the quietest moments in the surroundings.

    Copying those moments could copy a voice.
    """
    power = power_spectra(surroundings, _NOISE_WINDOW, 256) / (_HANN_POWER * _NOISE_WINDOW)
    quietest = np.argsort(power.sum(axis=1), kind="stable")
    spectrum = power[quietest[: max(1, int(len(power) * _QUIET_SHARE))]].mean(axis=0)
    shape = np.interp(np.fft.rfftfreq(length), np.fft.rfftfreq(_NOISE_WINDOW), np.sqrt(spectrum))
    white = np.random.default_rng(seed).standard_normal(length)
    return np.fft.irfft(np.fft.rfft(white) * shape, length).astype(np.float32)


def within_slot(take: Samples) -> Samples:
    """The part of a finished take that ships unmixed, and that the gates judge."""
    return take[FADE:-FADE]


def splice(clip: Samples, take: Samples, slot_start: int) -> Samples:
    """The clip with a finished take in the slot that starts at the sample `slot_start`.

    The cross-fades lie outside the slot, so that the slot ships as the gates heard it.
    """
    old, new = _fade_gains(len(take))
    # The padding lets a slot touch the clip's edge.
    padded = np.pad(clip, FADE)
    region = slice(slot_start, slot_start + len(take))
    padded[region] = padded[region] * old + take * new
    return padded[FADE:-FADE]


def slot_of(turn: Turn) -> slice:
    """The samples of a clip that a turn takes up."""
    return slice(sample_at(turn.start), sample_at(turn.end))


def _fade_gains(length: int) -> tuple[Samples, Samples]:
    """The gains of the clip and of the take, over a finished take of this length."""
    angle = np.linspace(0, np.pi / 2, FADE + 2, dtype=np.float32)[1:-1]
    inside = length - 2 * FADE
    rising, falling = np.sin(angle), np.cos(angle)
    old = np.concatenate([falling, np.zeros(inside, dtype=np.float32), rising])
    return old, np.concatenate([rising, np.ones(inside, dtype=np.float32), falling])


# Where to cut.


class Edge(Enum):
    """Where an edge of a slot lies."""

    CLEAR = "in a pause"
    RUNS_ON = "against the neighbouring word"
    SPILL = "in the neighbour's word, which ends inside the slot"
    STUB = "in a word that cannot be kept whole"


class EdgePlacement(NamedTuple):
    """Where one edge of a slot lies, and how much of the slot is left as it was there."""

    edge: Edge
    kept: int = 0  # samples of the slot up to the new voice, with the cross-fade


@dataclass(frozen=True)
class Cut:
    """Where to cut at a slot's edges, since a transcript's times can fall inside a word.

    The slot stays the transcript's. The cut can only move into it, and the gates judge all of the
    slot.
    """

    around: Samples  # the slot, with `FADE` samples more on each side
    start: EdgePlacement
    end: EdgePlacement

    @classmethod
    def find(cls, surroundings: Samples, slot: slice, gaps: tuple[float, float]) -> "Cut":
        """Judges both edges of a slot by the audio around them.

        `slot` counts samples of the surroundings, and `gaps` are those of `gaps_around`.
        """
        from scipy import signal

        margin = (_REACH + _PAUSE) * FRAME
        band = signal.butter(4, _SPEECH_BAND, "bandpass", fs=RATE, output="sos")
        heard = signal.sosfiltfilt(band, surroundings, padlen=0).astype(np.float32)
        speech = 20 * np.log10(speech_level(heard[slot]) + 1e-9)
        noise = np.percentile(frame_decibels(heard), 5)
        loud, quiet = (max(speech - under, noise + over) for under, over in (_LOUD, _QUIET))
        near = np.pad(heard, margin)[slot.start : slot.stop + 2 * margin]

        def place(inward: Samples, gap: float, *, is_start: bool) -> EdgePlacement:
            return _judge_edge(
                outside=_EdgeLevels(frame_decibels(inward[:margin][::-1]), loud, quiet),
                inside=_EdgeLevels(frame_decibels(inward[margin:-margin]), loud, quiet),
                gap=gap * RATE / FRAME,
                is_start=is_start,
            )

        return cls(
            around=np.pad(surroundings, FADE)[slot.start : slot.stop + 2 * FADE],
            start=place(near, gaps[0], is_start=True),
            end=place(near[::-1], gaps[1], is_start=False),  # as the start is, backwards
        )

    @property
    def breaks_a_word(self) -> bool:
        """Whether an edge lies inside a word, so that the slot cannot be swapped."""
        return Edge.STUB in (self.start.edge, self.end.edge)

    def replaced(self, slot: Samples, surroundings: Samples) -> Slot:
        """The part of the slot that a take is fitted to."""
        # The slot was chosen for the time that it gives its words. After a spill's pause, what is
        # left of that is often less than an engine needs.
        is_filled = Edge.SPILL in (self.start.edge, self.end.edge)
        return Slot(slot[self.start.kept : len(slot) - self.end.kept], surroundings, is_filled)

    def fill(self, take: Samples) -> Samples:
        """Turns a finished take of the replaced part into one of the whole slot."""
        if len(take) == len(self.around):
            return take
        wanted = splice(self.around, take, FADE + self.start.kept)
        # Packing fades any take in outside its slot. This is the take that then gives `wanted`.
        old, new = _fade_gains(len(wanted))
        return np.asarray((wanted - self.around * old) / new, dtype=np.float32)


def gaps_around(utterance: Utterance, others: Sequence[Utterance]) -> tuple[float, float]:
    """The seconds from the utterance to the speech before it and after it, by the transcript."""
    before = max((u.end for u in others if u.start < utterance.start), default=-math.inf)
    after = min((u.start for u in others if u.end > utterance.end), default=math.inf)
    return round(utterance.start - before, 3), round(after - utterance.end, 3)


class _EdgeLevels(NamedTuple):
    """The levels on one side of an edge, starting from it, and those of speech and of a pause."""

    levels: NDArray[np.float64]
    loud: float
    quiet: float

    @property
    def starts_loud(self) -> bool:
        """Whether there is speech at the edge, for as long as a cross-fade lasts."""
        first = self.levels[: FADE // FRAME]
        return bool(len(first) and first.min() > self.loud)

    @property
    def sound(self) -> int | None:
        """The frames up to a pause, if one is within reach."""
        for frame in range(min(_REACH, len(self.levels) - _PAUSE) + 1):
            # A click does not end it.
            pause = self.levels[frame : frame + _PAUSE]
            if pause[0] < self.quiet and np.quantile(pause, 0.9) < self.quiet:
                return frame
        return None


def _judge_edge(
    outside: _EdgeLevels, inside: _EdgeLevels, *, gap: float, is_start: bool
) -> EdgePlacement:
    """Decides where an edge lies, from the levels on its two sides.

    `gap` is the number of frames to the transcript's next speech outside the slot.
    """
    # The edge itself may lie in a soft consonant, so look on, to where the transcript has nobody.
    unclaimed = outside.levels[: outside.sound][: int(np.clip(gap - _SLACK, 0, _REACH))][_SLACK:]
    if (unclaimed > outside.loud + _NEW_SYLLABLE_DB).sum() >= _SLACK:
        return EdgePlacement(Edge.STUB)
    abuts = gap <= _SLACK
    touches = abuts and outside.levels[: FADE // FRAME].max() > outside.quiet
    plain = EdgePlacement(Edge.RUNS_ON, FADE) if touches else EdgePlacement(Edge.CLEAR)
    if not (outside.starts_loud and inside.starts_loud):
        return plain
    if (beyond := outside.sound) is not None:
        # Too short for an utterance, so it is probably the slot's own word, sticking out.
        return plain if beyond <= _SLACK else EdgePlacement(Edge.STUB)
    within = inside.sound
    if within is None or not (inside.levels[within:] > inside.loud).any():
        # No pause shows the boundary, so only a transcript that has both words can be believed.
        return plain if abuts else EdgePlacement(Edge.STUB)
    spill = inside.levels[:within]
    # A new syllable may be the slot's own word. And the gates refuse sound after the last word.
    only_fades = spill.max() < spill[:2].max() + _NEW_SYLLABLE_DB
    if not (only_fades and gap <= _REACH if is_start else within <= _SLACK):
        return EdgePlacement(Edge.STUB)
    # The cross-fade may lie over the word's decay, which leaves the take more time.
    past_loud = int(np.flatnonzero(spill > inside.loud)[-1]) + 1
    return EdgePlacement(Edge.SPILL, max(within * FRAME, past_loud * FRAME + FADE))


# What the other headsets heard.


def rebuild_without(
    speaker: str, headsets: Mapping[str, Track], speech: Mapping[str, Sequence[Span]], span: Span
) -> Samples:
    """The sum of the other headsets over the span, with `speaker`'s voice taken out.

    Every headset picks up its neighbours. Three steps take that cross-talk out of a channel: the
    part that the speaker's own headset predicts is subtracted, what is left is turned down where it
    would be heard, and the channel is muted while its owner is silent.

    `speech` says when each speaker talks or makes a sound, within about 20 s of the span. Whoever
    talks in the span needs a headset that is not `speaker`'s, or their words would be lost.
    """
    others = {name: spans for name, spans in speech.items() if name != speaker}
    owners: dict[Track, list[Span]] = {}
    for name, spans in sorted(others.items()):
        if name in headsets and headsets[name] != headsets[speaker]:
            owners.setdefault(headsets[name], []).extend(spans)
        elif any(span.meets(spoken) for spoken in spans):
            raise ValueError(f"{name} talks in the span, and has no headset of their own")

    context = Span(max(0.0, span.start - _CONTEXT_SECONDS), span.end + _CONTEXT_SECONDS)
    offset = sample_at(context.start)
    slot = slice(sample_at(span.start) - offset, sample_at(span.end) - offset)
    rebuilt = np.zeros(slot.stop - slot.start, dtype=np.float32)
    gains = {track: _channel_gain(spans, span) for track, spans in owners.items()}
    open_tracks = [track for track, gain in gains.items() if gain.any()]
    if not open_tracks:
        return rebuilt

    own = _spectra(read_span([headsets[speaker]], context))
    times = context.start + np.arange(own.shape[1]) * _LEAK_HOP / RATE
    alone = _frames_alone(times, speech.get(speaker, ()), others.values(), span)
    for track in open_tracks:
        heard = _spectra(read_span([track], context))
        rebuilt += gains[track] * _without_crosstalk(heard, own, alone, slot)
    return rebuilt


def _channel_gain(spoken: Sequence[Span], span: Span) -> Samples:
    """One where a channel's owner may be heard, zero elsewhere, with ramps between."""
    times = np.arange(sample_at(span.start), sample_at(span.end)) / RATE
    reach = _MARGIN_SECONDS + _RAMP_SECONDS
    gain = np.zeros(len(times))
    for near in (one for one in spoken if one.meets(span, reach)):
        outside = np.maximum(near.start - times, times - near.end)
        gain = np.maximum(gain, (reach - outside) / _RAMP_SECONDS)
    return np.minimum(gain, 1).astype(np.float32)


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
    """The slot's samples of the channel `heard`, less what leaks from the speaker's `own`."""
    from scipy import signal

    overhang = _LEAK_WINDOW // _LEAK_HOP
    first = max(0, slot.start // _LEAK_HOP - overhang)
    frames = np.arange(first, min(heard.shape[1], slot.stop // _LEAK_HOP + overhang + 1))
    echo = signal.lfilter([1 - _ECHO_DECAY], [1, -_ECHO_DECAY], _power(own), axis=1)
    rest, leak = heard[:, frames], np.full((len(heard), 1), _ASSUMED_LEAK)
    if len(alone) * _LEAK_HOP >= sample_at(_MIN_FIT_SECONDS):
        path, unexplained = _fit_path(heard[:, alone], _lagged(own, alone))
        rest = rest - (_lagged(own, frames) @ path)[..., 0]
        leak = _share_left(unexplained, echo[:, alone])
    residue = _OVER_SUPPRESSION * leak * echo[:, frames]
    gain = np.maximum(1 - residue / (_smoothed(_power(rest)) + _TINY), _MIN_GAIN)
    samples = signal.istft(rest * gain, nperseg=_LEAK_WINDOW, noverlap=_LEAK_WINDOW - _LEAK_HOP)[1]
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
    from scipy import signal

    spectra = signal.stft(samples, nperseg=_LEAK_WINDOW, noverlap=_LEAK_WINDOW - _LEAK_HOP)[2]
    return np.asarray(spectra, dtype=np.complex64)


def _lagged(own: Spectra, frames: NDArray[np.intp]) -> Spectra:
    """For each of the frames, the speaker's frames that predict it."""
    return own[:, np.clip(frames[:, None] - np.array(_LAGS), 0, own.shape[1] - 1)]


def _power(spectra: Spectra) -> Power:
    return np.asarray(np.abs(spectra) ** 2, dtype=np.float32)


def _smoothed(power: Power) -> Power:
    from scipy import ndimage

    # Sums each window afresh: a running sum can turn negative after a loud frame.
    return np.asarray(ndimage.correlate(power, np.full((3, 3), 1 / 9), mode="nearest"))
