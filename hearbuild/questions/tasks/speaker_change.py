"""VCD_change: the time range in which the speaker changes."""

from collections.abc import Iterator
from itertools import product
from random import Random

from hearbuild.questions import ClipFacts, Proposal, Question, Revoicing
from hearbuild.questions.activity import (
    MIN_VOICE_SECONDS,
    RANGE_SECONDS,
    Activity,
    Frames,
    speaking_times,
)
from hearbuild.questions.options import RangeTask
from hearbuild.timeline import Timeline


class SpeakerChange(RangeTask):
    """The right range holds two voices, and each of the others only one."""

    name, subtaxonomy, task_name = "VCD_change", "VCD", "change"
    asks = "In which time range does the speaker change?"
    overlap = "nonoverlap"
    needs = "a clear change of speaker, and four stretches of 3 s that each hold a single voice"
    flip_worth = 0.5  # balancing drops most of its flips
    flips_need_clip = True
    needs_control = True  # the splice lies in the right range

    def judge(self, heard: Timeline, question: Question) -> tuple[bool, bool]:
        seconds = speaking_times(heard)
        return sum(total >= MIN_VOICE_SECONDS for total in seconds.values()) >= 2, len(seconds) == 1

    def usable(self, facts: ClipFacts, rng: Random) -> Iterator[tuple[Frames, Frames, str | None]]:
        present, absent = facts.activity.changes
        yield present, absent, None

    def flips(self, facts: ClipFacts, swap: Revoicing, rng: Random) -> Iterator[Proposal]:
        """Re-voicing the edge of a turn moves the change of speaker to the slot's other end."""
        slot = swap.utterance
        beside = facts.timeline[max(slot - 2, 0) : slot] + facts.timeline[slot + 1 : slot + 3]
        if not {turn.speaker for turn in beside} >= {swap.from_speaker, swap.to_speaker}:
            return
        before = facts.activity
        after = Activity(facts.clip, facts.language, revoiced=(slot, swap.to_speaker))
        # Only short ranges: some then fit inside the slot, and finding the splice tells less.
        for length, seconds in enumerate(RANGE_SECONDS[:4]):
            right_before, wrong_before, right_after, wrong_after = (
                ranges[length] for ranges in (*before.changes, *after.changes)
            )
            moves = (
                (right_before & wrong_after).nonzero()[0],
                (right_after & wrong_before).nonzero()[0],
            )
            for right in product(*(starts.tolist() for starts in moves)):
                first, last = sorted(right)
                if last - first >= seconds:
                    grid = [
                        *range(first % seconds, last - seconds + 1, seconds),
                        *range(last, len(wrong_before), seconds),
                    ]
                    wrong = [start for start in grid if wrong_before[start] and wrong_after[start]]
                    yield Proposal(right, wrong, range_seconds=seconds)
