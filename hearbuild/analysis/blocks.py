"""Long audio in pieces, so that a model's memory does not grow with the recording."""

from collections.abc import Iterator, Sequence

import numpy as np

from hearbuild.audio import RATE, Samples, audio_seconds, read_span, sample_at
from hearbuild.timeline import Span, Track

BLOCK_SECONDS = 600.0
_SEARCH_SHARE = 0.05
_PAUSE_SAMPLES = RATE // 4


def length_of(tracks: Sequence[Track]) -> float:
    return min(audio_seconds(track.path) for track in tracks)


def blocks(
    tracks: Sequence[Track], seconds: float = BLOCK_SECONDS
) -> Iterator[tuple[float, Samples]]:
    """Each block and its start. A block ends at the quietest moment near its limit."""
    start, end = 0.0, length_of(tracks)
    while end - start > seconds:
        samples = read_span(tracks, Span(start, start + seconds))
        pauses = max(1, sample_at(seconds * _SEARCH_SHARE) // _PAUSE_SAMPLES)
        tail = samples[-pauses * _PAUSE_SAMPLES :].reshape(pauses, _PAUSE_SAMPLES)
        quietest = int(np.argmin(np.square(tail).sum(axis=1)))
        cut = len(samples) - (pauses - quietest) * _PAUSE_SAMPLES + _PAUSE_SAMPLES // 2
        yield start, samples[:cut]
        start += cut / RATE
    yield start, read_span(tracks, Span(start, end))


def whole(tracks: Sequence[Track]) -> Samples:
    """For diarization, which must hear all of a recording to tell its voices apart."""
    return np.concatenate([samples for _, samples in blocks(tracks)])
