"""Where to cut at a slot's edges, since a transcript's times can fall inside a word.

The slot stays the transcript's. The cut can only move into it, and the gates judge all of the slot.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

import numpy as np
import scipy  # loads its parts when they are used, which takes a second
from numpy.typing import NDArray

from hearbuild.audio.io import RATE, Samples
from hearbuild.audio.loudness import FRAME, frame_decibels, speech_level
from hearbuild.synthesis.fit import FADE, Slot, fade_gains, splice
from hearbuild.timeline import Utterance

_SPEECH_BAND = (300, 7000)  # Breath on a headset is as loud as speech, but lower.
# Each in dB under the slot's speech, and over the room's noise.
_LOUD, _QUIET = (15, 12), (24, 6)
_NEW_SYLLABLE_DB = 4
# In frames of 10 ms.
_PAUSE = 20  # longer than a closure, or a soft consonant
_SLACK = 5  # how far off good times are
_REACH = 30  # a longer sound at an edge is more than a piece of a word


class Edge(Enum):
    """Where an edge of a slot lies."""

    CLEAR = "in a pause"
    RUNS_ON = "against the neighbouring word"
    SPILL = "in the neighbour's word, which ends inside the slot"
    STUB = "in a word that cannot be kept whole"


class EdgePlacement(NamedTuple):
    """What is done about one edge."""

    edge: Edge
    kept: int = 0  # samples of the slot up to the new voice, with the cross-fade


def gaps_around(utterance: Utterance, others: Sequence[Utterance]) -> tuple[float, float]:
    """The seconds to the speech before and after it, by the transcript."""
    before = max((u.end for u in others if u.start < utterance.start), default=-math.inf)
    after = min((u.start for u in others if u.end > utterance.end), default=math.inf)
    return round(utterance.start - before, 3), round(after - utterance.end, 3)


@dataclass(frozen=True)
class Cut:
    """What a take replaces of its slot."""

    around: Samples  # the slot, with `FADE` samples more on each side
    start: EdgePlacement
    end: EdgePlacement

    @classmethod
    def find(cls, surroundings: Samples, slot: slice, gaps: tuple[float, float]) -> "Cut":
        """`slot` counts in the surroundings, and `gaps` are those of `gaps_around`."""
        margin = (_REACH + _PAUSE) * FRAME
        band = scipy.signal.butter(4, _SPEECH_BAND, "bandpass", fs=RATE, output="sos")
        heard = scipy.signal.sosfiltfilt(band, surroundings, padlen=0).astype(np.float32)
        speech = 20 * np.log10(speech_level(heard[slot]) + 1e-9)
        noise = np.percentile(frame_decibels(heard), 5)
        loud, quiet = (max(speech - under, noise + over) for under, over in (_LOUD, _QUIET))
        near = np.pad(heard, margin)[slot.start : slot.stop + 2 * margin]
        verdicts = []
        # The end is judged as the start is, backwards.
        for inward, gap, is_start in ((near, gaps[0], True), (near[::-1], gaps[1], False)):
            outside, inside = inward[:margin][::-1], inward[margin:-margin]
            sides = (_EdgeLevels(frame_decibels(side), loud, quiet) for side in (outside, inside))
            verdicts.append(_judge(*sides, gap=gap * RATE / FRAME, is_start=is_start))
        return cls(np.pad(surroundings, FADE)[slot.start : slot.stop + 2 * FADE], *verdicts)

    @property
    def breaks_a_word(self) -> bool:
        return Edge.STUB in (self.start.edge, self.end.edge)

    def replaced(self, slot: Samples, surroundings: Samples) -> Slot:
        """The part of the slot that a take is fitted to."""
        # The slot was chosen for the time that it gives its words. After a spill's pause, what is
        # left of that is often less than an engine needs.
        is_filled = Edge.SPILL in (self.start.edge, self.end.edge)
        return Slot(slot[self.start.kept : len(slot) - self.end.kept], surroundings, is_filled)

    def fill(self, take: Samples) -> Samples:
        """From a take of the replaced part, one of the whole slot."""
        if len(take) == len(self.around):
            return take
        wanted = splice(self.around, take, FADE + self.start.kept)
        # Packing fades any take in outside its slot. This is the take that then gives `wanted`.
        old, new = fade_gains(len(wanted))
        return np.asarray((wanted - self.around * old) / new, dtype=np.float32)


class _EdgeLevels(NamedTuple):
    """The levels on one side of an edge, starting from it, and those of speech and of a pause."""

    levels: NDArray[np.float64]
    loud: float
    quiet: float

    @property
    def starts_loud(self) -> bool:
        """For as long as a cross-fade lasts."""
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


def _judge(
    outside: _EdgeLevels, inside: _EdgeLevels, *, gap: float, is_start: bool
) -> EdgePlacement:
    """`gap` is in frames."""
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
