"""Writing a clip's questions, given the swaps that it has."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from hearbuild.parallel import forked_map
from hearbuild.planning.candidates import subjects
from hearbuild.planning.entries import (
    EntryFields,
    QuestionGroup,
    Twin,
    entry_id,
    fields_of,
    make_entry,
    rows_of,
)
from hearbuild.planning.fitting import CLIPS_A_BATCH, Kind, Sample, fit_tilts, kinds_to_fit
from hearbuild.planning.rows import Row, Swap
from hearbuild.planning.samples import VoiceBank
from hearbuild.planning.tells import Standings, standings
from hearbuild.planning.tilt import Tilt
from hearbuild.planning.weighing import Weigher
from hearbuild.questions.overlap import overlap_label
from hearbuild.questions.question import PUBLISHED_NAMES, Question, Task
from hearbuild.questions.scene import Lead, Scene
from hearbuild.questions.tasks import RULES, answer
from hearbuild.questions.wording import write_question
from hearbuild.settings import Settings
from hearbuild.storage.spill import Spill, Spilled
from hearbuild.timeline import Clip, Timeline, with_speaker

MAX_HARD_NEGATIVES = 3
# A clip's first choice, the swaps hoped for, and those that have passed.
_VERSIONS_KEPT = 3


def twinned_tasks(settings: Settings) -> list[Task]:
    return [
        task
        for task in settings.questions.tasks
        if RULES[task].flips
        and (settings.preset == "cash" or PUBLISHED_NAMES[task].taxonomy == "Reasoning")
    ]


def asks_for_pairs(settings: Settings) -> bool:
    """Whether the mix has a task that cannot be asked without a twin."""
    return any(PUBLISHED_NAMES[task].taxonomy == "Reasoning" for task in settings.questions.tasks)


class Drafter:
    """The same clip and swaps always give the same questions, whenever they are asked for."""

    def __init__(self, settings: Settings, bank: VoiceBank, model_labelled: frozenset[str]) -> None:
        self._settings = settings
        self._bank = bank
        self._model_labelled = model_labelled
        self._tasks = settings.questions.tasks
        self._twinned = twinned_tasks(settings)
        self._spill = Spill()
        self._weigher = Weigher(settings, self._spill)
        self._scenes: dict[str, Spilled] = {}
        self._tilts: dict[Kind, Tilt] = {}
        self._written: dict[str, dict[tuple[Swap, ...], list[QuestionGroup]]] = defaultdict(dict)
        self._alone: dict[QuestionGroup, QuestionGroup] = {}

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
        if notes := self._scenes.get(clip.id):
            return Scene.from_notes(clip, bytes(notes))
        return Scene(clip, tuple(self._bank.voices(clip, self._settings.seed)))

    def put_aside(self, clip: Clip, notes: bytes) -> None:
        """Keeps the notes of the clip's scene, for when its questions are written."""
        self._scenes[clip.id] = self._spill.put(notes)

    def rows(self, clip: Clip, entries: Sequence[QuestionGroup]) -> Iterator[Row]:
        is_model_labelled = clip.recording in self._model_labelled
        for entry in entries:
            rules = RULES[entry.task]
            has_voices = rules.options == "voices" or rules.detail == "reference_speaker"
            voices = self._bank.voices(clip, self._settings.seed) if has_voices else {}
            yield from rows_of(entry, self._settings.preset, voices, is_model_labelled)

    def fit(self, sample: Sample, forks: int, single_precision: bool) -> None:
        kinds = kinds_to_fit(self._tasks, self._twinned)
        self._tilts = fit_tilts(kinds, sample, self.scene, self._weigher, forks, single_precision)

    def write_all(self, wanted: Sample, forks: int) -> Iterator[Clip]:
        """Writes the entries of these clips for later calls, and gives each clip as it is done."""

        def draft(index: int) -> list[EntryFields]:
            clip, swaps = wanted[index]
            return list(map(fields_of, self._draft(self.scene(clip), swaps, ())))

        drafts = forked_map(draft, range(len(wanted)), forks, CLIPS_A_BATCH)
        for (clip, swaps), drafted in zip(wanted, drafts, strict=True):
            self._keep(clip, swaps, [QuestionGroup(clip, *fields) for fields in drafted])
            yield clip
        self._weigher.forget()

    def entries(self, clip: Clip, swaps: tuple[Swap, ...]) -> list[QuestionGroup]:
        """A task that these swaps flip is asked with twins, and any other without."""
        versions = self._written[clip.id]
        if swaps not in versions:
            self._keep(clip, swaps, self._draft(self.scene(clip), swaps, list(versions.values())))
        return versions[swaps]

    def _keep(self, clip: Clip, swaps: tuple[Swap, ...], entries: list[QuestionGroup]) -> None:
        for entry in entries:
            if isinstance(entry.written, bytes):
                entry.written = self._spill.put(entry.written)
        versions = self._written[clip.id]
        if len(versions) == _VERSIONS_KEPT:
            del versions[list(versions)[1]]
        versions[swaps] = entries

    def without_twins(self, entry: QuestionGroup) -> QuestionGroup:
        if entry not in self._alone:
            self._alone[entry] = replace(
                entry,
                twins=(),
                row_count=1,
                overlap=overlap_label(entry.question, entry.clip, [entry.answer_idx]),
                standings=entry.standings[: len(entry.standings) // entry.row_count],
                counts=entry.counts[:1],
            )
        return self._alone[entry]

    def _draft(
        self, scene: Scene, swaps: tuple[Swap, ...], earlier: Sequence[list[QuestionGroup]]
    ) -> list[QuestionGroup]:
        """`earlier` has the clip's entries for other swaps. Those without twins do not change."""
        entries: list[QuestionGroup] = []
        for task in self._tasks:
            asked: set[object] = set()
            paired = [
                entry
                for swap in (swaps if task in self._twinned else ())
                for entry in self._write(task, scene, swap, swaps, asked)
            ]
            for version in () if paired else earlier:
                own = [entry for entry in version if entry.task is task]
                if not any(entry.twins for entry in own):
                    entries += own
                    break
            else:
                entries += paired or self._write(task, scene, None, (), asked)
        return entries

    def _write(
        self, task: Task, scene: Scene, swap: Swap | None, swaps: Sequence[Swap], asked: set[object]
    ) -> Iterator[QuestionGroup]:
        clip = scene.clip
        for candidates, rng in self._weigher.weigh(task, scene, swap, asked):
            tilt, count = self._tilts.get((task, swap is not None)), len(candidates.options)
            chosen = tilt.draw(candidates.standings, rng) if tilt else rng.randrange(count)
            lead = candidates.leads[chosen % len(candidates.leads)]
            items = candidates.options[chosen].tolist()
            rng.shuffle(items)
            question = write_question(lead, items, clip.timeline, rng)
            answers = [items.index(item) for item in lead.right]
            timelines = [clip.timeline, _twin_timeline(clip, swap)] if swap else [clip.timeline]
            # A lead is only a proposal: the answer function has the last word.
            if answers != [answer(question, timeline) for timeline in timelines]:
                continue
            asked.update(subjects(lead, scene))
            twins = [Twin(swap, answers[1])] if swap else []
            own = candidates.standings[chosen]
            if self._settings.preset == "cash" and swap:
                others = [other for other in swaps if self.may_join(other, twins)]
                twins += _further_twins(question, clip, answers, others)
                if len(twins) > 1:
                    own = standings_of(scene, lead, items, answers[0], twins)
            name = entry_id(clip, question)
            yield make_entry(name, scene, question, answers[0], twins, own, rng.random())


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


def standings_of(
    scene: Scene, lead: Lead, items: list[int], right: int, twins: list[Twin]
) -> Standings:
    rows = [(right, None), *((twin.answer_idx, twin.swap.utterance) for twin in twins)]
    found: Standings = standings(scene, [lead], np.array([items]), rows)[0]
    return found
