"""Tells: by how much each blind guess would beat chance on a row.

A task is free of a shortcut when that shortcut's tells sum to nothing over its rows. All that a
cue's tells depend on is the right option's standing: how many options lie below it and how many
above. That fits a byte, so standings are what is worked out and kept.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hearbuild.questions.features.ranges import range_cues, range_splice_cues
from hearbuild.questions.features.ranking import Indexes, Values, credit
from hearbuild.questions.features.utterances import splice_cues, utterance_cues
from hearbuild.questions.question import LETTERS
from hearbuild.questions.scene import Lead, Scene
from hearbuild.questions.tasks import RULES
from hearbuild.timeline import Span

Standings = NDArray[np.uint8]  # five times the options below, plus those above

CHANCE = 1 / len(LETTERS)
# Gives a rank's tell the variance of a guess's, so that one allowance serves both.
_RANK_SCALE = 7

_BELOW, _ABOVE = np.divmod(np.arange(len(LETTERS) ** 2, dtype=np.float32), len(LETTERS))
_ABOVE = np.minimum(_ABOVE, len(LETTERS) - 1 - _BELOW)  # the others cannot occur
_AT_PLACE = np.array(
    [credit(_BELOW, _ABOVE, place) - np.float32(CHANCE) for place in range(len(LETTERS))]
)
_RANK = (_BELOW - _ABOVE) / _RANK_SCALE


def standings(
    scene: Scene, leads: Sequence[Lead], options: Indexes, rows: Sequence[tuple[int, int | None]]
) -> Standings:
    """By question, row and cue.

    Each line of `options` holds a question's items, and the lines take the leads in turn. A row is
    the column of its right option and its re-voiced utterance: first the original, then the twins.
    """
    kind = RULES[leads[0].task].options
    if kind in ("counts", "voices"):
        return np.zeros((len(options), len(rows), 0), np.uint8)
    turns = np.arange(len(options))
    revoiced = [index for _, index in rows[1:] or rows]
    if kind == "utterances":
        anchors = np.array([lead.anchors for lead in leads], np.int64).take(turns, 0, mode="wrap")
        cues = utterance_cues(scene.script, options, anchors)
        splices = [splice_cues(options, anchors, index) for index in revoiced]
    else:
        starts = options.astype(np.float32)
        lengths = np.array([lead.range_seconds for lead in leads], np.float32)
        ends = starts + lengths.take(turns, mode="wrap")[:, None]
        cues = range_cues(scene.script, scene.clip.span.seconds, starts, ends)
        splices = [range_splice_cues(starts, ends, _span(scene, index)) for index in revoiced]
    found = np.empty((len(options), len(rows), len(cues.names) + len(splices[0].names)), np.uint8)
    for row, (right, index) in enumerate(rows):
        if row == 0 or row > 1:
            parts = (cues.values, splices[max(row - 1, 0)].values)
            by_option = np.empty((len(LETTERS), *found[:, row].shape), np.float32)
            np.concatenate(parts, axis=2, out=by_option.transpose(1, 0, 2))
        own = by_option[right]
        below, above = (by_option < own).view(np.uint8), (by_option > own).view(np.uint8)
        found[:, row] = np.add.reduce(below * np.uint8(len(LETTERS)) + above, 0, np.uint8)
        if index is None:
            found[:, row, len(cues.names) :] = 0  # no splice tells an original's options apart
    return found


def tells(found: Standings) -> Values:
    """By guess, where `found` is by cue."""
    # The first cue is the position, where every place is a guess of its own.
    inner = [place.take(found[..., :1]) for place in _AT_PLACE[1:-1]]
    lowest, highest = _AT_PLACE[0].take(found), _AT_PLACE[-1].take(found)
    return np.concatenate([lowest, highest, *inner, _RANK.take(found)], axis=-1)


def weighted_tells(weights: Values) -> Values:
    """By row, cue and standing: the sum of its tells, given weights by row and guess."""
    cues = (weights.shape[1] - len(_AT_PLACE[1:-1])) // 3
    lowest, highest, inner, rank = np.split(weights.astype(float), [cues, 2 * cues, -cues], axis=1)
    sums: Values = np.stack([lowest, highest, rank], axis=-1) @ [*_AT_PLACE[[0, -1]], _RANK]
    sums[:, 0] += inner @ _AT_PLACE[1:-1]
    return sums


def letter_tells(answers: Sequence[int]) -> Values:
    return np.eye(len(LETTERS), dtype=np.float32)[list(answers)] - np.float32(CHANCE)


def _span(scene: Scene, index: int | None) -> Span | None:
    return None if index is None else Span(*scene.timeline[index][1:3])
