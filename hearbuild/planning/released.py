"""Planning round the rows that are already released: they stay, and a plan only adds to them.

`pinned` fits a plan's clips round the released ones, and `ReleasedGroups.topped_up` its questions.
The functions that return a flag for each row say which released rows a setting rules out.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from math import inf

import pyarrow as pa

from hearbuild.planning.balance import balanced, without_padding
from hearbuild.planning.clips import sampled_ids
from hearbuild.planning.frozen import FrozenQuestion, frozen_group
from hearbuild.planning.mix import Mix, limit_per_clip, twins_of
from hearbuild.planning.planner import Plan
from hearbuild.planning.rows import (
    QuestionGroup,
    RowRecord,
    Swap,
    SwapRecord,
    Twin,
    group_ids,
    one_of_each_clip,
    task_names,
)
from hearbuild.questions.facts import ClipFacts
from hearbuild.questions.question import Question
from hearbuild.settings import Settings
from hearbuild.storage.hashing import digest
from hearbuild.table import column, columns, places_by, records_in, rows_at, where
from hearbuild.timeline import Clip, Span, Utterance


class ReleasedGroups:
    """The questions of a table of released rows, in which an original comes before its twins."""

    def __init__(self, rows: pa.Table | None = None, seed: int = 0) -> None:
        self._rows, self._seed = rows, seed
        self._places = places_by(group_ids(rows) if rows else ())
        self._groups: dict[str, QuestionGroup] = {}
        self._last_clip: Clip | None = None

    def __contains__(self, group_id: object) -> bool:
        return group_id in self._places

    def __len__(self) -> int:
        return len(self._places)

    def groups(self, names: Iterable[str] | None = None) -> list[QuestionGroup]:
        """The groups with these ids, or all of them.

        They are made from the rows alone, since the corpus may have changed or gone.
        """
        wanted = list(self._places if names is None else names)
        if missing := [name for name in wanted if name not in self._groups]:
            places = (place for name in missing for place in self._places[name])
            records = records_in(rows_at(self._rows, places), RowRecord)
            for name in missing:
                self._groups[name] = self._group(*[next(records) for _ in self._places[name]])
        return [self._groups[name] for name in wanted]

    def topped_up(
        self, chosen: list[QuestionGroup], plan: Plan, paid: Collection[str]
    ) -> list[QuestionGroup]:
        """All the released groups, and those of the planner's choice that add to them.

        `paid` has the ids of the swaps that are already made.
        """
        same = {group.id: group for group in chosen if self._is_released_as(group)}
        if len(same) == len(self._places):
            return chosen
        settings, others = plan.settings, self.groups(n for n in self._places if n not in same)
        by_id = same | {group.id: group for group in others}
        kept = [by_id[name] for name in self._places]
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

    @cached_property
    def _swaps(self) -> list[tuple[int, str]]:
        return columns(self._rows, "swap.utterance", "swap.to_speaker")

    def _swaps_of(self, group_id: str) -> list[tuple[int, str]]:
        return [self._swaps[place] for place in self._places[group_id][1:]]

    def _is_released_as(self, group: QuestionGroup) -> bool:
        swaps = [(twin.swap.utterance, twin.swap.to_speaker) for twin in group.twins]
        return group.id in self and self._swaps_of(group.id) == swaps

    def _not_repeats(
        self, chosen: Sequence[QuestionGroup], same: Collection[str], plan: Plan
    ) -> Iterator[QuestionGroup]:
        """The chosen groups that are not released, as far as their clips have room for them.

        A released question that today's plan lacks stands in for one that it has. `same` has the
        ids of those that the plan has just as they were released.
        """
        settings, room = plan.settings, Counter((group.clip.id, group.task) for group in chosen)
        clips, tasks = column(self._rows, "clip_id"), task_names(self._rows)
        about = columns(self._rows, "anchors", "reference_speaker", "phrase", "rank")
        subjects = set()
        in_clip = Counter[str]()
        swaps = defaultdict[str, set[tuple[int, str]]](set)
        for name, (first, *_) in self._places.items():
            clip, task, (anchors, *details) = clips[first], tasks[first], about[first]
            if name not in same:
                subjects.add((clip, task, (tuple(anchors or ()), *details)))
            room[clip, task] -= 1
            in_clip[clip] += 1
            swaps[clip].update(self._swaps_of(name))
        caps = {each.clip.id: each.cap for each in plan.clips}
        for group in (group for group in chosen if group.id not in self):
            clip, task = group.clip.id, group.task
            own = swaps[clip] | {
                (twin.swap.utterance, twin.swap.to_speaker) for twin in group.twins
            }
            if (
                room[clip, task] > 0
                and in_clip[clip] < (settings.questions.per_clip or inf)
                and len(own) <= max(caps[clip] or len(own), len(swaps[clip]))
                and (clip, task, _subject(group.question(plan.drafter.tasks[task]))) not in subjects
            ):
                room[clip, task] -= 1
                in_clip[clip] += 1
                swaps[clip] = own
                yield group

    def _group(self, original: RowRecord, *rest: RowRecord) -> QuestionGroup:
        twins = [Twin(_as_planned(row, row.swap), row.answer_idx) for row in rest if row.swap]
        question = original.as_question()
        frozen = FrozenQuestion(original.group_id, question, original.answer_idx, bool(twins))
        sexes = dict(pair for row in (original, *rest) for pair in row.sexes or ())
        facts = ClipFacts(
            self._clip(original), question.option_speakers or (), sexes, language=question.language
        )
        group = frozen_group(facts, frozen, twins, self._seed)
        # Choosing needs none of the clip's words, which would outweigh the group.
        return replace(group, clip=replace(facts.clip, utterances=()))

    def _clip(self, original: RowRecord) -> Clip:
        """The row's clip. The last is remembered, since a clip's rows mostly follow one another."""
        if not (self._last_clip and self._last_clip.recording_id == original.clip_id):
            utterances = tuple(Utterance(*turn) for turn in original.as_timeline())
            seconds = original.clip_end - original.clip_start
            self._last_clip = Clip(original.source_corpus, original.clip_id, 0, seconds, utterances)
        return self._last_clip


NONE_RELEASED = ReleasedGroups()


def pinned(
    plan: Plan, rows: pa.Table, recordings: Mapping[str, str], layers: int | None = None
) -> tuple[Plan, list[str]]:
    """The plan without the clips that clash with these released rows, and notes.

    A clip clashes if its transcript has changed, if it would put a moment in too many clips, or if
    `limit_clips` leaves it no room.

    Args:
        recordings: The `Recording.key` of each released clip. Rows have only its public name.
        layers: The user's own `clips.layers`, where a target has not decided the plan's.
    """
    if not rows:
        return plan, []
    settings, today = plan.settings, {each.clip.id: each.clip for each in plan.clips}
    changed = {
        record.clip_id
        for record in one_of_each_clip(rows)
        if record.clip_id in today and today[record.clip_id].timeline != record.as_timeline()
    }
    released, held = _spans_of(rows), defaultdict(list)
    strays = defaultdict[str, list[Span]](list)  # of released clips that are not cut today
    for name, span in released.items():
        held[recordings[name]].append(span)
        if name not in today:
            strays[recordings[name]].append(span)
    is_free = settings.clips.stride or (plan.has_overlapping_clips and not layers)
    new = []
    for clip in (clip for clip in today.values() if clip.id not in released):
        # The clips of one cut are in their layers already.
        if not is_free and any(map(clip.span.meets, strays[clip.recording])):
            if _most_at_once(held[clip.recording], clip.span) >= (layers or 1):
                continue
            held[clip.recording].append(clip.span)
        new.append(clip.id)
    room = settings.limit_clips and max(0, settings.limit_clips - len(released))
    usable = {*released, *sampled_ids(new, settings.seed, room)} - changed
    note = (
        f"The transcripts of {len(changed):,} released clips have changed. Their rows stay as they "
        "are, unless you set release.keep_rows=false."
    )
    clips = tuple(each for each in plan.clips if each.clip.id in usable)
    return replace(plan, clips=clips), [note] if changed else []


def beyond_layers(
    rows: pa.Table, recordings: Mapping[str, str], layers: int, cut_today: Container[str]
) -> list[bool]:
    """For each row, whether it must go so that no moment is in more clips than `layers`.

    Args:
        recordings: The `Recording.key` of each released clip.
        cut_today: The ids of the clips that today's settings cut, which stay before any others.
    """
    spans, held, beyond = _spans_of(rows), defaultdict[str, list[Span]](list), set()
    for name in sorted(spans, key=lambda name: name not in cut_today):
        own = held[recordings[name]]
        if name in cut_today or _most_at_once(own, spans[name]) < layers:
            own.append(spans[name])
        else:
            beyond.add(name)
    return [name in beyond for name in column(rows, "clip_id")]


def over_size(rows: pa.Table, settings: Settings) -> list[bool]:
    """For each row, whether `limit_clips`, `questions.per_clip` or the target would trim it."""
    clip_ids = column(rows, "clip_id")
    clips = set(sampled_ids(set(clip_ids), settings.seed, settings.limit_clips))
    by_clip = defaultdict(list)
    in_sample = where(rows, map(clips.__contains__, clip_ids))
    for group in ReleasedGroups(in_sample, settings.seed).groups():
        by_clip[group.clip.id].append(group)
    limit = settings.questions.per_clip
    groups = [group for own in by_clip.values() for group in limit_per_clip(own, limit)]
    has_more_rows = sum(group.row_count for group in groups) > (settings.target_rows or inf)
    if has_more_rows or twins_of(groups) > (settings.target_negatives or inf):
        groups, _ = Mix(settings, groups, settings.tasks).fit(groups, ())
    return not_among(groups, rows)


def unbalanced(rows: pa.Table, seed: int) -> list[bool]:
    """For each row, whether it goes when the rows are balanced again."""
    return not_among(balanced(ReleasedGroups(rows, seed).groups()), rows)


def not_among(groups: Iterable[QuestionGroup], rows: pa.Table) -> list[bool]:
    """For each row, whether these groups lack it."""
    held = {(group.id, answer) for group in groups for answer in group.answers}
    return [
        row not in held for row in zip(group_ids(rows), column(rows, "answer_idx"), strict=True)
    ]


def _as_planned(record: RowRecord, swap: SwapRecord) -> Swap:
    """As much of a released row's swap as is needed to count takes and recipes."""
    in_clip = digest(record.clip_id, swap.utterance, swap.to_speaker)
    take_id = swap.take_id.partition("-")[0] if swap.take_id else in_clip
    return Swap(
        id=take_id,
        recipe=swap.recipe or "",
        utterance=swap.utterance,
        from_speaker=swap.from_speaker,
        to_speaker=swap.to_speaker,
        target_recording="",
        target_speaker="",
        take_id=take_id,
    )


