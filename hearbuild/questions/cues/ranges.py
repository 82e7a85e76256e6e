"""Cues for options that are time ranges. Utterances are placed in time by their word counts."""

from functools import lru_cache

import numpy as np

from hearbuild.questions.cues.ranking import Cues, Values, gaps, joined, stacked
from hearbuild.questions.script import Script
from hearbuild.timeline import Span

# Placing by words is some seconds out, so a reader would look round the range as well.
_SURROUNDINGS_SECONDS = 6


def range_cues(script: Script, clip_seconds: float, starts: Values, ends: Values) -> Cues:
    """`starts` and `ends` hold a line for each question."""
    shares, totals = _running_totals(script)
    margin = _SURROUNDINGS_SECONDS
    edges = np.stack([starts, ends, starts - margin, ends + margin]) / clip_seconds
    reached = totals[np.searchsorted(shares, edges)]
    counted = ("utterances", "backchannels", "questions", "unfinished lines", "long utterances")
    centres = (starts + ends) / 2
    return joined(
        stacked(
            {
                "position": starts,
                "distance from the clip's middle": np.abs(centres - clip_seconds / 2),
                "opens the clip": starts < margin,
                "closes the clip": ends > clip_seconds - margin,
                **gaps(starts),
            }
        ),
        Cues(tuple(f"{name} in it" for name in counted), reached[1] - reached[0]),
        Cues(tuple(f"{name} round it" for name in counted), reached[3] - reached[2]),
    )


def range_splice_cues(starts: Values, ends: Values, revoiced: Span | None) -> Cues:
    """For a solver that can spot the synthetic utterance, but cannot tell voices apart."""
    start, end = revoiced or (-1.0, -1.0)
    return stacked(
        {
            "holds re-voiced speech": (starts < end) & (ends > start),
            "holds a splice": ((starts < start) & (start < ends)) | ((starts < end) & (end < ends)),
        }
    )


@lru_cache(maxsize=4)
def _running_totals(script: Script) -> tuple[Values, Values]:
    """Where in the clip, from 0 to 1, each utterance seems to start; and the counts up to it."""
    lengths = np.array([max(len(words), 1) for words in script.words], np.float32)
    kinds = [
        (True, is_backchannel, text.endswith("?"), text[-1:] not in ".?!", length >= 15)
        for text, is_backchannel, length in zip(
            script.texts, script.is_backchannel, lengths, strict=True
        )
    ]
    totals = np.cumsum([(False,) * len(kinds[0]), *kinds], axis=0, dtype=np.float32)
    return (np.cumsum(lengths) - lengths) / lengths.sum(), totals
