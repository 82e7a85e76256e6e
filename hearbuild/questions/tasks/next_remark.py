"""TR2: what a quoted speaker says next, after a second quote that marks the moment."""

from bisect import bisect, bisect_left
from collections.abc import Iterator, Sequence
from random import Random

from hearbuild.languages import ENGLISH, Language
from hearbuild.questions import ClipFacts, Proposal, Question, Revoicing, only
from hearbuild.questions.options import (
    OrderTask,
    leading,
    quotable_pair,
    remarks_moved,
)
from hearbuild.questions.transcript import transcript_of
from hearbuild.timeline import Timeline

# Released rows have these, and do not record them. They suggest that the anchor comes first.
_RETIRED_WORDINGS = (
    'One person says {0} Someone else says {1} Leaving aside brief responses such as "yeah", '
    '"okay" or "mm-hmm", what is the next thing that the first person says after that other '
    "speaker's line?",
    "Find the speaker who says {0} Then find where another person says {1} Not counting brief "
    'responses such as "yeah", "okay" or "mm-hmm", what does the first speaker say next from '
    "there?",
)


class NextRemark(OrderTask):
    """The first anchor only names the speaker, and the second marks the moment.

    There is no answer if the speaker talks during that second quote.
    """

    name, subtaxonomy, task_name = "TR2", "TR", "TR2"
    asks = "What does a quoted speaker say next, after a second quote?"
    anchors = 2
    other_namings = ("time", "order")
    needs = "a swap that changes a speaker's next remark, with five whole sentences after a quote"

    def wordings_in(self, language: Language) -> Sequence[str]:
        return (*super().wordings_in(language), *(_RETIRED_WORDINGS if language == ENGLISH else ()))

    def answer(self, question: Question, timeline: Timeline) -> int | None:
        speaker, marker = question.named_speaker(timeline), timeline[question.anchors[1]]
        options = question.option_utterances or ()
        if speaker == marker.speaker or any(timeline[n].start < marker.end for n in options):
            return None
        is_backchannel = transcript_of(timeline, question.language).is_backchannel
        later = []
        for index, turn in enumerate(timeline):
            if turn.speaker == speaker and turn.end > marker.start:
                if turn.start < marker.end:
                    return None
                if not is_backchannel[index]:
                    later.append(index)
        found = leading(later, timeline)
        return only([index == found for index in options])

    def leaders(
        self, timeline: Timeline, anchors: tuple[int, ...], language: Language
    ) -> dict[str, int]:
        _, start, end, _ = timeline[anchors[1]]
        busy = {turn.speaker for turn in timeline if turn.start < end and turn.end > start}
        is_backchannel = transcript_of(timeline, language).is_backchannel
        later = [n for n in range(anchors[1] + 1, len(timeline)) if not is_backchannel[n]]
        return {timeline[n].speaker: n for n in reversed(later) if timeline[n].speaker not in busy}

    def flips(self, facts: ClipFacts, swap: Revoicing, rng: Random) -> Iterator[Proposal]:
        timeline, quotable = facts.timeline, facts.quotable
        for anchors, before, after in remarks_moved(facts, swap):
            if not anchors:
                continue
            asked_about = {timeline[anchors[0]].speaker, swap.twin[anchors[0]].speaker}
            markers_for: dict[tuple[int, int], list[int]] = {}
            first, stop = 0, min(before[-1], after[-1])
            if anchors[0] != swap.utterance:
                # The two differ by the slot alone, so only a marker just before it flips.
                shorter = min(before, after, key=len)
                earlier = bisect(shorter, swap.utterance)
                first = max(first, shorter[earlier - 1] if earlier else 0)
                stop = min(stop, swap.utterance)
            for marker in quotable[bisect_left(quotable, first) : bisect_left(quotable, stop)]:
                old, new = before[bisect(before, marker)], after[bisect(after, marker)]
                if old == new or marker == swap.utterance:
                    continue
                right = quotable_pair(facts, old, new)
                if right and asked_about.isdisjoint(facts.heard_during(marker)):
                    markers_for.setdefault(right, []).append(marker)
            for right, markers in markers_for.items():
                # The earliest markers leave most room for distractors before the answers.
                for marker in markers[:2] + markers[2:][-1:]:
                    # A later anchor leaves fewer distractors: the answer must lie before it.
                    anchor = rng.choice([n for n in anchors if n < marker] or anchors[-1:])
                    if anchor in right:
                        continue
                    later = [n for n in quotable if timeline[n].start >= timeline[marker].end]
                    yield from self.fair_proposals(facts, swap, right, later, [(anchor, marker)])
