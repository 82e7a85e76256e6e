"""Who speaks when in a clip, alone or together.

The functions go by a timeline's times, as an answer must. `Activity` is stricter, and is how time
ranges are chosen: it heeds word times and laughs, and leaves room for inexact times.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property, lru_cache
from math import ceil, floor
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hearbuild.languages import Language
from hearbuild.questions.transcript import transcript_of
from hearbuild.timeline import Clip, Mark, Span, Timeline, Turn, Utterance

FRAMES_A_SECOND = 50
RANGE_SECONDS = range(3, 9)  # the lengths of the time ranges that are offered as options
# A voice, or an overlap, is present in a range only if it lasts this long there.
MIN_VOICE_SECONDS = 1.0
MIN_OVERLAP_SECONDS = 0.5

Frames = NDArray[np.bool_]

# Of a voice that is present, this much is not talked over.
_PLAIN_VOICE_SECONDS = 0.5
# Transcript times are not exact, so what is absent from a range also stays this far from it.
_CLEARANCE_SECONDS = 0.15
_HANDOVER_SECONDS = 0.35  # further still, for a change of speaker
# A segment without word times is padded with silence.
_SEGMENT_PADDING_SECONDS = 0.25
# A longer word has swallowed a pause.
_MAX_WORD_SECONDS = 1.5


class Gap(NamedTuple):
    """The margin by which one speaking time must exceed the next."""

    seconds: float
    share: float  # of the longer


_CERTAIN_GAP = Gap(2.0, 0.15)
"""Enough for a rank to be true, though a transcript's times are not exact."""
AUDIBLE_GAP = Gap(3.0, 0.25)
"""Enough for a listener with no stopwatch."""


class Ranges(NamedTuple):
    """Where something is heard, and where it is not, among the ranges that hold speech.

    By length, as in `RANGE_SECONDS`, and by first second. A range past the clip's end is neither.
    """

    present: Frames
    absent: Frames


class Activity:
    """The time ranges of a clip that surely hold a voice, an overlap or a change of speaker.

    For a twin, `revoiced` is the timeline index and the new speaker of the swapped utterance.
    """

    def __init__(
        self, clip: Clip, language: Language, revoiced: tuple[int, str] | None = None
    ) -> None:
        origin = clip.start
        self.seconds = floor(clip.span.seconds)
        speakers = [turn.speaker for turn in clip.timeline]
        if revoiced:
            speakers[revoiced[0]] = revoiced[1]
        self._rows = {speaker: row for row, speaker in enumerate(dict.fromkeys(speakers))}

        def frames(start: float, end: float) -> slice:
            first = ceil((start - origin) * FRAMES_A_SECOND)
            stop = floor((end - origin) * FRAMES_A_SECOND)
            return slice(first if first > 0 else 0, stop if stop > 0 else 0)

        # The last row is for voices that the timeline does not name.
        shape = (len(self._rows) + 1, self.seconds * FRAMES_A_SECOND)
        self._surely, self._maybe = surely, maybe = np.zeros(shape, bool), np.zeros(shape, bool)
        margin = _CLEARANCE_SECONDS
        nods = transcript_of(clip.timeline, language).is_backchannel
        for speaker, utterance, is_nod in zip(speakers, clip.utterances, nods, strict=True):
            row = self._rows[speaker]
            # A "mm-hmm" is easily missed, and its voice is hard to tell.
            for start, end in () if is_nod else _voiced(utterance):
                surely[row, frames(start, end)] = True
            rows = slice(None) if Mark.OVERLAP in utterance.marks else row
            maybe[rows, frames(utterance.start - margin, utterance.end + margin)] = True
        for sound in clip.sounds:
            row = self._rows.get(clip.labels.get(sound.speaker, ""), -1)
            maybe[row, frames(sound.start - margin, sound.end + margin)] = True
        self._sure_voices = np.add.reduce(surely, 0, np.int16)
        self._possible_voices = np.add.reduce(maybe, 0, np.int16)
        speech = self._in_ranges(self._sure_voices[None] > 0)[0]
        self._holds_speech = speech >= MIN_VOICE_SECONDS * FRAMES_A_SECOND

    def voice(self, speaker: str) -> Ranges:
        """Where this speaker is plainly heard, and where not at all."""
        row = self._rows[speaker]
        return Ranges(self._voices.present[row], self._voices.absent[row])

    @cached_property
    def overlaps(self) -> Ranges:
        """Where people surely talk at once, and where they surely do not."""
        together = np.array([_lasting(self._sure_voices > 1), self._possible_voices > 1])
        surely, maybe = self._in_ranges(together)
        return self._with_speech(surely >= MIN_OVERLAP_SECONDS * FRAMES_A_SECOND, maybe == 0)

    @cached_property
    def changes(self) -> Ranges:
        """Where two people are each heard alone, and where only one can be heard."""
        from scipy.ndimage import maximum_filter1d

        # One voice under another, from start to end, is no change of speaker.
        alone = self._in_ranges(self._surely & (self._possible_voices == 1))
        voices = np.add.reduce(alone >= MIN_VOICE_SECONDS * FRAMES_A_SECOND, 0, np.int16)
        # A turn that passes at the edge of a range may be heard as passing in it.
        reach = 2 * round(_HANDOVER_SECONDS * FRAMES_A_SECOND) + 1
        near = self._in_ranges(maximum_filter1d(self._maybe, reach)) > 0
        return self._with_speech(voices >= 2, np.add.reduce(near, 0, np.int16) < 2)

    @cached_property
    def _voices(self) -> Ranges:
        present = self._in_ranges(self._surely) >= MIN_VOICE_SECONDS * FRAMES_A_SECOND
        alone = self._in_ranges(self._surely & (self._sure_voices == 1))
        is_plain = alone >= _PLAIN_VOICE_SECONDS * FRAMES_A_SECOND
        return self._with_speech(present & is_plain, ~self._may_hold)

    @cached_property
    def _may_hold(self) -> Frames:
        return self._in_ranges(self._maybe) > 0

    def _with_speech(self, present: Frames, absent: Frames) -> Ranges:
        return Ranges(present & self._holds_speech, absent & self._holds_speech)

    def _in_ranges(self, frames: Frames) -> NDArray[np.int32]:
        """How many of the frames are set, by row, length of range and first second."""
        by_second = frames.view(np.uint8).reshape(len(frames), self.seconds, FRAMES_A_SECOND)
        totals = np.zeros((len(frames), self.seconds + 1), np.int32)
        np.einsum("rsf->rs", by_second).cumsum(axis=1, dtype=np.int32, out=totals[:, 1:])
        return totals.take(_range_ends(self.seconds), axis=1) - totals[:, None, :-1]


