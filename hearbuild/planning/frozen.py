"""New twins for questions that are already written, and may not change."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from hearbuild.errors import InputError
from hearbuild.planning.drafting import MAX_HARD_NEGATIVES, Drafter, standings_of
from hearbuild.planning.entries import QuestionGroup, Twin, make_entry
from hearbuild.planning.rows import Swap
from hearbuild.planning.samples import VoiceBank
from hearbuild.questions.question import Question, Task
from hearbuild.questions.scene import Change, Lead, Scene
from hearbuild.questions.tasks import answer, leads_for
from hearbuild.settings import Settings
from hearbuild.storage.hashing import rng_for
from hearbuild.timeline import Clip, Timeline


@dataclass(frozen=True)
class FrozenQuestion:
    id: str  # the stem that its rows' ids share
    question: Question
    answer_idx: int
    had_twins: bool


@dataclass(frozen=True)
class Frozen:
    questions: Mapping[str, Sequence[FrozenQuestion]]  # by clip id
    timelines: Mapping[str, Timeline]
    add_new: bool  # also write questions for the new swaps

    def among(self, clips: Sequence[Clip]) -> list[Clip]:
        """The clips that the questions are about, which must be as they were."""
        found = [clip for clip in clips if self.timelines.get(clip.id) == clip.timeline]
        if len(found) < len(self.timelines):
            raise InputError(
                f"{len(self.timelines) - len(found)} of the first build's clips are no longer cut "
                "the same from the corpus. Restore the corpus, or run a new build."
            )
        return found


class FrozenDrafter(Drafter):
    def __init__(
        self, settings: Settings, bank: VoiceBank, model_labelled: frozenset[str], frozen: Frozen
    ) -> None:
        super().__init__(settings, bank, model_labelled)
        self._frozen = frozen

    @property
    def new_tasks(self) -> list[Task]:
        return super().new_tasks if self._frozen.add_new else []

    def already_served(self, scene: Scene, swap: Swap) -> int:
        return sum(
            self._moved_answer(scene, frozen, swap) is not None
            for frozen in self._frozen.questions[scene.clip.id]
        )

    def _draft(
        self, scene: Scene, swaps: tuple[Swap, ...], earlier: Sequence[list[QuestionGroup]]
    ) -> list[QuestionGroup]:
        entries = list(self._frozen_entries(scene, swaps))
        if self._frozen.add_new:
            kept = {_subject(entry.question) for entry in entries}
            ids = {frozen.id for frozen in self._frozen.questions[scene.clip.id]}
            entries += [
                entry
                for entry in super()._draft(scene, swaps, ())
                if entry.twins and entry.id not in ids
                if _subject(entry.question) not in kept
            ]
        return entries

    def _frozen_entries(self, scene: Scene, swaps: Sequence[Swap]) -> Iterator[QuestionGroup]:
        settings = self._settings
        is_cash = settings.preset == "cash"
        for frozen in self._frozen.questions[scene.clip.id]:
            twins: list[Twin] = []
            for swap in swaps:
                moved = self._moved_answer(scene, frozen, swap)
                is_new = moved is not None and all(twin.answer_idx != moved for twin in twins)
                if moved is not None and is_new and self.may_join(swap, twins):
                    twins.append(Twin(swap, moved))
            if twins or not frozen.had_twins or (is_cash and settings.questions.keep_unpaired):
                most = MAX_HARD_NEGATIVES if is_cash else 1
                yield frozen_entry(scene, frozen, twins[:most], settings.seed)

    def _moved_answer(self, scene: Scene, frozen: FrozenQuestion, swap: Swap) -> int | None:
        question = frozen.question
        if question.task not in self._twinned:
            return None
        change = Change.of(scene.timeline, swap.utterance, swap.to_speaker)
        moved = answer(question, change.twin)
        if moved is None or moved == frozen.answer_idx:
            return None
        if question.task in (Task.VC, Task.VCD_CHANGE):
            # Their leads also heed laughs and word times, which `answer` cannot see.
            own, items = _as_lead(scene, question, (frozen.answer_idx, moved))
            leads = leads_for(question.task, scene, change, rng_for(frozen.id))
            if not any(
                (lead.right, lead.range_seconds) == (own.right, own.range_seconds)
                and {*lead.right, *lead.wrong} >= set(items)
                for lead in leads
            ):
                return None
        return moved


def frozen_entry(
    scene: Scene, frozen: FrozenQuestion, twins: list[Twin], seed: int
) -> QuestionGroup:
    question = frozen.question
    answers = [frozen.answer_idx, *(twin.answer_idx for twin in twins)]
    lead, items = _as_lead(scene, question, answers)
    own = standings_of(scene, lead, items, frozen.answer_idx, twins)
    lot = rng_for(seed, frozen.id).random()
    return make_entry(frozen.id, scene, question, frozen.answer_idx, twins, own, lot)


def _subject(question: Question) -> object:
    """Two questions with the same subject differ only in their options."""
    return (question.task, question.anchors, question.phrase, question.rank)


def _as_lead(scene: Scene, question: Question, answers: Sequence[int]) -> tuple[Lead, list[int]]:
    """The lead that the question could have been written from, and its options as items."""
    seconds = 0
    if question.option_ranges:
        items = [round(span.start) for span in question.option_ranges]
        seconds = round(question.option_ranges[0].seconds)
    elif question.option_speakers:
        items = [scene.voices.index(speaker) for speaker in question.option_speakers]
    else:
        items = list(question.option_utterances or map(int, question.options))
    right = tuple(items[index] for index in answers)
    wrong = [item for item in items if item not in right]
    return Lead(question.task, right, wrong, question.anchors, seconds), items
