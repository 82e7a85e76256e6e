"""Writing a clip's questions, given the swaps that it has."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from random import Random

import numpy as np

from hearbuild.hashing import rng_for
from hearbuild.planning.candidates import (
    TILTED_OPTIONS,
    Candidates,
    candidates_for,
    lead_groups,
    subjects,
)
from hearbuild.planning.entries import Entry, Twin, entry_id, rows_of
from hearbuild.planning.rows import Row, Swap
from hearbuild.planning.samples import VoiceBank
from hearbuild.planning.tells import letter_tells, tells
from hearbuild.planning.tilt import draw, fit_tilt
from hearbuild.questions.cues.counts import count_cues
from hearbuild.questions.cues.ranking import Values
from hearbuild.questions.overlap import overlap_label
from hearbuild.questions.question import PUBLISHED_NAMES, Question, Task
from hearbuild.questions.scene import Change, Lead, Scene
from hearbuild.questions.tasks import RULES, answer
from hearbuild.questions.wording import write_question
from hearbuild.settings import Settings
from hearbuild.timeline import Clip, Timeline, with_speaker

MAX_HARD_NEGATIVES = 3
_QUESTIONS_FITTED = 1500


def twinned_tasks(settings: Settings) -> list[Task]:
    return [
        task
        for task in settings.questions.tasks
        if RULES[task].flips
        and (settings.preset == "cash" or PUBLISHED_NAMES[task].taxonomy == "Reasoning")
    ]


class Drafter:
    """The same clip and swaps always give the same questions, whenever they are asked for."""

    def __init__(self, settings: Settings, bank: VoiceBank, model_labelled: frozenset[str]) -> None:
        self._settings = settings
        self._bank = bank
        self._model_labelled = model_labelled
        self._tasks = settings.questions.tasks
        self._twinned = twinned_tasks(settings)
        self._tilts: dict[tuple[Task, bool], Values] = {}
        self._written: dict[tuple[str, tuple[Swap, ...]], list[Entry]] = {}

    @property
    def new_tasks(self) -> list[Task]:
        """The tasks for which questions are written to suit a swap."""
        return self._twinned

    def already_served(self, scene: Scene, swap: Swap) -> int:
        """How many questions that are written already the swap flips."""
        return 0

    def may_join(self, swap: Swap, twins: Sequence[Twin]) -> bool:
        """With a matched control the original holds one splice, so its twins share that slot."""
        same_slot = all(twin.swap.utterance == swap.utterance for twin in twins)
        return same_slot or not self._settings.swaps.matched_control

    def scene(self, clip: Clip) -> Scene:
        return Scene(clip, tuple(self._bank.voices(clip, self._settings.seed)))

    def rows(self, clip: Clip, entries: Sequence[Entry]) -> Iterator[Row]:
        voices = self._bank.voices(clip, self._settings.seed)
        is_model_labelled = clip.recording in self._model_labelled
        for entry in entries:
            yield from rows_of(entry, self._settings.preset, voices, is_model_labelled)

    def fit(self, sample: Iterable[tuple[Clip, tuple[Swap, ...]]]) -> None:
        """Learn which wrong options leave no tell, from clips in a seeded order."""
        questions: dict[tuple[Task, bool], list[Values]] = defaultdict(list)
        tilted = [task for task in self._tasks if RULES[task].options in TILTED_OPTIONS]
        for clip, swaps in sample:
            scene = self.scene(clip)
            for task in tilted:
                for swap in (*swaps, None) if task in self._twinned else (None,):
                    found = questions[task, swap is not None]
                    if len(found) < _QUESTIONS_FITTED:
                        weighed = self._weigh(task, scene, swap, set())
                        found += [candidates.tells for candidates, _ in weighed]
        self._tilts = {key: fit_tilt(found) for key, found in questions.items() if found}

    def entries(self, clip: Clip, swaps: tuple[Swap, ...]) -> list[Entry]:
        """A task that these swaps flip is asked with twins, and any other without."""
        if (clip.id, swaps) not in self._written:
            scene = self.scene(clip)
            entries: list[Entry] = []
            for task in self._tasks:
                asked: set[object] = set()
                paired = [
                    entry
                    for swap in (swaps if task in self._twinned else ())
                    for entry in self._write(task, scene, swap, swaps, asked)
                ]
                entries += paired or self._write(task, scene, None, (), asked)
            self._written[clip.id, swaps] = entries
        return self._written[clip.id, swaps]

    def _weigh(
        self, task: Task, scene: Scene, swap: Swap | None, asked: set[object]
    ) -> Iterator[tuple[Candidates, Random]]:
        if swap is None and RULES[task].leads is None:
            return
        settings = self._settings.questions
        rng = rng_for(self._settings.seed, scene.clip.id, task, swap and swap.id)
        change = Change.of(scene.timeline, swap.utterance, swap.to_speaker) if swap else None
        for group in lead_groups(task, scene, change, settings.per_task, rng):
            if leads := [lead for lead in group if asked.isdisjoint(subjects(lead, scene))]:
                yield candidates_for(leads, scene, change, rng, at_random=not settings.balance), rng

    def _write(
        self, task: Task, scene: Scene, swap: Swap | None, swaps: Sequence[Swap], asked: set[object]
    ) -> Iterator[Entry]:
        clip = scene.clip
        for candidates, rng in self._weigh(task, scene, swap, asked):
            chosen = draw(candidates.tells, self._tilts.get((task, swap is not None)), rng)
            lead, items = candidates.leads[chosen], candidates.options[chosen].tolist()
            rng.shuffle(items)
            question = write_question(lead, items, clip.timeline, rng)
            answers = [items.index(item) for item in lead.right]
            timelines = [clip.timeline, _twin_timeline(clip, swap)] if swap else [clip.timeline]
            # A lead is only a proposal: the answer function has the last word.
            if answers != [answer(question, timeline) for timeline in timelines]:
                continue
            asked.update(subjects(lead, scene))
            twins = [Twin(swap, answers[1])] if swap else []
            own_tells = candidates.tells[chosen]
            if self._settings.preset == "cash" and swap:
                others = [other for other in swaps if self.may_join(other, twins)]
                twins += _further_twins(question, clip, answers, others)
                if len(twins) > 1:
                    own_tells = tells_of(scene, lead, items, answers[0], twins)
            answers = [answers[0], *(twin.answer_idx for twin in twins)]
            is_count = RULES[task].options == "counts"
            context = count_cues(scene.script, lead.phrase) if is_count else {}
            yield Entry(
                id=entry_id(clip, question),
                clip=clip,
                question=question,
                answer_idx=answers[0],
                twins=tuple(twins),
                overlap=overlap_label(question, clip, answers),
                tells=np.hstack([own_tells, letter_tells(answers)], dtype=np.float16),
                context=tuple(context.values()),
                lot=rng.random(),
            )


def _twin_timeline(clip: Clip, swap: Swap) -> Timeline:
    return with_speaker(clip.timeline, swap.utterance, swap.to_speaker)


def _further_twins(
    question: Question, clip: Clip, answers: list[int], swaps: Sequence[Swap]
) -> list[Twin]:
    """A clip's other swaps may flip the question too, each to an answer of its own."""
    if question.task in (Task.VC, Task.VCD_CHANGE):
        return []  # their leads also heed laughs and word times, which `answer` cannot see
    twins: dict[int, Twin] = {}
    for swap in swaps:
        moved = answer(question, _twin_timeline(clip, swap))
        if moved is not None and moved not in answers:
            twins.setdefault(moved, Twin(swap, moved))
    return list(twins.values())[: MAX_HARD_NEGATIVES - 1]


def tells_of(scene: Scene, lead: Lead, items: list[int], right: int, twins: list[Twin]) -> Values:
    rows = [(right, None), *((twin.answer_idx, twin.swap.utterance) for twin in twins)]
    found: Values = tells(scene, [lead], np.array([items]), rows)[0]
    return found
