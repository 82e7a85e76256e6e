"""Who is surely heard in each moment of a clip, and who may be.

Ranges are chosen by this, which is stricter than a timeline: it heeds word times and laughs, and
leaves room for inexact times.
"""

from collections.abc import Iterator
from math import ceil, floor

import numpy as np
from numpy.typing import NDArray

from hearbuild.timeline import Clip, Mark, Span, Utterance

FRAMES_A_SECOND = 50

Frames = NDArray[np.bool_]

# Transcript times are not exact, so what is absent from a range also stays this far from it.
_CLEARANCE_SECONDS = 0.15
# A segment without word times is padded with silence.
_SEGMENT_PADDING_SECONDS = 0.25
# A longer word has swallowed a pause.
_MAX_WORD_SECONDS = 1.5


class Activity:
    def __init__(self, clip: Clip, revoiced: tuple[int, str] | None = None) -> None:
        """`revoiced` is the timeline index and the new speaker of a twin's swapped utterance."""
        self._origin = clip.start
        self.seconds = floor(clip.span.seconds)
        speakers = [turn.speaker for turn in clip.timeline]
        if revoiced:
            speakers[revoiced[0]] = revoiced[1]
        self._rows = {speaker: row for row, speaker in enumerate(dict.fromkeys(speakers))}
        # The last row is for voices that the timeline does not name.
        shape = (len(self._rows) + 1, self.seconds * FRAMES_A_SECOND)
        self.surely: Frames = np.zeros(shape, bool)
        self.maybe: Frames = np.zeros(shape, bool)
        for speaker, utterance in zip(speakers, clip.utterances, strict=True):
            row = self._rows[speaker]
            for start, end in _voiced(utterance):
                self.surely[row, self._frames(start, end, 0)] = True
            rows = slice(None) if Mark.OVERLAP in utterance.marks else row
            self.maybe[rows, self._frames(*utterance.span, _CLEARANCE_SECONDS)] = True
        for sound in clip.sounds:
            row = self._rows.get(clip.labels.get(sound.speaker, ""), -1)
            self.maybe[row, self._frames(sound.start, sound.end, _CLEARANCE_SECONDS)] = True
        self.speech = self.running_total((self.surely.sum(axis=0) > 0)[None])

    def _frames(self, start: float, end: float, margin: float) -> slice:
        first = ceil((start - margin - self._origin) * FRAMES_A_SECOND)
        stop = floor((end + margin - self._origin) * FRAMES_A_SECOND)
        return slice(max(first, 0), max(stop, 0))

    def row(self, speaker: str) -> int:
        return self._rows[speaker]

    def running_total(self, frames: Frames) -> NDArray[np.int64]:
        """How many of the frames are set before each whole second, by row."""
        totals = np.zeros((len(frames), self.seconds + 1), np.int64)
        each = frames.reshape(len(frames), self.seconds, FRAMES_A_SECOND).sum(axis=-1)
        each.cumsum(axis=-1, out=totals[:, 1:])
        return totals


def _voiced(utterance: Utterance) -> Iterator[Span]:
    if not utterance.words:
        padding = _SEGMENT_PADDING_SECONDS
        yield Span(utterance.start + padding, utterance.end - padding)
        return
    opened = reached = utterance.start
    for _, start, end in utterance.words:
        if end - start <= _MAX_WORD_SECONDS:
            if start > reached:
                yield Span(opened, reached)
                opened = start
            reached = end
    yield Span(opened, reached)