@lru_cache(maxsize=256)
def _range_ends(seconds: int) -> NDArray[np.int64]:
    """Each range's end, by length and first second. One past the clip's end is made empty."""
    starts = np.arange(seconds)
    ends = starts + np.array(RANGE_SECONDS)[:, None]
    return np.where(ends <= seconds, ends, starts)


def _lasting(together: Frames) -> Frames:
    """Only the overlaps that are long enough by themselves: several blips are easily missed."""
    lasting = np.zeros(len(together), bool)
    padded = np.concatenate([[False], together, [False]])
    for start, stop in (padded[1:] != padded[:-1]).nonzero()[0].reshape(-1, 2).tolist():
        if stop - start >= MIN_OVERLAP_SECONDS * FRAMES_A_SECOND:
            lasting[start:stop] = True
    return lasting


def _voiced(utterance: Utterance) -> Iterator[tuple[float, float]]:
    """The stretches of an utterance in which its speaker is surely heard."""
    if not utterance.words:
        yield utterance.start + _SEGMENT_PADDING_SECONDS, utterance.end - _SEGMENT_PADDING_SECONDS
        return
    opened = reached = utterance.start
    for _, start, end in utterance.words:
        if end - start <= _MAX_WORD_SECONDS:
            if start > reached:
                yield opened, reached
                opened = start
            reached = end
    yield opened, reached


def covered(spans: Iterable[tuple[float, float]]) -> float:
    """Seconds under at least one span, to the millisecond, so that a margin is met exactly."""
    total, reached = 0.0, float("-inf")
    for start, end in sorted(spans):
        if end > reached:
            total += end - (reached if reached > start else start)
            reached = end
    return round(total, 3)


def cut_to(timeline: Timeline, span: Span) -> Timeline:
    """The part of the timeline that is heard in the span."""
    start, end = span
    return tuple(
        [
            Turn(speaker, max(first, start), min(last, end), text)
            for speaker, first, last, text in timeline
            if first < end and last > start
        ]
    )


def speaking_times(timeline: Timeline) -> dict[str, float]:
    """For how many seconds each person speaks."""
    spans = defaultdict(list)
    for speaker, start, end, _ in timeline:
        spans[speaker].append((start, end))
    return {speaker: covered(own) for speaker, own in spans.items()}


def clear_ranks(seconds: Mapping[str, float], gap: Gap = _CERTAIN_GAP) -> dict[int, str]:
    """The speaker at each rank that stands clear of both its neighbours. 1 speaks most."""
    order = longest_first(seconds)

    def is_clear_of_next(place: int) -> bool:
        if place < 0 or place + 1 == len(order):
            return True
        more, less = seconds[order[place]], seconds[order[place + 1]]
        return round(more - less, 3) >= max(gap.seconds, round(gap.share * more, 3))

    return {
        place + 1: speaker
        for place, speaker in enumerate(order)
        if is_clear_of_next(place - 1) and is_clear_of_next(place)
    }


def longest_first(seconds: Mapping[str, float]) -> list[str]:
    """The speakers in order of speaking time."""
    return sorted(seconds, key=seconds.__getitem__, reverse=True)


def simultaneous_seconds(timeline: Timeline) -> float:
    """For how long two or more people speak at once."""
    return covered(
        (max(one.start, other.start), min(one.end, other.end))
        for index, one in enumerate(timeline)
        for other in timeline[:index]
        if one.speaker != other.speaker and one.start < other.end and other.start < one.end
    )


def clear_seconds(timeline: Timeline, index: int) -> float:
    """How much of this utterance nobody talks over."""
    _, start, end, _ = timeline[index]
    return round(end - start - talked_over_seconds(timeline, index), 3)


def talked_over_seconds(timeline: Timeline, index: int) -> float:
    """How much of this utterance someone else talks over."""
    speaker, start, end, _ = timeline[index]
    spans = [
        (max(first, start), min(last, end))
        for other, first, last, _ in timeline
        if first < end and last > start and other != speaker
    ]
    return covered(spans) if spans else 0.0
