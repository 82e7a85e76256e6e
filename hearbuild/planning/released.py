"""Planning round the rows that are already released: they stay, and a plan only adds to them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from math import inf

from hearbuild.planning.balance import balanced
from hearbuild.planning.frozen import FrozenQuestion, frozen_group
from hearbuild.planning.groups import QuestionGroup, Twin
from hearbuild.planning.planner import ClipPlan, Plan
from hearbuild.planning.quotas import Mix, limit_per_clip, twins_of
from hearbuild.planning.records import RowRecord, SwapRecord
from hearbuild.planning.repeats import without_padding
from hearbuild.planning.rows import Swap
from hearbuild.questions.facts import ClipFacts
from hearbuild.questions.question import Question
from hearbuild.settings import Settings
from hearbuild.storage.hashing import digest
from hearbuild.timeline import Clip, Span, Utterance


class ReleasedGroups:
    """The released questions, each as its records: the original, then its twins."""

    def __init__(self, records: Iterable[RowRecord], seed: int) -> None:
        self._seed = seed
        self._records: dict[str, list[RowRecord]] = defaultdict(list)
        for record in sorted(records, key=lambda record: record.swap is not None):
            self._records[record.group_id].append(record)
        self._groups: dict[str, QuestionGroup] = {}
        self._clips: dict[str, Clip] = {}

    def __contains__(self, group_id: object) -> bool:
        return group_id in self._records

    def groups(self) -> list[QuestionGroup]:
        return list(map(self._group, self._records))

    def topped_up(
        self, chosen: list[QuestionGroup], plan: Plan, paid: Collection[str]
    ) -> list[QuestionGroup]:
        """All the released groups, and those of the planner's choice that add to them.

        `paid` has the ids of the swaps that are already made.
        """
        same = {group.id: group for group in chosen if self._is_released_as(group)}
        if len(same) == len(self._records):
            return chosen
        settings = plan.settings
        kept = [same.get(name) or self._group(name) for name in self._records]
        new = list(self._not_repeats(chosen, same, plan))
        if settings.preset == "cash":
            new = list(without_padding(new, kept))
        queue = _by_shortfall(new, kept, chosen, paid)
        while True:
            added = set(_up_to(queue, kept, settings))
            groups = [*kept, *(group for group in new if group in added)]
            guessable = added.difference(
                balanced(groups, self) if settings.questions.balance else groups
            )
            if not guessable:
                return groups
            queue = [group for group in queue if group not in guessable]

    def _is_released_as(self, group: QuestionGroup) -> bool:
        swaps = [record.swap for record in self._records.get(group.id, [])]
        released = [(swap.utterance, swap.to_speaker) for swap in swaps if swap]
        return group.id in self and released == [
            (t.swap.utterance, t.swap.to_speaker) for t in group.twins
        ]

    def _not_repeats(
        self, chosen: Sequence[QuestionGroup], same: Collection[str], plan: Plan
    ) -> Iterator[QuestionGroup]:
        """A released question that today's plan lacks stands in for one that it has."""
        settings, originals = plan.settings, {name: own[0] for name, own in self._records.items()}
        subjects = {
            (r.clip_id, r.task, _subject(r.as_question()))
            for name, r in originals.items()
            if name not in same
        }
        room = Counter((group.clip.id, group.task) for group in chosen)
        room.subtract((record.clip_id, record.task) for record in originals.values())
        in_clip = Counter(record.clip_id for record in originals.values())
        swaps = defaultdict[str, set[tuple[int, str]]](set)
        for record in (record for own in self._records.values() for record in own):
            swaps[record.clip_id] |= {(s.utterance, s.to_speaker)} if (s := record.swap) else set()
        for group in (group for group in chosen if group.id not in self):
            clip, task = group.clip.id, group.task
            own = swaps[clip] | {
                (twin.swap.utterance, twin.swap.to_speaker) for twin in group.twins
            }
            if (
                room[clip, task] > 0
                and in_clip[clip] < (settings.questions.per_clip or inf)
                and len(own) <= max(plan.most_swaps_a_clip or len(own), len(swaps[clip]))
                and (clip, task, _subject(group.question(plan.drafter.tasks[task]))) not in subjects
            ):
                room[clip, task] -= 1
                in_clip[clip] += 1
                swaps[clip] = own
                yield group

    def _group(self, name: str) -> QuestionGroup:
        """From the records alone, since the corpus may have changed or gone."""
        if name not in self._groups:
            original, *rest = self._records[name]
            twins = [Twin(_as_planned(row, row.swap), row.answer_idx) for row in rest if row.swap]
            question = original.as_question()
            frozen = FrozenQuestion(name, question, original.answer_idx, bool(twins))
            facts = ClipFacts(self._clip(original), question.option_speakers or ())
            self._groups[name] = frozen_group(facts, frozen, twins, self._seed)
        return self._groups[name]

    def _clip(self, original: RowRecord) -> Clip:
        if original.clip_id not in self._clips:
            utterances = tuple(Utterance(*turn) for turn in original.as_timeline())
            seconds = original.clip_end - original.clip_start
            clip = Clip(original.source_corpus, original.clip_id, 0, seconds, utterances)
            self._clips[original.clip_id] = clip
        return self._clips[original.clip_id]


