"""Audio in and out. Inside hearbuild it is always 16 kHz mono float32."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

from hearbuild.errors import InputError
from hearbuild.timeline import Span, Track

RATE = 16_000
Samples = NDArray[np.float32]

_RESAMPLER_CONTEXT_SECONDS = 0.1


def sample_at(seconds: float) -> int:
    return round(seconds * RATE)


def resample(samples: Samples, rate: int, to_rate: int = RATE) -> Samples:
    if rate == to_rate:
        return samples
    return np.asarray(soxr.resample(samples, rate, to_rate), dtype=np.float32)


def audio_seconds(path: Path) -> float:
    with _open(path) as file:
        return float(file.frames / file.samplerate)


def read_span(tracks: Sequence[Track], span: Span) -> Samples:
    """The sum of the tracks over the span, with silence past a track's end."""
    mix = np.zeros(sample_at(span.end) - sample_at(span.start), dtype=np.float32)
    for track in tracks:
        samples = _read_track(track, span)[: len(mix)]
        mix[: len(samples)] += samples
    return mix


def _read_track(track: Track, span: Span) -> Samples:
    with _open(track.path) as file:
        rate = file.samplerate
        context = 0.0 if rate == RATE else _RESAMPLER_CONTEXT_SECONDS
        first = min(max(0, round((span.start - context) * rate)), file.frames)
        try:
            file.seek(first)
            frames = file.read(
                max(0, round((span.end + context) * rate) - first), "float32", always_2d=True
            )
        except soundfile.SoundFileError as error:
            raise InputError(f"{track.path}: the audio is damaged ({error}).") from error
    mono = frames.mean(axis=1) if track.channel is None else frames[:, track.channel]
    return resample(mono, rate)[sample_at(span.start) - sample_at(first / rate) :]


def _open(path: Path) -> soundfile.SoundFile:
    try:
        return soundfile.SoundFile(path)
    except (soundfile.SoundFileError, OSError) as error:
        raise InputError(f"{path}: cannot be read as audio ({error}).") from error


def to_pcm(samples: Samples) -> NDArray[np.int16]:
    return np.clip(np.rint(samples * 32768), -32768, 32767).astype(np.int16)


def encode_flac(samples: Samples) -> bytes:
    buffer = io.BytesIO()
    soundfile.write(buffer, to_pcm(samples), RATE, format="FLAC", subtype="PCM_16")
    return buffer.getvalue()


def decode_flac(data: bytes) -> Samples:
    samples, rate = soundfile.read(io.BytesIO(data), dtype="float32")
    if rate != RATE or samples.ndim != 1:
        raise ValueError("the audio is not 16 kHz mono")
    return np.asarray(samples, dtype=np.float32)
