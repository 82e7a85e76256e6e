"""What several tasks share, by their kind of options: utterances, counts or time ranges."""

from bisect import bisect_left, bisect_right
from collections.abc import Container, Hashable, Iterable, Iterator
from functools import lru_cache
from itertools import pairwise
from random import Random

import numpy as np
from numpy.typing import NDArray

from hearbuild.languages import Language
from hearbuild.questions.activity import RANGE_SECONDS, Frames, cut_to
from hearbuild.questions.facts import ClipFacts, Revoicing
from hearbuild.questions.features import NEITHER, RIGHT, WRONG, Cast, Fits
from hearbuild.questions.question import LETTERS, Proposal, Question, Task, only
from hearbuild.questions.transcript import same_breath, transcript_of
from hearbuild.timeline import Timeline

_LENGTHS_TRIED = 4  # of `RANGE_SECONDS`, for each question
_PROPOSALS_A_PLACE = 2  # for each place that the right range can have among the five


def option_spoken_by(speaker: str | None, question: Question, timeline: Timeline) -> int | None:
    """The index of the one option that this speaker says, or None if there is not just one."""
    return only([timeline[index].speaker == speaker for index in question.option_utterances or ()])


def quotes_by_each(
    facts: ClipFacts,
    swap: Revoicing,
    before: str,
    after: str,
    rng: Random,
    barred: Container[int] = (),
) -> Iterator[tuple[tuple[int, int], list[int]]]:
    """Draw pairs of right options for a question whose speaker changes with the swap.

    Each pair is an utterance by `before` and one by `after`, and comes with the utterances of
    everyone else, which are wrong in both twins. None of them is the re-voiced one, or is `barred`.
    """

    def usable(quotes: list[int]) -> list[int]:
        return [index for index in quotes if index != swap.utterance and index not in barred]

    firsts, seconds = (usable(facts.plain_quotes.get(who, [])) for who in (before, after))
    if not (firsts and seconds):
        return
    wrong = usable(facts.quotes_by_others(before, after))
    if len(wrong) < len(LETTERS) - 2:
        return
    for _ in range(min(len(firsts) * len(seconds), 12)):
        yield (rng.choice(firsts), rng.choice(seconds)), wrong


class OrderTask(Task):
    """A task that asks for a speaker's first or last remark: an utterance that is no backchannel.

    The `wrong` items of its proposals must be in the timeline's order.
    """

    asks_for_last = False

    def leaders(
        self, timeline: Timeline, anchors: tuple[int, ...], language: Language
    ) -> dict[str, int]:
        """The remark that would be right, were the question about each speaker."""
        is_backchannel = transcript_of(timeline, language).is_backchannel
        remarks = [n for n, brief in enumerate(is_backchannel) if not brief]
        return {timeline[n].speaker: n for n in (remarks if self.asks_for_last else remarks[::-1])}

    def fits(self, cast: Cast, proposal: Proposal) -> Fits:
        leaders = list(self.leaders(cast.timeline, proposal.anchors, cast.language).values())
        fits = np.zeros_like(cast.says)
        fits[leaders] = cast.says[leaders]
        return fits

    def is_fair(self, question: Question, timeline: Timeline, right: int) -> bool:
        """No option runs on from the right one, or the answer would hang on where they were cut."""
        options = question.option_utterances or ()
        return same_breath(timeline, options[right]).isdisjoint(options)

    def _is_ruled_out(self, index: int, anchors: tuple[int, ...]) -> bool:
        """Whether a reader can rule this option out, since the anchor is itself a nearer remark."""
        if self.asks_for_last:
            return index <= anchors[0]
        return index >= anchors[0] == max(anchors)

    def fair_proposals(
        self,
        facts: ClipFacts,
        swap: Revoicing,
        right: tuple[int, int],
        candidates: Iterable[int],
        anchors: Iterable[tuple[int, ...]],
    ) -> Iterator[Proposal]:
        """A proposal for each tuple of anchors, with those candidates that are fair to offer."""
        run_on = same_breath(facts.timeline, right[0]) | same_breath(swap.twin, right[1])
        if not run_on.isdisjoint(right):
            return
        usable = [index for index in candidates if index not in run_on and index not in right]
        rivals = None
        for own in anchors:
            wrong = [index for index in usable if not self._is_ruled_out(index, own)]
            rivals = rivals or [
                self.leaders(t, own, facts.language).values() for t in (facts.timeline, swap.twin)
            ]
            # With no other speaker's remark to rival it, the answer is plain whoever is meant.
            if all(len({*wrong, *right}.intersection(leaders)) > 1 for leaders in rivals):
                yield Proposal(right, wrong, own)

    def grade(self, proposal: Proposal, swap: Revoicing) -> float:
        # A blind solver tries the outermost option first, or the re-voiced one.
        if self.asks_for_last:
            further_out = len(proposal.wrong) - bisect_right(proposal.wrong, max(proposal.right))
        else:
            further_out = bisect_left(proposal.wrong, min(proposal.right))
        is_revoiced = proposal.right[1] == swap.utterance
        return (0.25 + 0.25 * min(further_out, 3)) * (0.4 if is_revoiced else 1)

    def subjects(self, proposal: Proposal, facts: ClipFacts) -> list[Hashable]:
        return [*enumerate(proposal.right), ("anchors", proposal.anchors)]


