"""VL: the time range in which a reference voice is heard, or is not."""

from collections.abc import Iterable, Iterator
from random import Random

import numpy as np

from hearbuild.questions import ClipFacts, Proposal, Question
from hearbuild.questions.activity import (
    MIN_VOICE_SECONDS,
    Frames,
    cut_to,
    speaking_times,
    talked_over_seconds,
)
from hearbuild.questions.features import NEITHER, RIGHT, WRONG, Cast, Fits
from hearbuild.questions.options import RangeTask
from hearbuild.timeline import Clip, Timeline


class VoiceRange(RangeTask):
    """The task for one `task_name`: "appear" or "notappear". It has no twins."""

    subtaxonomy = "VL"
    detail = "reference_speaker"

    def __init__(self, task_name: str) -> None:
        self.name, self.task_name = f"VL_{task_name}", task_name
        self._asks_for_absence = task_name == "notappear"
        heard = "not heard" if self._asks_for_absence else "heard"
        self.asks = f"In which time range is a given voice {heard}?"
        self.least_voices = 2 if self._asks_for_absence else 3
        self.needs = (
            "clean speech outside the clip, and five ranges of which two could be the answer"
        )
        super().__init__()

    def judge(self, heard: Timeline, question: Question) -> tuple[bool, bool]:
        seconds = speaking_times(heard)
        present = seconds.get(question.reference_speaker or "", 0.0) >= MIN_VOICE_SECONDS
        absent = question.reference_speaker not in seconds
        return (absent, present) if self._asks_for_absence else (present, absent)

    def fits(self, cast: Cast, proposal: Proposal) -> Fits:
        seconds = cast.in_ranges(proposal.range_seconds)
        present, absent = (WRONG, RIGHT) if self._asks_for_absence else (RIGHT, WRONG)
        return np.where(seconds >= MIN_VOICE_SECONDS, present, np.where(seconds, NEITHER, absent))

    def usable(self, facts: ClipFacts, rng: Random) -> Iterator[tuple[Frames, Frames, str | None]]:
        voices = [voice for voice in facts.voices if voice in facts.clip.labels.values()]
        rng.shuffle(voices)
        for voice in voices:
            present, absent = facts.activity.voice(voice)
            yield (absent, present, voice) if self._asks_for_absence else (present, absent, voice)

    def is_talked_over(self, question: Question, clip: Clip, answers: Iterable[int]) -> bool:
        # The answer rests on the reference voice, in whichever ranges hold it.
        return any(
            turn.speaker == question.reference_speaker and talked_over_seconds(heard, index) > 0
            for heard in (cut_to(clip.timeline, span) for span in question.option_ranges or ())
            for index, turn in enumerate(heard)
        )
