"""TR1 and TR2: a speaker's first, last or next utterance. Only backchannels are passed over."""

from collections.abc import Iterator
from random import Random

from hearbuild.questions.attribution import shuffled
from hearbuild.questions.question import Question, Task
from hearbuild.questions.scene import Change, Lead, Scene, only
from hearbuild.questions.script import Script, script_of
from hearbuild.timeline import Timeline


def answer_tr1(question: Question, timeline: Timeline) -> int | None:
    speaker = timeline[question.anchors[0]].speaker
    found = _outermost(question.task, script_of(timeline), timeline, speaker)
    return only([index == found for index in question.option_utterances or ()])


def answer_tr2(question: Question, timeline: Timeline) -> int | None:
    first, second = question.anchors
    options = question.option_utterances or ()
    if any(timeline[index].start < timeline[second].end for index in options):
        return None
    found = _next_after(second, script_of(timeline), timeline, timeline[first].speaker)
    return only([index == found for index in options])


def _remarks(script: Script, timeline: Timeline, speaker: str) -> list[int]:
    return [
        index
        for index, turn in enumerate(timeline)
        if turn.speaker == speaker and not script.is_backchannel[index]
    ]


def _leading(remarks: list[int], timeline: Timeline) -> int | None:
    """The first of one speaker's remarks, unless its times leave their order in doubt."""
    if not remarks:
        return None
    _, start, end, _ = timeline[remarks[0]]
    for index in remarks[1:]:
        if timeline[index].start < end and start < timeline[index].end:
            return None
    return remarks[0]


def _outermost(task: Task, script: Script, timeline: Timeline, speaker: str) -> int | None:
    remarks = _remarks(script, timeline, speaker)
    return _leading(remarks if task is Task.TR1_FIRST else remarks[::-1], timeline)


def _next_after(cue: int, script: Script, timeline: Timeline, speaker: str) -> int | None:
    cue_speaker, start, end, _ = timeline[cue]
    if cue_speaker == speaker:
        return None
    later = []
    for index, turn in enumerate(timeline):
        if turn.speaker == speaker and turn.end > start:
            if turn.start < end:
                return None
            if not script.is_backchannel[index]:
                later.append(index)
    return _leading(later, timeline)


def _subjects(scene: Scene, change: Change, rng: Random) -> list[tuple[list[int], str, str]]:
    """Anchors whose speaker a swap can concern, with that speaker in the original and the twin."""
    old, new = change.from_speaker, change.to_speaker
    return [
        ([change.utterance], old, new),
        (shuffled(scene.quotes_by(old, besides=change.utterance), rng), old, old),
        (shuffled(scene.quotes_by(new), rng), new, new),
    ]


def _flipped(scene: Scene, before: int | None, after: int | None) -> tuple[int, int] | None:
    if before is None or after is None or before == after:
        return None
    return (before, after) if before in scene.quotable and after in scene.quotable else None


def tr1_flips(task: Task, scene: Scene, change: Change, rng: Random) -> Iterator[Lead]:
    for anchors, old, new in _subjects(scene, change, rng):
        right = _flipped(
            scene,
            _outermost(task, scene.script, scene.timeline, old),
            _outermost(task, scene.script, change.twin, new),
        )
        for anchor in [anchor for anchor in anchors if right and anchor not in right][:3]:
            assert right
            wrong = [index for index in scene.quotable if index != anchor and index not in right]
            yield Lead(task, right, wrong, (anchor,))


def tr2_flips(scene: Scene, change: Change, rng: Random) -> Iterator[Lead]:
    timeline = scene.timeline
    subjects = _subjects(scene, change, rng)
    for cue in shuffled(scene.quotable[:-5], rng):
        for anchors, old, new in subjects:
            # Unless the anchor itself is re-voiced, only an utterance after the cue can matter.
            if not anchors or cue == change.utterance or (old == new and cue > change.utterance):
                continue
            before = _next_after(cue, scene.script, timeline, old)
            if before is None:
                continue
            right = _flipped(scene, before, _next_after(cue, scene.script, change.twin, new))
            # An anchor that comes later would tell a reader that the answer lies before it.
            anchor = min(anchors, key=lambda index: index > cue)
            if right and anchor not in right:
                wrong = [
                    index
                    for index in scene.quotable
                    if timeline[index].start >= timeline[cue].end
                    and index not in (anchor, cue, *right)
                ]
                yield Lead(Task.TR2, right, wrong, (anchor, cue))
