"""Features for options that are time ranges. Utterances are placed in time by their word counts."""

from functools import lru_cache
from itertools import accumulate

import numpy as np

from hearbuild.questions.features.ranking import Features, Values, gaps, stacked
from hearbuild.questions.transcript import ClipText
from hearbuild.timeline import Span

# Placing by words is some seconds out, so a reader would look round the range as well.
_SURROUNDINGS_SECONDS = 6
_HUDDLE_SECONDS = 32
# Steps, so that very few and very many are balanced too, and not only the order.
_STEPS = (0, 1, 2, 4)
_TIMES_THE_USUAL = (0.5, 0.8, 1.2, 1.6)

_COUNTED = ("utterances", "backchannels", "unfinished lines", "questions", "long utterances")
_NAMES = (
    "position",
    "distance from the clip's middle",
    "opens the clip",
    "closes the clip",
    "distance from the other options",
    "position, in a huddle",
    "distance from the other options, in a huddle",
    "gap to the nearest other option",
    *(f"{name} in it" for name in _COUNTED),
    *(f"{name} round it" for name in _COUNTED),
    *(
        f"{name} round it over {times} of the usual"
        for times in _TIMES_THE_USUAL
        for name in _COUNTED[:3]
    ),
    *(f"over {n} utterances in it" for n in _STEPS),
)
_STEPS_BY_FEATURE = np.array(_STEPS, np.float32)[:, None, None]
_TIMES_BY_FEATURE = np.array(_TIMES_THE_USUAL, np.float32)[:, None, None, None]


def range_features(
    transcript: ClipText, clip_seconds: float, starts: Values, ends: Values
) -> Features:
    """`starts` and `ends` hold a line for each question."""
    shares, totals = _running_totals(transcript)
    margin = _SURROUNDINGS_SECONDS
    edges = np.array([starts, ends, starts - margin, ends + margin]) / clip_seconds
    # From here on by feature, question and option.
    reached = totals.take(shares.searchsorted(edges), axis=1)
    inside, around = reached[:, 1] - reached[:, 0], reached[:, 3] - reached[:, 2]
    usual = totals[:3, -1:, None] * (edges[3] - edges[2])
    is_busy = around[:3] / np.maximum(usual, 0.1) > _TIMES_BY_FEATURE
    nearest, _, spread, *_ = gaps(starts).transpose(2, 0, 1)
    is_huddled = (starts.max(axis=1) - starts.min(axis=1) < _HUDDLE_SECONDS)[:, None]
    places = [
        starts,
        np.abs((starts + ends) / 2 - clip_seconds / 2),
        starts < margin,
        ends > clip_seconds - margin,
        spread,
        starts * is_huddled,
        spread * is_huddled,
        nearest,
    ]
    steps = is_busy.reshape(-1, *starts.shape), inside[0] > _STEPS_BY_FEATURE
    return Features(_NAMES, np.concatenate([places, inside, around, *steps]).transpose(1, 2, 0))


def range_splice_features(starts: Values, ends: Values, revoiced: Span | None) -> Features:
    """For a solver that can spot the synthetic utterance, but cannot tell voices apart."""
    start, end = revoiced or (-1.0, -1.0)
    return stacked(
        {
            "holds re-voiced speech": (starts < end) & (ends > start),
            "holds a splice": ((starts < start) & (start < ends)) | ((starts < end) & (end < ends)),
        }
    )


@lru_cache(maxsize=4)
def _running_totals(transcript: ClipText) -> tuple[Values, Values]:
    """Where in the clip, from 0 to 1, each utterance seems to start; and counts, by kind."""
    lengths = [len(words) or 1 for words in transcript.words]
    kinds = [
        [0] + [1] * len(lengths),
        [0, *transcript.is_backchannel],
        [0] + [text[-1:] not in ".?!" for text in transcript.texts],
        [0] + [text.endswith("?") for text in transcript.texts],
        [0] + [length >= 15 for length in lengths],
    ]
    reached = np.array([0, *accumulate(lengths)], np.float32)
    return reached[:-1] / reached[-1], np.array(kinds, np.float32).cumsum(axis=1)
