"""Cues that only the audit uses. The planner never sees them, so they test it afresh."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from hearbuild.questions.features.ranking import Features, Values, stacked
from hearbuild.questions.features.utterances import overlap_of
from hearbuild.questions.script import FILLERS, FUNCTION_WORDS, ClipText

_PERSONS = {"I": ("i", "i'm", "i'll", "i've", "my"), "you": ("you", "you're", "your")}
_PERSONS |= {"we": ("we", "we're", "we'll", "we've", "our")}


def style_cues(script: ClipText, options: Sequence[int], anchors: Sequence[int]) -> Features:
    own, likeness = _tables(script)
    chosen = list(options)
    cues = {name: values[chosen] for name, values in own.items()}
    for name, table in likeness.items():
        cues[f"{name} like the other options'"] = table[chosen][:, chosen].sum(axis=1)
        if anchors:
            cues[f"{name} like the anchor's"] = table[anchors[0], chosen]
    return stacked({name: values[None] for name, values in cues.items()})


@lru_cache(maxsize=2)
def _tables(script: ClipText) -> tuple[dict[str, Values], dict[str, Values]]:
    own = {
        "mean word length": [sum(map(len, words)) / max(len(words), 1) for words in script.words],
        "commas": [text.count(",") for text in script.texts],
        "cut-off words": [sum(word.endswith("-") for word in words) for words in script.words],
    }
    for person, forms in _PERSONS.items():
        own[f'uses of "{person}"'] = [sum(map(words.count, forms)) for words in script.words]
    lines = [" ".join(words) for words in script.words]
    habits = FUNCTION_WORDS | FILLERS
    likeness = {
        "spelling": _cosines([[line[i : i + 4] for i in range(len(line) - 3)] for line in lines]),
        "small words": _cosines([[w for w in words if w in habits] for words in script.words]),
    }
    return {name: np.array(values, np.float32) for name, values in own.items()}, likeness


def _cosines(bags: list[list[str]]) -> Values:
    shared = overlap_of(bags)
    norms = np.sqrt(np.maximum(shared.diagonal(), 1))
    np.fill_diagonal(shared, 0)
    cosines: Values = shared / norms / norms[:, None]
    return cosines
