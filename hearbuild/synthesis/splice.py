"""Putting a finished take into a clip."""

import numpy as np

from hearbuild.audio.clean_speech import CROSS_FADE_SECONDS
from hearbuild.audio.io import Samples, sample_at
from hearbuild.timeline import Turn

FADE = sample_at(CROSS_FADE_SECONDS)


def slot_of(turn: Turn) -> slice:
    return slice(sample_at(turn.start), sample_at(turn.end))


def within_slot(take: Samples) -> Samples:
    """The part of a finished take that ships unmixed, and that the gates judge."""
    return take[FADE:-FADE]


def splice(clip: Samples, take: Samples, slot_start: int) -> Samples:
    """The cross-fades lie outside the slot, so none of the old voice is left inside it."""
    angle = np.linspace(0, np.pi / 2, FADE + 2, dtype=np.float32)[1:-1]
    inside = len(take) - 2 * FADE
    rising, falling = np.sin(angle), np.cos(angle)
    new = np.concatenate([rising, np.ones(inside, dtype=np.float32), falling])
    old = np.concatenate([falling, np.zeros(inside, dtype=np.float32), rising])
    # The padding lets a slot touch the clip's edge.
    padded = np.pad(clip, FADE)
    region = slice(slot_start, slot_start + len(take))
    padded[region] = padded[region] * old + take * new
    return padded[FADE:-FADE]
