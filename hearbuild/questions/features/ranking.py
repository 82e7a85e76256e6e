"""Comparing a question's options by a feature."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Values = NDArray[Any]  # numbers or truth values
Indexes = NDArray[np.int64]


class Features(NamedTuple):
    """Named shortcut features."""

    names: tuple[str, ...]
    values: Values  # by question, option and feature


GAPS = (
    "gap to the nearest other option",
    "gap to the second nearest option",
    "distance from the other options",
    "is beside another option",
    "is within 2 lines of another option",
    "is within 5 lines of another option",
    "is within 3 lines of two others",
)
# What each of those is worked out from, given an option's distances to all five, in order.
_NEAREST, _SECOND = np.eye(5, dtype=np.float32)[1:3]
_MEASURES = np.array([_NEAREST, _SECOND, np.ones_like(_SECOND), *[_NEAREST] * 3, _SECOND]).T
_LIMITS = np.array([1, 2, 5, 3], np.float32)


def gaps(positions: Values) -> Values:
    """How each option stands to the other four, given where each is in the clip: see `GAPS`."""
    distances = np.abs(positions[:, :, None] - positions[:, None, :], dtype=np.float32)
    distances.sort()
    found: Values = distances.reshape(-1, len(_MEASURES)) @ _MEASURES
    found[:, -len(_LIMITS) :] = found[:, -len(_LIMITS) :] <= _LIMITS
    return found.reshape(*positions.shape, -1)


def stacked(features: dict[str, Values]) -> Features:
    values = np.array(list(features.values()), np.float32)
    return Features(tuple(features), values.transpose(*range(1, values.ndim), 0))


def joined(*parts: Features) -> Features:
    names = tuple(name for part in parts for name in part.names)
    return Features(names, np.concatenate([part.values for part in parts], axis=-1))


def below_and_above(values: Values, own: Values) -> tuple[Values, Values]:
    """How many options of each question are below and above `own`, by feature."""
    below = (values < own[:, None]).sum(axis=1, dtype=np.float32)
    above = (values > own[:, None]).sum(axis=1, dtype=np.float32)
    return below, above


def credit(below: Values, above: Values, place: int, options: int = 5) -> Values:
    """The chance of being picked as the option at `place` from the bottom; ties are drawn."""
    chance: Values = ((below <= place) & (above < options - place)) / (options - below - above)
    return chance
