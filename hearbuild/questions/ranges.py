"""VL and VCD: the time range in which a voice is heard or not, changes, or is talked over."""

from collections.abc import Iterator
from itertools import pairwise, product
from math import ceil, floor
from random import Random

import numpy as np

from hearbuild.questions.activity import FRAMES_A_SECOND, Activity
from hearbuild.questions.intervals import cut_to, simultaneous_seconds, speaking_times
from hearbuild.questions.question import Question, Task
from hearbuild.questions.scene import Change, Lead, Scene, only
from hearbuild.timeline import Timeline

MIN_VOICE_SECONDS = 1.0
MIN_OVERLAP_SECONDS = 0.5

_RANGE_SECONDS = range(3, 9)
_GRIDS_TRIED = 2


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
        voices = surely.sum(axis=0)
        if task is Task.VCD_OVERLAP:
            surely, maybe = (voices > 1)[None], (maybe.sum(axis=0) > 1)[None]
        elif task is Task.VCD_CHANGE:
            # One voice under another, from start to end, is no change of speaker.
            surely = surely & (maybe.sum(axis=0) - maybe == 0)
        elif reference:
            surely, maybe = surely[[activity.row(reference)]], maybe[[activity.row(reference)]]
        self._totals = [activity.running_total(f) for f in (voices[None] > 0, surely, maybe)]

    def sort(self, first: int, seconds: int) -> tuple[list[int], list[int]]:
        """The starts of the right and of the wrong ranges, on a grid through `first`."""
        first %= seconds
        speech, surely, maybe = (np.diff(total[:, first::seconds]) for total in self._totals)
        least = MIN_OVERLAP_SECONDS if self._task is Task.VCD_OVERLAP else MIN_VOICE_SECONDS
        voices = 2 if self._task is Task.VCD_CHANGE else 1
        holds_speech = speech[0] >= MIN_VOICE_SECONDS * FRAMES_A_SECOND
        present = holds_speech & ((surely >= least * FRAMES_A_SECOND).sum(axis=0) >= voices)
        absent = holds_speech & ((maybe > 0).sum(axis=0) < voices)
        right, wrong = ((first + seconds * np.flatnonzero(f)).tolist() for f in (present, absent))
        return (wrong, right) if self._task is Task.VL_NOTAPPEAR else (right, wrong)


def range_leads(task: Task, scene: Scene, rng: Random) -> Iterator[Lead]:
    references: list[str | None] = [None]
    if task in (Task.VL_APPEAR, Task.VL_NOTAPPEAR):
        references = [voice for voice in scene.voices if voice in scene.speaking_times]
        rng.shuffle(references)
    for reference in references:
        judge = _Judge(task, scene.activity, reference)
        for _ in range(_GRIDS_TRIED if reference else 2 * _GRIDS_TRIED):
            seconds = rng.choice(_RANGE_SECONDS)
            rights, wrong = judge.sort(rng.randrange(seconds), seconds)
            for right in rng.sample(rights, min(len(rights), 3)):
                yield Lead(task, (right,), wrong, (), seconds, reference_speaker=reference)


def change_flips(scene: Scene, change: Change, rng: Random) -> Iterator[Lead]:
    """Re-voicing the edge of a turn moves the change of speaker to the slot's other end."""
    slot = scene.timeline[change.utterance]
    beside = scene.timeline[max(change.utterance - 1, 0) : change.utterance + 2 : 2]
    if {turn.speaker for turn in beside} != {change.from_speaker, change.to_speaker}:
        return
    before = _Judge(Task.VCD_CHANGE, scene.activity)
    after = _Judge(Task.VCD_CHANGE, Activity(scene.clip, (change.utterance, change.to_speaker)))
    # Only short ranges: some then fit inside the slot, and finding the splice tells less.
    for seconds in _RANGE_SECONDS[:3]:
        for first in range(ceil(slot.start) + 1 - seconds, floor(slot.start)):
            right_before, wrong_before = before.sort(first, seconds)
            right_after, wrong_after = after.sort(first, seconds)
            wrong = [start for start in wrong_before if start in wrong_after]
            for right in product(right_before, right_after):
                if right[0] in wrong_after and right[1] in wrong_before:
                    yield Lead(Task.VCD_CHANGE, right, wrong, range_seconds=seconds)