def _as_planned(record: RowRecord, swap: SwapRecord) -> Swap:
    """Enough of it to count takes and recipes by."""
    in_clip = digest(record.clip_id, swap.utterance, swap.to_speaker)
    take_id = swap.take_id.partition("-")[0] if swap.take_id else in_clip
    speakers = (swap.from_speaker, swap.to_speaker)
    return Swap(take_id, swap.recipe or "", swap.utterance, *speakers, "", "", take_id=take_id)


def _subject(question: Question) -> object:
    """Two questions of a task with the same subject differ only in their options."""
    return question.anchors, question.reference_speaker, question.phrase, question.rank


def _by_shortfall(
    new: Sequence[QuestionGroup],
    kept: Sequence[QuestionGroup],
    chosen: Sequence[QuestionGroup],
    paid: Collection[str],
) -> list[QuestionGroup]:
    """The tasks furthest below their planned rows first, and the cheapest groups of each."""
    planned, rows, places = _rows_by_task(chosen), _rows_by_task(kept), {}
    for group in sorted(
        new, key=lambda g: (any(t.swap.id not in paid for t in g.twins), g.clip.id)
    ):
        places[group] = rows[group.task] / planned[group.task]
        rows[group.task] += group.row_count
    return sorted(places, key=places.__getitem__)


def _rows_by_task(groups: Iterable[QuestionGroup]) -> Counter[str]:
    return Counter(group.task for group in groups for _ in range(group.row_count))


def _up_to(
    queue: Sequence[QuestionGroup], kept: Sequence[QuestionGroup], settings: Settings
) -> Iterator[QuestionGroup]:
    rows = (settings.target_rows or inf) - sum(group.row_count for group in kept)
    twins = max(0, (settings.target_negatives or inf) - twins_of(kept))
    for group in queue:
        if group.row_count <= rows and len(group.twins) <= twins:
            rows, twins = rows - group.row_count, twins - len(group.twins)
            yield group


def pinned(plan: Plan, records: Sequence[RowRecord]) -> tuple[Plan, list[str]]:
    """The plan with these released rows in it, and notes. Clips that clash with theirs are gone."""
    if not records:
        return plan, []
    settings, originals = plan.settings, {r.clip_id: r for r in records if not r.swap}
    spans = defaultdict(list)
    for record in originals.values():
        spans[record.source_corpus, record.recording_id].append(
            Span(record.clip_start, record.clip_end)
        )
    changed = {
        each.clip.id
        for each in plan.clips
        if each.clip.id in originals and each.clip.timeline != originals[each.clip.id].as_timeline()
    }

    def is_apart(each: ClipPlan) -> bool:
        others = spans[each.clip.corpus, each.clip.recording_id]
        return plan.has_overlapping_clips or not any(map(each.clip.span.meets, others))

    new = [each.clip.id for each in plan.clips if each.clip.id not in originals and is_apart(each)]
    room = settings.limit_clips and max(0, settings.limit_clips - len(originals))
    usable = {*originals, *_sampled(new, settings.seed, room)} - changed
    clips = tuple(each for each in plan.clips if each.clip.id in usable)
    note = (
        f"The transcripts of {len(changed):,} released clips have changed. Their rows stay as they "
        "are, unless you set release.keep_rows=false."
    )
    plan = replace(plan, clips=clips, released=ReleasedGroups(records, settings.seed))
    return plan, [note] if changed else []


def _sampled(clip_ids: Iterable[str], seed: int, limit: int | None) -> list[str]:
    """In the order in which the planner samples them."""
    return sorted(clip_ids, key=lambda name: digest(seed, name))[:limit]


def within_size(records: Sequence[RowRecord], settings: Settings) -> list[RowRecord]:
    """Trimmed to `limit_clips`, `questions.per_clip` and the target, as a plan would be."""
    clips = set(
        _sampled({record.clip_id for record in records}, settings.seed, settings.limit_clips)
    )
    by_clip = defaultdict(list)
    for group in ReleasedGroups((r for r in records if r.clip_id in clips), settings.seed).groups():
        by_clip[group.clip.id].append(group)
    limit = settings.questions.per_clip
    groups = [group for own in by_clip.values() for group in limit_per_clip(own, limit)]
    has_more_rows = sum(group.row_count for group in groups) > (settings.target_rows or inf)
    if has_more_rows or twins_of(groups) > (settings.target_negatives or inf):
        groups, _ = Mix(settings, groups, settings.tasks).fit(groups, ())
    return _records_of(groups, records)


def rebalanced(records: Sequence[RowRecord], seed: int) -> list[RowRecord]:
    """What stays of these rows when they are balanced again."""
    # Tasks are balanced apart, so only one's groups need be in memory.
    tasks = {record.task for record in records}
    released = (ReleasedGroups((r for r in records if r.task == task), seed) for task in tasks)
    return _records_of((group for own in released for group in balanced(own.groups())), records)


def _records_of(groups: Iterable[QuestionGroup], records: Sequence[RowRecord]) -> list[RowRecord]:
    rows = {(group.id, answer) for group in groups for answer in group.answers}
    return [record for record in records if (record.group_id, record.answer_idx) in rows]
