"""The notation in which readings are written.

A pattern is words with spaces between them. `a|b` is either word, and `a|` may be left out:
`one|a hundred and| five` stands for four readings. In a list of patterns, and among the choices
for a word, the first is the usual one.
"""

from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple

Patterns = Sequence[str]


class WrittenForm(NamedTuple):
    """A written word, number or sign."""

    text: str
    readings: Patterns


def chain(*parts: str | Patterns) -> list[str]:
    """Each way of saying the parts one after another."""
    choices = ([part] if isinstance(part, str) else part for part in parts)
    return [" ".join(filter(None, chosen)) for chosen in product(*choices)]


def inflect(patterns: Patterns, change: Callable[[str], str]) -> list[str]:
    """The patterns with their last word changed."""
    split = (pattern.rpartition(" ") for pattern in patterns)
    return [start + gap + "|".join(map(change, last.split("|"))) for start, gap, last in split]


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


def table(text: str) -> dict[str, list[str]]:
    """From entries such as `mr mister: mister, mr;`, which gives two spellings two readings."""
    entries = (entry.split(":") for entry in text.split(";") if entry.strip())
    return {
        spelling: [reading.strip() for reading in readings.split(",")]
        for spellings, readings in entries
        for spelling in spellings.split()
    }
