"""Writing a clip's questions, given the swaps that it has."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from hearbuild.hashing import rng_for
from hearbuild.planning.entries import Entry, Twin, entry_id, rows_of
from hearbuild.planning.rows import Row, Swap
from hearbuild.planning.samples import VoiceBank
from hearbuild.questions.overlap import overlap_label
from hearbuild.questions.question import LETTERS, PUBLISHED_NAMES, Task
from hearbuild.questions.scene import Change, Lead, Scene
from hearbuild.questions.tasks import RULES, answer, leads_for
from hearbuild.questions.wording import write_question
from hearbuild.settings import Settings
from hearbuild.timeline import Clip, with_speaker

MAX_HARD_NEGATIVES = 3
_LEADS_WEIGHED = 12


def twinned_tasks(settings: Settings) -> list[Task]:
    return [
        task
        for task in settings.questions.tasks
        if RULES[task].flips
        and (settings.preset == "cash" or PUBLISHED_NAMES[task].taxonomy == "Reasoning")
    ]


class Drafter:
    def __init__(self, settings: Settings, bank: VoiceBank, model_labelled: frozenset[str]) -> None:
        self._settings = settings
        self._bank = bank
        self._model_labelled = model_labelled
        self._twinned = twinned_tasks(settings)
        self._written: dict[tuple[str, tuple[Swap, ...]], list[Entry]] = {}

    def scene(self, clip: Clip) -> Scene:
        return Scene(clip, tuple(self._bank.voices(clip, self._settings.seed)))

    def rows(self, clip: Clip, entries: Sequence[Entry]) -> Iterator[Row]:
        voices = self._bank.voices(clip, self._settings.seed)
        for entry in entries:
            labelled = clip.recording in self._model_labelled
            yield from rows_of(entry, self._settings.preset, voices, labelled)

    def entries(self, clip: Clip, swaps: tuple[Swap, ...]) -> list[Entry]:
        """The same clip and swaps always give the same questions."""
        if (clip.id, swaps) not in self._written:
            scene = self.scene(clip)
            entries: list[Entry] = []
            for task in self._settings.questions.tasks:
                entries += self._of_task(task, scene, swaps if task in self._twinned else ())
            self._written[clip.id, swaps] = entries
        return self._written[clip.id, swaps]

    def _of_task(self, task: Task, scene: Scene, swaps: tuple[Swap, ...]) -> list[Entry]:
        entries: list[Entry] = []
        asked: set[object] = set()
        for swap in swaps:
            entries += self._write(task, scene, swap, asked)
        if self._settings.preset == "cash":
            entries = [_with_further_twins(entry, swaps) for entry in entries]
        return entries or list(self._write(task, scene, None, asked))

    def _write(
        self, task: Task, scene: Scene, swap: Swap | None, asked: set[object]
    ) -> Iterator[Entry]:
        clip = scene.clip
        rng = rng_for(self._settings.seed, clip.id, task, swap and swap.id)
        change = Change.of(clip.timeline, swap.utterance, swap.to_speaker) if swap else None
        leads = list(islice(leads_for(task, scene, change, rng), _LEADS_WEIGHED))
        for _ in range(self._settings.questions.per_task):
            leads = [lead for lead in leads if asked.isdisjoint(_subjects(lead, scene))]
            if not leads:
                return
            lead = rng.choice(leads)
            items = [*lead.right, *rng.sample(lead.wrong, len(LETTERS) - len(lead.right))]
            asked.update(_subjects(lead, scene))
            rng.shuffle(items)
            question = write_question(lead, items, clip.timeline, rng)
            answers = [items.index(item) for item in lead.right]
            timelines = [clip.timeline, change.twin] if change else [clip.timeline]
            # A lead is only a proposal: the answer function has the last word.
            if answers == [answer(question, timeline) for timeline in timelines]:
                twins = (Twin(swap, answers[1]),) if swap else ()
                overlap = overlap_label(question, clip, answers)
                yield Entry(entry_id(clip, question), clip, question, answers[0], twins, overlap)


def _subjects(lead: Lead, scene: Scene) -> list[object]:
    """Two questions of one task that share any of these are near-duplicates."""
    if lead.phrase:
        return [*lead.phrase.lower().split(), tuple(scene.phrases[lead.phrase])]
    if lead.reference_speaker or lead.rank:
        return [lead.reference_speaker or lead.rank]
    if lead.task is Task.CVA:
        return [lead.anchors]
    if lead.anchors:
        return [lead.anchors, lead.right[0]]
    return [lead.task]


def _with_further_twins(entry: Entry, swaps: tuple[Swap, ...]) -> Entry:
    """A clip's other swaps may flip the question too, each to an answer of its own."""
    twins = list(entry.twins)
    answers = [entry.answer_idx, twins[0].answer_idx]
    for swap in swaps:
        if swap is not twins[0].swap and len(twins) < MAX_HARD_NEGATIVES:
            timeline = with_speaker(entry.clip.timeline, swap.utterance, swap.to_speaker)
            moved = answer(entry.question, timeline)
            if moved is not None and moved not in answers and _is_safe(entry):
                twins.append(Twin(swap, moved))
                answers.append(moved)
    if len(twins) == 1:
        return entry
    overlap = overlap_label(entry.question, entry.clip, answers)
    return replace(entry, twins=tuple(twins), overlap=overlap)


def _is_safe(entry: Entry) -> bool:
    """VC and VCD leads also heed laughs and word times, which `answer` cannot see."""
    return entry.question.task not in (Task.VC, Task.VCD_CHANGE)
