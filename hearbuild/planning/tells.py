"""Tells: by how much each blind guess would beat chance on a row.

A task is free of a shortcut when that shortcut's tells sum to nothing over its rows.
"""

from collections.abc import Sequence

import numpy as np

from hearbuild.questions.cues.ranges import range_cues, range_splice_cues
from hearbuild.questions.cues.ranking import Indexes, Values, credit, standing
from hearbuild.questions.cues.utterances import splice_cues, utterance_cues
from hearbuild.questions.question import LETTERS
from hearbuild.questions.scene import Lead, Scene
from hearbuild.questions.tasks import RULES
from hearbuild.timeline import Span

CHANCE = 1 / len(LETTERS)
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
    if kind in ("counts", "voices"):
        return np.zeros((len(leads), len(rows), 0), np.float32)
    if kind == "utterances":
        anchors = np.array([lead.anchors for lead in leads], np.int64)
        cues = utterance_cues(scene.script, options, anchors)
        splices = [splice_cues(options, anchors, revoiced) for _, revoiced in rows]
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
