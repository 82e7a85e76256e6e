"""VL and VCD: the time range in which a voice is heard or not, changes, or is talked over."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise, product
from random import Random

import numpy as np
from numpy.typing import NDArray

from hearbuild.questions.activity import FRAMES_A_SECOND, Activity, Frames
from hearbuild.questions.intervals import cut_to, simultaneous_seconds, speaking_times
from hearbuild.questions.question import LETTERS, Question, Task
from hearbuild.questions.scene import Change, Lead, Scene, only
from hearbuild.timeline import Timeline

MIN_VOICE_SECONDS = 1.0
MIN_OVERLAP_SECONDS = 0.5

_RANGE_SECONDS = range(3, 9)
_LENGTHS_TRIED = 4
_LEADS_A_PLACE = 2


def answer_range(question: Question, timeline: Timeline) -> int | None:
    ranges = question.option_ranges or ()
    if len({round(span.seconds, 3) for span in ranges}) != 1:
        return None
    if any(one.end > other.start for one, other in pairwise(sorted(ranges))):
        return None
    verdicts = [
        _is_right(question.task, cut_to(timeline, span), question.reference_speaker)
        for span in ranges
    ]
    return None if None in verdicts else only([bool(verdict) for verdict in verdicts])


def _is_right(task: Task, heard: Timeline, reference: str | None) -> bool | None:
    """Whether a range that holds `heard` is the answer; None where it is neither here nor there."""
    seconds = speaking_times(heard)
    if not seconds:
        return None
    if task is Task.VCD_OVERLAP:
        together = simultaneous_seconds(heard)
        present, absent = together >= MIN_OVERLAP_SECONDS, together == 0
    elif task is Task.VCD_CHANGE:
        present = sum(total >= MIN_VOICE_SECONDS for total in seconds.values()) >= 2
        absent = len(seconds) == 1
    else:
        present = seconds.get(reference or "", 0.0) >= MIN_VOICE_SECONDS
        absent = reference not in seconds
    if not (present or absent):
        return None
    return absent if task is Task.VL_NOTAPPEAR else present


class _Judge:
    """Sorts every range of a clip into right, wrong and unusable."""

    def __init__(self, task: Task, activity: Activity, reference: str | None = None) -> None:
        self._task = task
        surely, maybe = activity.surely, activity.maybe
        if task is Task.VCD_OVERLAP:
            surely, maybe = _lasting(surely.sum(axis=0) > 1)[None], (maybe.sum(axis=0) > 1)[None]
        elif task is Task.VCD_CHANGE:
            # One voice under another, from start to end, is no change of speaker.
            surely = surely & (maybe.sum(axis=0) == 1)
        elif reference:
            surely, maybe = surely[[activity.row(reference)]], maybe[[activity.row(reference)]]
        self._totals = [activity.speech, *map(activity.running_total, (surely, maybe))]

    def sort(self, seconds: int) -> tuple[Frames, Frames]:
        """Whether the range of this length is right, and whether it is wrong, by its start."""
        speech, surely, maybe = (total[:, seconds:] - total[:, :-seconds] for total in self._totals)
        least = MIN_OVERLAP_SECONDS if self._task is Task.VCD_OVERLAP else MIN_VOICE_SECONDS
        voices = 2 if self._task is Task.VCD_CHANGE else 1
        holds_speech = speech[0] >= MIN_VOICE_SECONDS * FRAMES_A_SECOND
        present = holds_speech & ((surely >= least * FRAMES_A_SECOND).sum(axis=0) >= voices)
        absent = holds_speech & ((maybe > 0).sum(axis=0) < voices)
        return (absent, present) if self._task is Task.VL_NOTAPPEAR else (present, absent)


def _lasting(together: Frames) -> Frames:
    """Only the overlaps that are long enough by themselves: several blips are easily missed."""
    lasting = np.zeros_like(together)
    edges = np.flatnonzero(np.diff(together, prepend=False, append=False))
    for start, stop in edges.reshape(-1, 2).tolist():
        lasting[start:stop] = stop - start >= MIN_OVERLAP_SECONDS * FRAMES_A_SECOND
    return lasting


@lru_cache(maxsize=512)
def _layouts(starts: int, seconds: int) -> NDArray[np.int16]:
    """Every way to space five ranges evenly, a column for each.

    Speech comes in runs, so among ranges placed freely the odd one out is often the loneliest.
    """
    places = np.arange(len(LETTERS), dtype=np.int16)[:, None]
    layouts = [
        np.arange(starts - stride * (len(LETTERS) - 1), dtype=np.int16) + stride * places
        for stride in range(seconds, max(starts // (len(LETTERS) - 1), seconds) + 1)
    ]
    return np.concatenate(layouts, axis=1)


def range_leads(task: Task, scene: Scene, rng: Random) -> Iterator[Lead]:
    references: list[str | None] = [None]
    if task in (Task.VL_APPEAR, Task.VL_NOTAPPEAR):
        references = [voice for voice in scene.voices if voice in scene.speaking_times]
        rng.shuffle(references)
    for reference in references:
        judge = _Judge(task, scene.activity, reference)
        for seconds in rng.sample(_RANGE_SECONDS, _LENGTHS_TRIED):
            right, wrong = judge.sort(seconds)
            if not right.any():
                continue
            layouts = _layouts(len(right), seconds)
            layouts = layouts[:, wrong[layouts].sum(axis=0) == len(LETTERS) - 1]
            for place, is_right in enumerate(right[layouts]):
                columns = is_right.nonzero()[0].tolist()
                for column in rng.sample(columns, min(len(columns), _LEADS_A_PLACE)):
                    starts = layouts[:, column].tolist()
                    answer = starts.pop(place)
                    yield Lead(task, (answer,), starts, (), seconds, reference_speaker=reference)


def change_flips(scene: Scene, change: Change, rng: Random) -> Iterator[Lead]:
    """Re-voicing the edge of a turn moves the change of speaker to the slot's other end."""
    slot = change.utterance
    beside = scene.timeline[max(slot - 2, 0) : slot] + scene.timeline[slot + 1 : slot + 3]
    if not {turn.speaker for turn in beside} >= {change.from_speaker, change.to_speaker}:
        return
    before = _Judge(Task.VCD_CHANGE, scene.activity)
    after = _Judge(Task.VCD_CHANGE, Activity(scene.clip, (change.utterance, change.to_speaker)))
    # Only short ranges: some then fit inside the slot, and finding the splice tells less.
    for seconds in _RANGE_SECONDS[:4]:
        right_before, wrong_before = before.sort(seconds)
        right_after, wrong_after = after.sort(seconds)
        moves = (
            np.flatnonzero(right_before & wrong_after),
            np.flatnonzero(right_after & wrong_before),
        )
        for right in product(*(starts.tolist() for starts in moves)):
            first, last = sorted(right)
            if last - first >= seconds:
                grid = [
                    *range(first % seconds, last - seconds + 1, seconds),
                    *range(last, len(wrong_before), seconds),
                ]
                wrong = [start for start in grid if wrong_before[start] and wrong_after[start]]
                yield Lead(Task.VCD_CHANGE, right, wrong, range_seconds=seconds)
