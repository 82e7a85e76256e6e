"""TR1 and TR2: a speaker's first, last or next utterance. Only backchannels are passed over."""

from bisect import bisect, bisect_left
from collections.abc import Iterator
from random import Random

from hearbuild.questions.attribution import shuffled
from hearbuild.questions.question import Question, Task
from hearbuild.questions.scene import Change, Lead, Scene, only
from hearbuild.questions.script import ClipText, script_of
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


def _remarks(script: ClipText, timeline: Timeline, speaker: str) -> list[int]:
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


def _outermost(task: Task, script: ClipText, timeline: Timeline, speaker: str) -> int | None:
    remarks = _remarks(script, timeline, speaker)
    return _leading(remarks if task is Task.TR1_FIRST else remarks[::-1], timeline)


def _next_after(cue: int, script: ClipText, timeline: Timeline, speaker: str) -> int | None:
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


def _quotable_pair(scene: Scene, before: int | None, after: int | None) -> tuple[int, int] | None:
    if before is None or after is None or before == after:
        return None
    return (before, after) if before in scene.quotable and after in scene.quotable else None


def _subjects(scene: Scene, change: Change) -> list[tuple[list[int], list[int], list[int]]]:
    """Anchors whose speaker a swap concerns, with that speaker's remarks before and after it."""
    slot = change.utterance
    old, new = scene.remarks[change.from_speaker], scene.remarks.get(change.to_speaker, [])
    old_without, new_with = [index for index in old if index != slot], sorted([*new, slot])
    return [
        ([slot], old, new_with),
        (scene.quotes_by(change.from_speaker, besides=slot), old, old_without),
        (scene.quotes_by(change.to_speaker), new, new_with),
    ]


def tr1_flips(task: Task, scene: Scene, change: Change, rng: Random) -> Iterator[Lead]:
    edge = 0 if task is Task.TR1_FIRST else -1
    for anchors, before, after in _subjects(scene, change):
        right = _quotable_pair(scene, before[edge], after[edge]) if anchors else None
        if right:
            for anchor in shuffled([index for index in anchors if index not in right], rng)[:3]:
                taken = (anchor, *right)
                wrong = [index for index in scene.quotable if index not in taken]
                yield Lead(task, right, wrong, (anchor,))


def tr2_flips(scene: Scene, change: Change, rng: Random) -> Iterator[Lead]:
    timeline = scene.timeline
    for anchors, before, after in _subjects(scene, change):
        if not anchors:
            continue
        asked_about = {timeline[anchors[0]].speaker, change.twin[anchors[0]].speaker}
        cues_for: dict[tuple[int, int], list[int]] = {}
        first, stop = 0, min(before[-1], after[-1])
        if anchors[0] != change.utterance:
            # The two differ by the slot alone, so only a cue just before it has another answer.
            shorter = min(before, after, key=len)
            earlier = bisect(shorter, change.utterance)
            first, stop = shorter[earlier - 1] if earlier else 0, min(stop, change.utterance)
        quotable = scene.quotable
        for cue in quotable[bisect_left(quotable, first) : bisect_left(quotable, stop)]:
            old, new = before[bisect(before, cue)], after[bisect(after, cue)]
            if old == new or cue == change.utterance:
                continue
            right = _quotable_pair(scene, old, new)
            if right and asked_about.isdisjoint(scene.heard_during(cue)):
                cues_for.setdefault(right, []).append(cue)
        for right, cues in cues_for.items():
            # The earliest cues leave most room for wrong options before the right ones.
            for cue in cues[:2] + cues[2:][-1:]:
                # An anchor that comes later would tell a reader that the answer lies before it.
                anchor = rng.choice([index for index in anchors if index < cue] or anchors[-1:])
                if anchor not in right:
                    taken, end = (anchor, cue, *right), timeline[cue].end
                    wrong = [
                        i for i in scene.quotable if timeline[i].start >= end and i not in taken
                    ]
                    yield Lead(Task.TR2, right, wrong, (anchor, cue))