def leading(remarks: list[int], timeline: Timeline) -> int | None:
    """The first of one speaker's remarks, unless its times leave their order in doubt."""
    if not remarks:
        return None
    _, start, end, _ = timeline[remarks[0]]
    for index in remarks[1:]:
        if timeline[index].start < end and start < timeline[index].end:
            return None
    return remarks[0]


def quotable_pair(facts: ClipFacts, before: int, after: int) -> tuple[int, int] | None:
    """The right options before and after a swap, if they differ and both are plain quotes."""
    is_usable = before != after and before in facts.quotable and after in facts.quotable
    return (before, after) if is_usable and facts.faint.isdisjoint((before, after)) else None


def remarks_moved(
    facts: ClipFacts, swap: Revoicing
) -> list[tuple[list[int], list[int], list[int]]]:
    """Whose remarks a swap changes: the slot's speaker, the old voice and the new voice.

    For each, it gives the anchors that name that speaker, and their remarks before and after the
    swap.
    """
    slot, plain = swap.utterance, facts.plain_quotes
    old, new = facts.remarks[swap.from_speaker], facts.remarks.get(swap.to_speaker, [])
    old_without, new_with = [index for index in old if index != slot], sorted([*new, slot])
    return [
        ([slot], old, new_with),
        ([n for n in plain.get(swap.from_speaker, ()) if n != slot], old, old_without),
        (plain.get(swap.to_speaker, []), new, new_with),
    ]


def option_for_count(count: int | None, question: Question) -> int | None:
    """The index of the option that is this count, if there is one."""
    return None if count is None else only([option == str(count) for option in question.options])


def propose_counts(
    counts: tuple[int | None, ...], least: int, phrase: str | None = None
) -> Iterator[Proposal]:
    """A proposal with these right counts, if they differ and fit in one block of options.

    Options come in fixed blocks of five from `least`, since a window round the answer hints at it.
    """
    right = tuple(count for count in counts if count is not None)
    if len(set(right)) == len(counts) and min(right) >= least:
        start = right[0] - (right[0] - least) % len(LETTERS)
        wrong = [count for count in range(start, start + len(LETTERS)) if count not in right]
        if len(wrong) + len(right) == len(LETTERS):
            yield Proposal(right, wrong, phrase=phrase)


class RangeTask(Task):
    """A task whose options are five separate time ranges of one length, each with speech."""

    taxonomy = "Discrimination"
    options = "ranges"

    def judge(self, heard: Timeline, question: Question) -> tuple[bool, bool]:
        """Whether a range is surely right, and whether surely wrong, given what is heard in it."""
        raise NotImplementedError

    def usable(self, facts: ClipFacts, rng: Random) -> Iterable[tuple[Frames, Frames, str | None]]:
        """The right and the wrong ranges, laid out as in `Ranges`, for each reference voice."""
        raise NotImplementedError

    def answer(self, question: Question, timeline: Timeline) -> int | None:
        ranges = question.option_ranges or ()
        if len({round(span.seconds, 3) for span in ranges}) != 1:
            return None
        if any(one.end > other.start for one, other in pairwise(sorted(ranges))):
            return None
        are_right = []
        for span in ranges:
            heard = cut_to(timeline, span)
            is_right, is_wrong = self.judge(heard, question)
            if not heard or not (is_right or is_wrong):
                return None
            are_right.append(is_right)
        return only(are_right)

    def propose(self, facts: ClipFacts, rng: Random) -> Iterator[Proposal]:
        for right, wrong, reference in self.usable(facts, rng):
            verdicts = np.where(wrong, WRONG, np.where(right, RIGHT, NEITHER))
            for seconds in rng.sample(RANGE_SECONDS, _LENGTHS_TRIED):
                own = verdicts[seconds - RANGE_SECONDS.start]
                if int(RIGHT) in own.tobytes():
                    layouts = _layouts(facts.activity.seconds + 1 - seconds, seconds)
                    for start, others in _drawn_layouts(layouts, own, rng):
                        yield Proposal(
                            (start,), others, range_seconds=seconds, reference_speaker=reference
                        )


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


def _drawn_layouts(
    layouts: NDArray[np.int16], verdicts: NDArray[np.uint8], rng: Random
) -> Iterator[tuple[int, list[int]]]:
    """The right range's start and the wrong ones', a few times for each place of the right one."""
    held = verdicts.take(layouts)
    is_usable = np.add.reduce(held, 0, np.uint8) == RIGHT
    # By place, then by column.
    found = (held * is_usable.view(np.uint8)).view(bool).ravel().nonzero()[0].tolist()
    first = 0
    while first < len(found):
        place, width = found[first] // len(is_usable), len(is_usable)
        stop = bisect_left(found, (place + 1) * width, first)
        for cell in rng.sample(found[first:stop], min(stop - first, _PROPOSALS_A_PLACE)):
            starts = layouts[:, cell % width].tolist()
            yield starts.pop(place), starts
        first = stop
