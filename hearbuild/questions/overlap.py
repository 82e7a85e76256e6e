"""The `overlap` label: whether an answer rests on speech that someone else talks over."""

from collections.abc import Iterable

from hearbuild.questions.intervals import cut_to, talked_over_seconds
from hearbuild.questions.phrases import utterances_with
from hearbuild.questions.question import Question, Task
from hearbuild.questions.script import script_of
from hearbuild.timeline import Clip, Mark

FIXED_LABELS = {Task.VC: None, Task.VCD_CHANGE: "nonoverlap", Task.VCD_OVERLAP: "overlap"}


def overlap_label(question: Question, clip: Clip, answers: Iterable[int]) -> str | None:
    """One label for an original and its twins, whose answers are all given."""
    if question.task in FIXED_LABELS:
        return FIXED_LABELS[question.task]
    timeline = clip.timeline
    if question.option_ranges:
        # The answer rests on the reference voice, in whichever ranges hold it.
        is_talked_over = any(
            turn.speaker == question.reference_speaker and talked_over_seconds(heard, index) > 0
            for heard in (cut_to(timeline, span) for span in question.option_ranges)
            for index, turn in enumerate(heard)
        )
    else:
        evidence = list(question.anchors)
        if question.option_utterances:
            evidence += [question.option_utterances[answer] for answer in answers]
        if question.phrase:
            evidence += utterances_with(script_of(timeline), question.phrase)
        is_talked_over = any(
            Mark.OVERLAP in clip.utterances[index].marks or talked_over_seconds(timeline, index) > 0
            for index in evidence
        )
    return "overlap" if is_talked_over else "nonoverlap"
