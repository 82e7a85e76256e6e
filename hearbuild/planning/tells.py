"""Tells: by how much each blind guess would beat chance on a row.

A task is free of a shortcut when that shortcut's tells sum to nothing over its rows.
"""

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np

from hearbuild.questions.cues.counts import count_cues
from hearbuild.questions.cues.ranges import range_cues, range_splice_cues
from hearbuild.questions.cues.ranking import Indexes, Values, credit, standing
from hearbuild.questions.cues.utterances import splice_cues, utterance_cues
from hearbuild.questions.question import LETTERS, Task
from hearbuild.questions.scene import Lead, Scene
from hearbuild.questions.tasks import RULES
from hearbuild.timeline import Span

CHANCE = 1 / len(LETTERS)
# Few counts are plausible, so one cannot be held to chance; it is held to this share.
COUNT_SHARE = 0.34
_COUNT_SHARE_AMONG_LIKE = 0.37
_COUNTS = np.arange(1, 9)
# Upper edges of the bins in which questions count as alike, in the order of `count_cues`.
_BINS = {
    Task.QR1: ((3, 4, 6), (1, 2, 3), (8, 16, 32)),
    Task.VC: ((22, 32, 44), (4, 9, 15), (5.5, 7.5, 10)),
}
# Gives a rank's tell the variance of a guess's, so that one allowance serves both.
_RANK_SCALE = 7


def tells(
    scene: Scene, leads: Sequence[Lead], options: Indexes, rows: Sequence[tuple[int, int | None]]
) -> Values:
    """Tells by question, row and guess.

    Each line of `options` holds a question's items, and `leads` has the lead of each. A row is
    the column of its right option, and its re-voiced utterance if it is a twin.
    """
    kind = RULES[leads[0].task].options
    if kind == "voices":
        return np.zeros((len(leads), len(rows), 0), np.float32)
    if kind == "counts":
        by_row = [_count_tells(scene, leads, options[:, right]) for right, _ in rows]
        return np.stack(by_row, axis=1)
    if kind == "utterances":
        anchors = np.array([lead.anchors for lead in leads], np.int64)
        cues = utterance_cues(scene.script, options, anchors)
        splices = [splice_cues(options, revoiced) for _, revoiced in rows]
    else:
        starts = options.astype(np.float32)
        ends = starts + np.array([[lead.range_seconds] for lead in leads], np.float32)
        cues = range_cues(scene.script, scene.clip.span.seconds, starts, ends)
        splices = [range_splice_cues(starts, ends, _span(scene, revoiced)) for _, revoiced in rows]
    return np.stack(
        [
            _option_tells(np.concatenate([cues.values, splice.values], axis=-1), right)
            for (right, _), splice in zip(rows, splices, strict=True)
        ],
        axis=1,
    )


def is_one_sided(task: Task) -> bool:
    """Whether a guess may do worse than its share. Elsewhere, avoiding an option is a guess too."""
    return task in _BINS


def letter_tells(answers: Sequence[int]) -> Values:
    return np.eye(len(LETTERS), dtype=np.float32)[list(answers)] - np.float32(CHANCE)


def _span(scene: Scene, index: int | None) -> Span | None:
    return None if index is None else Span(*scene.timeline[index][1:3])


def _option_tells(values: Values, right: int) -> Values:
    below, above = standing(values, values[:, right])
    guesses = [credit(below, above, place) for place in (0, len(LETTERS) - 1)]
    # The first cue is the position, where every place is a guess of its own.
    guesses += [credit(below[:, :1], above[:, :1], place) for place in (1, 2, 3)]
    beyond_chance = np.concatenate(guesses, axis=1) - np.float32(CHANCE)
    return np.concatenate([beyond_chance, (below - above) / _RANK_SCALE], axis=1)


def _count_tells(scene: Scene, leads: Sequence[Lead], answers: Indexes) -> Values:
    bins = _BINS[leads[0].task]
    shares = np.array([COUNT_SHARE, *[_COUNT_SHARE_AMONG_LIKE] * sum(len(e) + 1 for e in bins)])
    likes = []
    for lead in leads:
        like = [True]
        for edges, value in zip(bins, count_cues(scene.script, lead.phrase).values(), strict=True):
            like += [place == bisect_left(edges, value) for place in range(len(edges) + 1)]
        likes.append(like)
    is_right = answers[:, None, None] == _COUNTS
    beyond_share = (is_right - shares[:, None]) * np.array(likes)[:, :, None]
    return np.asarray(beyond_share.reshape(len(leads), -1), np.float32)
