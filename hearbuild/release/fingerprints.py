"""A source recording in a release: prints by which to know it again."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from hearbuild.audio.io import read_span, sample_at
from hearbuild.corpora.restrictions import RightsFile, read_stored, rights_folder
from hearbuild.errors import InputError
from hearbuild.storage.files import file_state
from hearbuild.storage.hashing import digest, file_sha256
from hearbuild.timeline import Recording, Span

_FRAMES = 128
_FRAME_SECONDS = 0.5
_DECIBELS_A_STEP = 3
_TOP_STEP = 15
# An MP3 encoder pads its input.
_SAME_LENGTH_SECONDS = 0.3
_SAME_CORRELATION = 0.9


class SourceFingerprint(BaseModel):
    corpus: str
    recording_id: str
    fingerprint: str  # of the audio files' bytes
    seconds: float
    contour: str = Field(pattern="^[0-9a-f]*$")  # loudness, a digit a frame

    @property
    def key(self) -> str:
        return f"{self.corpus}/{self.recording_id}"

    def sounds_like(self, other: "SourceFingerprint") -> bool:
        """True of a copy in another format, rate or volume, and not of one that was trimmed."""
        if abs(self.seconds - other.seconds) > _SAME_LENGTH_SECONDS:
            return False
        frames = min(len(self.contour), len(other.contour))
        mine, theirs = _steps(self.contour[:frames]), _steps(other.contour[:frames])
        # Two recordings can share a slow trend, but not its changes from frame to frame.
        return _correlate(mine, theirs) and _correlate(np.diff(mine), np.diff(theirs))


def _steps(contour: str) -> NDArray[np.int64]:
    return np.array([int(digit, 16) for digit in contour])


def _correlate(one: NDArray[np.int64], other: NDArray[np.int64]) -> bool:
    if len(one) < _FRAMES // 4 or min(one.std(), other.std()) < 0.5:
        return False
    return bool(np.corrcoef(one, other)[0, 1] > _SAME_CORRELATION)


class _Remembered(RightsFile):
    prints: dict[str, tuple[str, str]] = Field(default_factory=dict)


def sources_of(recordings: Sequence[Recording], work: Path) -> list[SourceFingerprint]:
    """A file is read once: its prints are remembered by its size and times of change."""
    path = rights_folder(work) / "fingerprints.json"
    try:
        remembered = read_stored(_Remembered, path) or _Remembered()
    except InputError:
        remembered = _Remembered()
    known = len(remembered.prints)
    sources = []
    try:
        for recording in recordings:
            if (key := _state_of(recording)) not in remembered.prints:
                remembered.prints[key] = (file_fingerprint(recording), _contour(recording))
            fingerprint, contour = remembered.prints[key]
            sources.append(
                SourceFingerprint(
                    corpus=recording.corpus,
                    recording_id=recording.public_id,
                    fingerprint=fingerprint,
                    seconds=recording.seconds,
                    contour=contour,
                )
            )
    finally:
        if len(remembered.prints) > known:
            remembered.write(path)
    return sources


def _state_of(recording: Recording) -> str:
    files = [(track, file_state(track.path)) for track in recording.audio]
    return digest([(str(track.path.resolve()), track.channel, state) for track, state in files])


def file_fingerprint(recording: Recording) -> str:
    hashes = sorted(set(map(file_sha256, {track.path for track in recording.audio})))
    return hashes[0] if len(hashes) == 1 else digest(hashes, length=64)


def _contour(recording: Recording) -> str:
    """From the middle, since many recordings open with the same jingle."""
    frames = min(_FRAMES, int(recording.seconds / _FRAME_SECONDS))
    if not frames:
        return ""
    start = round((recording.seconds - frames * _FRAME_SECONDS) / 2, 3)
    samples = read_span(recording.audio, Span(start, start + frames * _FRAME_SECONDS))
    power = np.square(np.resize(samples, (frames, sample_at(_FRAME_SECONDS)))).mean(axis=1)
    decibels = 10 * np.log10(power.astype(np.float64) + 1e-12)
    steps = np.clip(_TOP_STEP + np.rint((decibels - decibels.max()) / _DECIBELS_A_STEP), 0, None)
    return "".join(f"{int(step):x}" for step in steps)
