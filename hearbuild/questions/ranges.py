"""VL and VCD: the time range in which a voice is heard or not, changes, or is talked over."""

from collections.abc import Iterator
from itertools import pairwise
from math import ceil, floor
from random import Random

from hearbuild.questions.intervals import covered, cut_to, simultaneous_seconds, speaking_times
from hearbuild.questions.question import Question, Task
from hearbuild.questions.scene import Change, Lead, Scene, only
from hearbuild.timeline import Mark, Span, Timeline, Turn

MIN_VOICE_SECONDS = 1.0
MIN_OVERLAP_SECONDS = 0.5

_RANGE_SECONDS = range(3, 9)
_GRIDS_TRIED = 6
# Transcript times are not exact, so what is absent from a range also stays this far from it.
_CLEARANCE_SECONDS = 0.2
# Segments without word times are padded, and their overlap is partly silence.
_MIN_SEGMENT_OVERLAP_SECONDS = 1.0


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
    """Sorts ranges into right and wrong, more strictly than a timeline alone allows."""

    def __init__(self, task: Task, scene: Scene, timeline: Timeline, reference: str | None) -> None:
        self._task, self._clip, self._reference = task, scene.clip, reference
        self._timeline = timeline
        clip = scene.clip
        self._sounds = [
            Turn(clip.labels.get(s.speaker, ""), s.start - clip.start, s.end - clip.start, "")
            for s in clip.sounds
        ]

    def verdict(self, start: int, seconds: int) -> bool | None:
        span = Span(start, start + seconds)
        wider = Span(start - _CLEARANCE_SECONDS, span.end + _CLEARANCE_SECONDS)
        near = [
            index
            for index, turn in enumerate(self._timeline)
            if turn.start <= wider.end and turn.end >= wider.start
        ]
        turns = tuple(self._timeline[index] for index in near)
        heard = cut_to(turns, span)
        verdict = _is_right(self._task, heard, self._reference)
        if verdict is None or covered((t.start, t.end) for t in heard) < MIN_VOICE_SECONDS:
            return None
        if verdict != (self._task is Task.VL_NOTAPPEAR):
            return verdict if self._is_plainly_present(near, span) else None
        sounds = tuple(s for s in self._sounds if s.start <= wider.end and s.end >= wider.start)
        return verdict if self._is_plainly_absent(near, turns + sounds) else None

    def _is_plainly_present(self, near: list[int], span: Span) -> bool:
        """By word times, since an utterance's span takes in its pauses."""
        words: list[Turn] = []
        for index in near:
            turn, origin = self._timeline[index], self._clip.start
            words += [
                Turn(turn.speaker, word.start - origin, word.end - origin, word.text)
                for word in self._clip.utterances[index].words
            ] or [turn]
        heard = cut_to(tuple(words), span)
        if self._task is Task.VCD_OVERLAP:
            is_timed = all(self._clip.utterances[index].words for index in near)
            least = MIN_OVERLAP_SECONDS if is_timed else _MIN_SEGMENT_OVERLAP_SECONDS
            return simultaneous_seconds(heard) >= least
        seconds = speaking_times(heard)
        if self._task is not Task.VCD_CHANGE:
            return seconds.get(self._reference or "", 0.0) >= MIN_VOICE_SECONDS
        # One voice under another, from start to end, is no change of speaker.
        together = simultaneous_seconds(heard)
        return sum(total - together >= MIN_VOICE_SECONDS for total in seconds.values()) >= 2

    def _is_plainly_absent(self, near: list[int], audible: Timeline) -> bool:
        if any(Mark.OVERLAP in self._clip.utterances[index].marks for index in near):
            return False
        voices = {turn.speaker for turn in audible}
        if self._task is Task.VCD_OVERLAP:
            return simultaneous_seconds(audible) == 0
        return len(voices) == 1 if self._task is Task.VCD_CHANGE else self._reference not in voices


def _grid(scene: Scene, through: int, seconds: int) -> range:
    return range(through % seconds, floor(scene.clip.span.seconds) - seconds + 1, seconds)


def range_leads(task: Task, scene: Scene, rng: Random) -> Iterator[Lead]:
    references: list[str | None] = [None]
    if task in (Task.VL_APPEAR, Task.VL_NOTAPPEAR):
        references = [voice for voice in scene.voices if voice in scene.speaking_times]
        rng.shuffle(references)
    for attempt in range(_GRIDS_TRIED if references else 0):
        reference = references[attempt % len(references)]
        judge = _Judge(task, scene, scene.timeline, reference)
        seconds = rng.choice(_RANGE_SECONDS)
        grid = _grid(scene, rng.randrange(seconds), seconds)
        verdicts = {start: judge.verdict(start, seconds) for start in grid}
        rights = [start for start in grid if verdicts[start]]
        wrong = [start for start in grid if verdicts[start] is False]
        for right in rng.sample(rights, min(len(rights), 4)):
            yield Lead(task, (right,), wrong, range_seconds=seconds, reference_speaker=reference)


def change_flips(scene: Scene, change: Change, rng: Random) -> Iterator[Lead]:
    """Re-voicing the edge of a turn moves the change of speaker to the slot's other end."""
    slot = scene.timeline[change.utterance]
    beside = scene.timeline[max(change.utterance - 1, 0) : change.utterance + 2 : 2]
    if {turn.speaker for turn in beside} != {change.from_speaker, change.to_speaker}:
        return
    before = _Judge(Task.VCD_CHANGE, scene, scene.timeline, None)
    after = _Judge(Task.VCD_CHANGE, scene, change.twin, None)
    # Short ranges first: some then fit inside the slot, and finding the splice tells less.
    for seconds in _RANGE_SECONDS[:3]:
        for opening in range(max(ceil(slot.start) + 1 - seconds, 0), floor(slot.start)):
            grid = _grid(scene, opening, seconds)
            ends = [start for start in grid if start < slot.end < start + seconds]
            if not ends or opening not in grid:
                continue
            verdicts = {
                (before.verdict(start, seconds), after.verdict(start, seconds)): start
                for start in (opening, ends[0])
            }
            if verdicts.keys() == {(True, False), (False, True)}:
                right = (verdicts[True, False], verdicts[False, True])
                wrong = [
                    start
                    for start in grid
                    if before.verdict(start, seconds) is False
                    and after.verdict(start, seconds) is False
                ]
                yield Lead(Task.VCD_CHANGE, right, wrong, range_seconds=seconds)
