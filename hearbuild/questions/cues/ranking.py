"""Comparing a question's options by a cue."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Values = NDArray[Any]  # numbers or truth values
Indexes = NDArray[np.int64]


class Cues(NamedTuple):
    names: tuple[str, ...]
    values: Values  # by question, option and cue


def gaps(positions: Values) -> dict[str, Values]:
    """How each option stands to the other four, given where each is in the clip."""
    distances = np.sort(np.abs(positions[:, :, None] - positions[:, None, :]), axis=2)
    nearest, second = distances[:, :, 1], distances[:, :, 2]
    return {
        "gap to the nearest other option": nearest,
        "gap to the second nearest option": second,
        "distance from the other options": distances.sum(axis=2),
        "is beside another option": nearest <= 1,
        "is within 2 lines of another option": nearest <= 2,
        "is within 5 lines of another option": nearest <= 5,
        "is within 3 lines of two others": second <= 3,
    }


def stacked(cues: dict[str, Values]) -> Cues:
    return Cues(tuple(cues), np.stack(list(cues.values()), axis=-1, dtype=np.float32))


def joined(*parts: Cues) -> Cues:
    names = tuple(name for part in parts for name in part.names)
    return Cues(names, np.concatenate([part.values for part in parts], axis=-1))


def standing(values: Values, own: Values) -> tuple[Values, Values]:
    """How many options of each question are below and above `own`, by cue."""
    below = (values < own[:, None]).sum(axis=1, dtype=np.float32)
    above = (values > own[:, None]).sum(axis=1, dtype=np.float32)
    return below, above


def credit(below: Values, above: Values, place: int, options: int = 5) -> Values:
    """The chance of being picked as the option at `place` from the bottom; ties are drawn."""
    chance: Values = ((below <= place) & (above < options - place)) / (options - below - above)
    return chance