def _subject(question: Question) -> object:
    """What a question asks about. Two of a task with one subject differ only in their options."""
    return question.anchors, question.reference_speaker, question.phrase, question.rank


def _by_shortfall(
    new: Sequence[QuestionGroup],
    kept: Sequence[QuestionGroup],
    chosen: Sequence[QuestionGroup],
    paid: Collection[str],
) -> list[QuestionGroup]:
    """The `new` groups in order: the tasks furthest below their planned rows come first.

    Within a task, the groups that need no further take come first.
    """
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
    """The groups of the queue that fit beside `kept` under the target."""
    rows = (settings.target_rows or inf) - sum(group.row_count for group in kept)
    twins = max(0, (settings.target_negatives or inf) - twins_of(kept))
    for group in queue:
        if group.row_count <= rows and len(group.twins) <= twins:
            rows, twins = rows - group.row_count, twins - len(group.twins)
            yield group


def _spans_of(rows: pa.Table) -> dict[str, Span]:
    return {name: Span(*span) for name, *span in columns(rows, "clip_id", "clip_start", "clip_end")}


def _most_at_once(spans: Iterable[Span], within: Span) -> int:
    """The most spans that cover any one moment of `within`."""
    near = list(filter(within.meets, spans))
    moments = (max(span.start, within.start) for span in near)
    return max((sum(s.start <= moment < s.end for s in near) for moment in moments), default=0)
