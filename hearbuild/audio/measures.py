"""What can be measured in audio with no model: loudness, silence, spectra and pitch."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from operator import attrgetter

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from pydantic import TypeAdapter

from hearbuild.audio.io import RATE, Samples, read_blocks
from hearbuild.storage.files import file_state, private_folder, user_cache, write_bytes
from hearbuild.storage.hashing import digest
from hearbuild.timeline import Span, Track

FRAME = RATE // 100  # samples in the 10 ms over which loudness is measured
SILENT_DB = -80.0  # Even a quiet room is louder, so this is a dropout, a mute or a noise gate.
_BLOCK_FRAMES = 400  # A block that fits the CPU's cache is measured twice as fast.


SHORTEST_SECONDS = 0.2  # of a silence that is reported
ENVELOPE_RATE = 10  # digits a second
_DECIBELS_A_STEP = 3  # from one digit of an envelope to the next
_BLOCK_SECONDS = 120


_WINDOW = 1024  # samples over which pitch is measured
_SHORTEST_PERIOD, _LONGEST_PERIOD = 40, 267  # samples: 400 Hz and 60 Hz
_CLEAR_DIP = 0.1  # YIN's threshold
_OF_LOUD_FRAMES = 0.2  # in amplitude
_STEADY_OCTAVES = 0.08  # from one frame to the next
_LEAST_VOICED_SHARE = 0.25


@dataclass(frozen=True)
class Scan:
    """What one pass over a whole recording finds."""

    silences: list[Span]  # as after a dropout, a mute or a bad conversion
    envelope: str  # the level, in hexadecimal digits


_SCAN = TypeAdapter(Scan)


def frame_decibels(samples: Samples) -> NDArray[np.float64]:
    """Level of each whole 10 ms frame, in dB below full scale."""
    frames = samples[: len(samples) // FRAME * FRAME].reshape(-1, FRAME)
    powers = np.empty(len(frames))
    for start in range(0, len(frames), _BLOCK_FRAMES):
        block = slice(start, start + _BLOCK_FRAMES)
        np.square(frames[block], dtype=np.float64).mean(axis=1, out=powers[block])
    return np.asarray(10 * np.log10(powers + 1e-12))


def active_frames(samples: Samples, within_db: float = 30.0) -> NDArray[np.bool_]:
    """For each frame, whether it is loud enough to be speech: `within_db` of the loud frames."""
    return active_among(frame_decibels(samples), within_db)


def active_among(levels: NDArray[np.float64], within_db: float = 30.0) -> NDArray[np.bool_]:
    """As `active_frames`, from the levels that `frame_decibels` gave."""
    if not len(levels):
        return np.zeros(0, dtype=bool)
    return levels > max(float(np.percentile(levels, 95)) - within_db, SILENT_DB)


def speech_level(samples: Samples) -> float:
    """Root mean square of the active frames, so that pauses do not count."""
    levels = frame_decibels(samples)
    levels = levels[active_among(levels)]
    return float(np.sqrt(np.mean(10 ** (levels / 10)))) if len(levels) else 0.0


def sounding_range(samples: Samples, within_db: float) -> slice:
    """The samples from the first active frame to the last."""
    active = np.flatnonzero(active_frames(samples, within_db))
    first, last = (int(active[0]), int(active[-1]) + 1) if len(active) else (0, 0)
    return slice(first * FRAME, last * FRAME)


def trim_silence(samples: Samples) -> Samples:
    """The samples without the silence at either end. A soft first or last consonant stays."""
    return samples[sounding_range(samples, within_db=40.0)]


def scan_of(tracks: Sequence[Track], seconds: float) -> Scan:
    """Finds a recording's silences and its loudness over time. `seconds` is its length.

    That reads all of it, so the user's cache keeps the result until a file changes.
    """
    files = [(str(t.path.resolve()), *t[1:], file_state(t.path)) for t in tracks]
    remembered = user_cache() / "silences" / f"{digest(files, seconds, SILENT_DB)}.json"
    with suppress(OSError, ValueError):
        return _SCAN.validate_json(remembered.read_bytes())
    blocks = read_blocks(tracks, seconds, _BLOCK_SECONDS)
    decibels = np.concatenate(list(map(frame_decibels, blocks)))
    scan = Scan(
        silences=_spans(decibels <= SILENT_DB, SHORTEST_SECONDS), envelope=_envelope(decibels)
    )
    with suppress(OSError):
        private_folder(user_cache())
        write_bytes(remembered, _SCAN.dump_json(scan))
    return scan


def _spans(is_silent: NDArray[np.bool_], shortest: float) -> list[Span]:
    edges = np.flatnonzero(np.diff(is_silent, prepend=False, append=False)) * FRAME / RATE
    return [
        span for span in map(Span._make, edges.reshape(-1, 2).tolist()) if span.seconds >= shortest
    ]


def _envelope(decibels: NDArray[np.float64]) -> str:
    frames = RATE // FRAME // ENVELOPE_RATE
    if not len(levels := decibels[: len(decibels) // frames * frames].reshape(-1, frames).max(1)):
        return ""
    steps = np.rint((levels - np.percentile(levels, 95)) / _DECIBELS_A_STEP + 13).clip(0, 15)
    return "".join(map("{:x}".format, steps.astype(int).tolist()))


def silences_in(samples: Samples, shortest: float = SHORTEST_SECONDS) -> list[Span]:
    """The stretches, in order, that hold no sound at all for at least `shortest` seconds."""
    return _spans(frame_decibels(samples) <= SILENT_DB, shortest)


def meeting(silences: Sequence[Span], span: Span) -> Sequence[Span]:
    """The silences that overlap the span. `silences` must be in order."""
    first = bisect_right(silences, span.start, key=attrgetter("end"))
    return silences[first : bisect_left(silences, span.end, key=attrgetter("start"))]


def is_within(silences: Sequence[Span], span: Span) -> bool:
    """Whether the whole span lies inside one of the silences."""
    return any(s.start <= span.start and span.end <= s.end for s in meeting(silences, span))


def power_spectra(samples: Samples, window: int, hop: int) -> NDArray[np.float64]:
    """A row of powers by frequency for each whole Hann window, every `hop` samples."""
    from scipy.signal import get_window

    frames = sliding_window_view(samples, window)[::hop]
    return np.asarray(np.abs(np.fft.rfft(frames * get_window("hann", window))) ** 2)


def median_pitch(samples: Samples) -> float | None:
    """The pitch of a voice in Hz, over the loud frames in which it holds steady.

    None if too few do, as in noise. librosa's YIN can crash: see its contract in pyproject.toml.
    """
    if len(samples) < 2 * _WINDOW:
        return None
    padded = np.pad(samples, _WINDOW // 2).astype(np.float64)
    frames = sliding_window_view(padded, _WINDOW)[:: _WINDOW // 4]
    hertz = RATE / _periods(_unlikeness(frames))
    sizes = np.linalg.norm(frames, axis=1)
    is_loud = (sizes > _OF_LOUD_FRAMES * np.percentile(sizes, 95))[1:-1]
    steps = np.abs(np.diff(np.log2(hertz))) < _STEADY_OCTAVES
    is_voiced = is_loud & steps[:-1] & steps[1:]
    if is_voiced.sum() <= _LEAST_VOICED_SHARE * is_loud.sum():
        return None
    return float(np.median(hertz[1:-1][is_voiced]))


def _unlikeness(frames: NDArray[np.float64]) -> NDArray[np.float64]:
    """YIN's measure of how far each frame is from repeating, at each lag that could be a period."""
    lags = np.arange(1, _LONGEST_PERIOD + 1)
    products = np.fft.irfft(np.abs(np.fft.rfft(frames, 2 * _WINDOW)) ** 2)
    shifted_out = np.square(frames[:, :_LONGEST_PERIOD]).cumsum(axis=1)
    differences = 2 * (products[:, :1] - products[:, lags]) - shifted_out
    usual = np.maximum(differences.cumsum(axis=1) / lags, np.finfo(float).tiny)
    return np.asarray(differences / usual)[:, lags >= _SHORTEST_PERIOD]


def _periods(unlikeness: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each frame's period in samples: at its first clear dip, or else at its deepest."""
    walled = np.pad(unlikeness, ((0, 0), (1, 1)), constant_values=np.inf)
    is_clear = (unlikeness < np.minimum(walled[:, :-2], _CLEAR_DIP)) & (unlikeness <= walled[:, 2:])
    dips = np.where(is_clear.any(axis=1), is_clear.argmax(axis=1), unlikeness.argmin(axis=1))
    # The bottom of a parabola through the dip and its neighbours lies between two lags.
    before, at, after = np.take_along_axis(walled, dips[:, None] + np.arange(3), axis=1).T
    bend = before + after - 2 * at
    between = np.divide(before - after, 2 * bend, out=np.zeros(len(dips)), where=np.isfinite(bend))
    return np.asarray(_SHORTEST_PERIOD + dips + between)
