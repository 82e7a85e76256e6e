"""New twins for questions that are already written and may not change, as `regenerate` makes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from hearbuild.errors import InputError
from hearbuild.planning.clips import VoiceBank, clip_at
from hearbuild.planning.drafter import MAX_HARD_NEGATIVES, Drafter, make_group
from hearbuild.planning.rows import QuestionGroup, RowRecord, Swap, Topic, Twin
from hearbuild.plugins import running
from hearbuild.questions.facts import ClipFacts
from hearbuild.questions.question import (
    Question,
    Task,
    answer,
    as_proposal,
    is_worth_asking,
    proposals_of,
)
from hearbuild.settings import Settings
from hearbuild.storage.hashing import digest, rng_for
from hearbuild.timeline import Clip, Recording, Span, Timeline


@dataclass(frozen=True, slots=True)
class FrozenQuestion:
    """A question of an earlier build."""

    id: str  # the stem that its rows' ids share
    question: Question
    answer_idx: int
    had_twins: bool


@dataclass(frozen=True)
class Frozen:
    """All the questions of an earlier build, and the timelines that they were asked of."""

    questions: Mapping[str, Sequence[FrozenQuestion]]  # by clip id
    timelines: Mapping[str, str]  # a hash of each, by clip id
    add_new: bool  # also write questions for the new swaps
    swaps: Mapping[str, int] = field(default_factory=dict)  # how many each clip had
    places: Mapping[str, tuple[str, Span]] = field(default_factory=dict)  # public key and span
    doubted: frozenset[str] = frozenset()  # recordings that have lost stretches, or are left out

    @classmethod
    def of(cls, records: Iterable[RowRecord], add_new: bool) -> "Frozen":
        """The questions of these rows. With `add_new`, further ones are written for new swaps."""
        originals, timelines, paired, swaps = defaultdict(list), {}, set(), set()
        places = {}
        for record in records:
            if swap := record.swap:
                paired.add(record.group_id)
                swaps.add((record.clip_id, swap.utterance, swap.to_speaker))
            else:
                original = (record.group_id, record.as_question(), record.answer_idx)
                originals[record.clip_id].append(original)
                timelines[record.clip_id] = _hash_of(record.as_timeline())
                span = Span(record.clip_start, record.clip_end)
                places[record.clip_id] = (f"{record.source_corpus}/{record.recording_id}", span)
        questions = {
            clip_id: [
                FrozenQuestion(name, question, answer_idx, had_twins=name in paired)
                for name, question, answer_idx in own
            ]
            for clip_id, own in originals.items()
        }
        return cls(
            questions=questions,
            timelines=timelines,
            add_new=add_new,
            swaps=Counter(clip for clip, *_ in swaps),
            places=places,
        )

    def among(self, clips: Sequence[Clip], recordings: Iterable[Recording]) -> list[Clip]:
        """The clips that the questions are about, less those that the audio contradicts.

        `clips` are the first layer as it is cut today, and the others are cut out by their times.
        It is an error if the corpus has changed so that a clip cannot be found.
        """
        by_key, cut = {each.public_key: each for each in recordings}, {clip.id for clip in clips}
        others = (self.places[name] for name in self.places if name not in cut)
        more = (clip_at(by_key[key], span) for key, span in others if key in by_key)
        found = [
            clip
            for clip in sorted([*clips, *filter(None, more)], key=lambda clip: clip.recording)
            if self.timelines.get(clip.id) == _hash_of(clip.timeline)
        ]
        missing = self.timelines.keys() - {clip.id for clip in found}
        if changed := sum(self.places[name][0] not in self.doubted for name in missing):
            raise InputError(
                f"{changed} of the first build's clips are no longer cut "
                "the same from the corpus. Restore the corpus, or run a new build."
            )
        return found


def _hash_of(timeline: Timeline) -> str:
    return digest([(who, float(start), float(end), text) for who, start, end, text in timeline])


class FrozenDrafter(Drafter):
    """Gives the frozen questions new twins, and writes no others unless asked to."""

    def __init__(
        self, settings: Settings, bank: VoiceBank, model_labelled: frozenset[str], frozen: Frozen
    ) -> None:
        super().__init__(settings, bank, model_labelled)
        self._add_new = frozen.add_new
        self._questions = {
            clip_id: list(map(self._with_loaded_task, own))
            for clip_id, own in frozen.questions.items()
        }

    def _with_loaded_task(self, frozen: FrozenQuestion) -> FrozenQuestion:
        """The question with the loaded task and language.

        A record describes those of a plug-in, but only the loaded ones can answer.
        """
        question, language = frozen.question, self.language
        if question.language.name != language.name:
            raise InputError(
                f"The first build's questions are in {question.language}, not {language}. Set "
                f"language={question.language.name}, or run a new build."
            )
        task = self.tasks.setdefault(question.task.name, question.task)
        if task is question.task and language == question.language:
            return frozen
        return replace(frozen, question=replace(question, task=task, language=language))

    @property
    def new_tasks(self) -> list[Task]:
        return super().new_tasks if self._add_new else []

    def already_served(self, facts: ClipFacts, swap: Swap) -> list[Topic]:
        return [
            swap.topic(frozen.question.task.name, frozen.question.anchors)
            for frozen in self._questions[facts.clip.id]
            if self._moved_answer(facts, frozen, swap) is not None
        ]

    def _draft(
        self, facts: ClipFacts, swaps: tuple[Swap, ...], earlier: Sequence[list[QuestionGroup]]
    ) -> list[QuestionGroup]:
        groups = list(self._frozen_groups(facts, swaps))
        if self._add_new:
            kept = {self._subject(group) for group in groups}
            ids = {frozen.id for frozen in self._questions[facts.clip.id]}
            groups += [
                group
                for group in super()._draft(facts, swaps, ())
                if group.twins and group.id not in ids
                if self._subject(group) not in kept
            ]
        return groups

    def _subject(self, group: QuestionGroup) -> object:
        """What the group asks about. Two with the same subject differ only in their options."""
        question = group.question(self.tasks[group.task])
        return (group.task, question.anchors, question.phrase, question.rank)

    def _frozen_groups(self, facts: ClipFacts, swaps: Sequence[Swap]) -> Iterator[QuestionGroup]:
        settings = self._settings
        is_cash = settings.preset == "cash"
        for frozen in self._questions[facts.clip.id]:
            sampled = (frozen.question.reference_speaker, *(frozen.question.option_speakers or ()))
            if not {*facts.voices, None}.issuperset(sampled):
                continue  # The speech that its sample came from is barred now.
            twins: list[Twin] = []
            for swap in swaps:
                moved = self._moved_answer(facts, frozen, swap)
                is_new = all(twin.answer_idx != moved for twin in twins)
                if moved is not None and is_new and self.may_join(swap, twins):
                    twins.append(Twin(swap, moved))
            task = frozen.question.task
            is_now_alone = task.stands_alone and settings.swaps.lacks_control_for(task)
            keeps_unpaired = is_now_alone or (is_cash and settings.questions.keep_unpaired)
            if twins or not frozen.had_twins or keeps_unpaired:
                most = MAX_HARD_NEGATIVES if is_cash else 1
                yield frozen_group(facts, frozen, twins[:most], settings.seed)

    def _moved_answer(self, facts: ClipFacts, frozen: FrozenQuestion, swap: Swap) -> int | None:
        """The right option after the swap, or None if the swap gives no usable twin."""
        question, task = frozen.question, frozen.question.task
        if task not in self._twinned:
            return None
        if swap.topic(task.name, question.anchors) in swap.asked_elsewhere:
            return None
        revoicing = swap.revoicing(facts.clip)
        with running(task):
            moved = answer(question, revoicing.twin)
            if moved is None or moved == frozen.answer_idx:
                return None
            if not {*facts.voices}.issuperset(question.option_speakers or ()):
                return None
            # An older question may fall short in any twin, and is kept all the same.
            if not is_worth_asking(question, facts.cast_of(revoicing.twin), moved) and (
                is_worth_asking(question, facts.cast, frozen.answer_idx)
            ):
                return None
            if task.flips_need_clip:
                own, items = as_proposal(question, facts.voices, (frozen.answer_idx, moved))
                if not any(
                    (each.right, each.range_seconds) == (own.right, own.range_seconds)
                    and {*each.right, *each.wrong} >= set(items)
                    for each in proposals_of(task, facts, revoicing, rng_for(frozen.id))
                ):
                    return None
        return moved


def frozen_group(
    facts: ClipFacts, frozen: FrozenQuestion, twins: list[Twin], seed: int
) -> QuestionGroup:
    """A frozen question's group with these twins. It needs no plug-in, as the answers are given."""
    tie_break = rng_for(seed, frozen.id).random()
    with running(frozen.question.task):
        return make_group(frozen.id, facts, frozen.question, frozen.answer_idx, twins, tie_break)
