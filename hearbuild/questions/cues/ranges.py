"""Cues for options that are time ranges. Utterances are placed in time by their word counts."""

from functools import lru_cache

import numpy as np

from hearbuild.questions.cues.ranking import Cues, Values, gaps, joined, stacked
from hearbuild.questions.script import Script
from hearbuild.timeline import Span

# Placing by words is some seconds out, so a reader would look round the range as well.
_SURROUNDINGS_SECONDS = 6
_HUDDLE_SECONDS = 32
_STEPS = (0, 1, 2, 4)


def range_cues(script: Script, clip_seconds: float, starts: Values, ends: Values) -> Cues:
    """`starts` and `ends` hold a line for each question."""
    shares, totals = _running_totals(script)
    margin = _SURROUNDINGS_SECONDS
    edges = np.stack([starts, ends, starts - margin, ends + margin]) / clip_seconds
    reached = totals[np.searchsorted(shares, edges)]
    counted = ("utterances", "backchannels", "unfinished lines", "questions", "long utterances")
    around = reached[3] - reached[2]
    usual = totals[-1] * (edges[3] - edges[2])[:, :, None]
    busy = (around / np.maximum(usual, 0.1))[:, :, :3]
    inside = reached[1] - reached[0]
    among = gaps(starts)
    spread = among["distance from the other options"]
    is_huddled = np.ptp(starts, axis=1, keepdims=True) < _HUDDLE_SECONDS
    centres = (starts + ends) / 2
    return joined(
        stacked(
            {
                "position": starts,
                "distance from the clip's middle": np.abs(centres - clip_seconds / 2),
                "opens the clip": starts < margin,
                "closes the clip": ends > clip_seconds - margin,
                "distance from the other options": spread,
                "position, in a huddle": starts * is_huddled,
                "distance from the other options, in a huddle": spread * is_huddled,
                "gap to the nearest other option": among["gap to the nearest other option"],
            }
        ),
        Cues(tuple(f"{name} in it" for name in counted), inside),
        Cues(tuple(f"{name} round it" for name in counted), around),
        # Steps, so that very few and very many are balanced too, and not only the order.
        *(
            Cues(
                tuple(f"{name} round it over {times} of the usual" for name in counted[:3]),
                busy > times,
            )
            for times in (0.5, 0.8, 1.2, 1.6)
        ),
        Cues(tuple(f"over {n} utterances in it" for n in _STEPS), inside[:, :, :1] > _STEPS),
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
        (True, is_backchannel, text[-1:] not in ".?!", text.endswith("?"), length >= 15)
        for text, is_backchannel, length in zip(
            script.texts, script.is_backchannel, lengths, strict=True
        )
    ]
    totals = np.cumsum([(False,) * len(kinds[0]), *kinds], axis=0, dtype=np.float32)
    return (np.cumsum(lengths) - lengths) / lengths.sum(), totals
