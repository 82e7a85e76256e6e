"""Writing a clip's questions, given the swaps that it has."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from hearbuild.errors import InputError, abridged
from hearbuild.languages import ENGLISH, LANGUAGES
from hearbuild.parallel import forked_map
from hearbuild.planning.bias import RANKED_OPTIONS
from hearbuild.planning.clips import VoiceBank
from hearbuild.planning.distractors import CLIPS_A_BATCH, ClipsWithSwaps, OptionSampler
from hearbuild.planning.groups import QuestionGroup, Twin, all_but_clip, group_id, make_group
from hearbuild.planning.rows import Row, Swap, Topic
from hearbuild.plugins import running
from hearbuild.questions.facts import ClipFacts
from hearbuild.questions.question import (
    Question,
    Task,
    answer,
    is_consistent,
    is_worth_asking,
    overlap_label,
    write_question,
)
from hearbuild.questions.tasks import TASKS, find_tasks
from hearbuild.questions.wordings import (
    PRESETS,
    WHO,
    Entries,
    Naming,
    entries_of,
    naming_in,
    placeholders,
    shipped,
    with_phrases,
)
from hearbuild.settings import Settings
from hearbuild.settings.groups import SHIPPED_WORDINGS
from hearbuild.settings.loading import read_config
from hearbuild.timeline import Clip, Excerpt, Timeline

# MERGED planning.wording
# The wordings that a build uses: its preset's own, or those in `questions.wordings`.


def wordings_for(settings: Settings, tasks: Iterable[Task]) -> dict[str, dict[Naming, list[str]]]:
    """By task and naming. Where the files have none, the task's own are used."""
    by_name, language = {task.name: task for task in tasks}, settings.spoken
    if language.name in LANGUAGES.shipped:
        own = shipped(language, settings.preset)
    else:
        own = _read(language.wordings, settings, by_name)
    chosen: Entries = {}
    for source in settings.questions.wordings:
        entries = own if source == SHIPPED_WORDINGS else _read(Path(source), settings, by_name)
        for name, wordings in entries.items():
            chosen.setdefault(name, []).extend(wordings)
    phrases = [
        each for of in _by_naming(chosen.get(WHO, ()), own.get(WHO, ())).values() for each in of
    ]
    found = {
        name: _by_naming(
            with_phrases(chosen.get(name, ()), phrases),
            with_phrases(
                own.get(name, task.wordings if task.language == language.name else ()), phrases
            ),
        )
        for name, task in by_name.items()
    }
    for task in settings.tasks:
        for way in task.namings_among(settings.questions.naming):
            if way not in found[task.name]:
                named = f" that names a speaker by {way}" * (way != "quote")
                raise InputError(
                    f"The task {task} has no wording in {language}{named}. Give one in a file of "
                    "questions.wordings, or leave the task out of questions.mix."
                )
    return found


def _by_naming(chosen: Iterable[str], otherwise: Iterable[str]) -> dict[Naming, list[str]]:
    found: dict[Naming, list[str]] = {}
    for wordings in (otherwise, chosen):
        each = list(dict.fromkeys(wordings))
        found |= {way: [w for w in each if naming_in(w) == way] for way in map(naming_in, each)}
    return found


def _read(path: Path, settings: Settings, tasks: dict[str, Task]) -> Entries:
    tree, usual = read_config(path), shipped(ENGLISH, settings.preset)[WHO]
    # Both presets' are checked, so that one file serves a training set and its benchmark.
    for name, wordings in entries_of(tree, PRESETS, path).items():
        if name != WHO and name not in tasks:
            known = ", ".join([*tasks, WHO])
            raise InputError(f"{path}: {abridged(name, 60)} is no task. Use {known}.")
        models = usual if name == WHO else tasks[name].wordings_in(ENGLISH)
        allowed = list(dict.fromkeys(map(placeholders, models)))
        for wording in wordings:
            if any(placeholders(each) not in allowed for each in with_phrases([wording], usual)):
                raise InputError(
                    f"{path}: a wording of {name} must hold {_listed(allowed)}. "
                    f"This one does not: {abridged(wording, 200)}"
                )
    if not (entries := entries_of(tree, [settings.preset], path)):
        raise InputError(f"{path}: has no wording for {settings.preset}.")
    return entries


def _listed(allowed: Iterable[frozenset[str] | None]) -> str:
    forms = (" and ".join(f"{{{name}}}" for name in sorted(names or ())) for names in allowed)
    return ", or ".join(f"just {form}" if form else "no braces" for form in forms)


# MERGED planning.drafter

MAX_HARD_NEGATIVES = 3
# A clip's first choice, the swaps hoped for, and those that have passed.
_VERSIONS_KEPT = 3


def twinned_tasks(settings: Settings) -> list[Task]:
    """The tasks of the mix that get twins in this preset."""
    is_cash = settings.preset == "cash"
    tasks = [task for task in settings.tasks if not settings.swaps.lacks_control_for(task)]
    return [task for task in tasks if task.can_flip and (is_cash or task.needs_twin)]


def asks_for_pairs(settings: Settings) -> bool:
    """Whether the mix has a task that cannot be asked without a twin."""
    return any(task.needs_twin for task in settings.tasks)


class Drafter:
    """The same clip and swaps always give the same questions, whenever they are asked for."""

    def __init__(self, settings: Settings, bank: VoiceBank, model_labelled: frozenset[str]) -> None:
        self._settings = settings
        self._bank = bank
        self._model_labelled = model_labelled
        self.language = settings.spoken
        self.tasks = find_tasks(settings.plugins)
        self._asked = settings.tasks
        self._wordings = wordings_for(settings, self.tasks.values())
        self._twinned = twinned_tasks(settings)
        self._sampler = OptionSampler(settings)
        self._facts: dict[str, bytes] = {}
        self._written: dict[str, dict[tuple[Swap, ...], list[QuestionGroup]]] = defaultdict(dict)
        self.only_for_twins: set[str] = set()  # ids of clips that get no other question
        self._alone: dict[QuestionGroup, QuestionGroup] = {}

    @property
    def new_tasks(self) -> list[Task]:
        """The tasks for which questions are written to suit a swap."""
        return self._twinned

    def already_served(self, facts: ClipFacts, swap: Swap) -> list[Topic]:
        """Of the questions that are written already, and that the swap flips."""
        return []

    def may_join(self, swap: Swap, twins: Sequence[Twin]) -> bool:
        """With a matched control the original holds one splice, so its twins share that slot."""
        same_slot = all(twin.swap.utterance == swap.utterance for twin in twins)
        return same_slot or not self._settings.swaps.matched_control

    def facts(self, clip: Clip) -> ClipFacts:
        if saved := self._facts.get(clip.id):
            return ClipFacts.load(clip, saved)
        voices = self._bank.voices(clip, self._settings.seed)
        sexes = self._bank.sexes(clip, voices)
        return ClipFacts(clip, tuple(voices), sexes, self._settings.questions.naming, self.language)

    def put_aside(self, clip: Clip, saved: bytes) -> None:
        """Keeps the clip's saved facts, for when its questions are written."""
        self._facts[clip.id] = saved

    def rows(self, clip: Clip, groups: Sequence[QuestionGroup]) -> Iterator[Row]:
        voices = self._bank.voices(clip, self._settings.seed)
        sexes = self._bank.sexes(clip, voices)
        for group in groups:
            yield from self._rows_of(group, voices, sexes)

    def _rows_of(
        self, group: QuestionGroup, voices: Mapping[str, Excerpt], sexes: Mapping[str, str]
    ) -> Iterator[Row]:
        question = group.question(self.tasks[group.task])

        def row(question_id: str, variant: str, twin: Twin | None = None) -> Row:
            return Row(
                question_id=question_id,
                pair_id=None if variant == "none" else group.id,
                variant=variant,
                clip=group.clip,
                question=question,
                answer_idx=(twin or group).answer_idx,
                overlap=group.overlap,
                swap=twin.swap if twin else None,
                reference_voice=voices.get(question.reference_speaker or ""),
                option_voices=tuple(voices[label] for label in question.option_speakers or ()),
                model_labelled=group.clip.recording in self._model_labelled,
                sexes=sexes,
            )

        if self._settings.preset == "cash":
            yield row(group.id, "original")
            for twin in group.twins:
                yield row(f"{group.id}_{twin.swap.recipe}_{twin.swap.id}", "hard_negative", twin)
        elif group.twins:
            yield row(f"{group.id}_original", "original")
            yield row(f"{group.id}_hallucinated", "hallucinated", group.twins[0])
        else:
            yield row(group.id, "none")

    def fit(self, sample: ClipsWithSwaps, forks: int) -> None:
        """Learns from these clips which distractors leave no shortcut."""
        kinds = {
            (task.name, has_twin): task
            for task in self._asked
            if task.options in RANKED_OPTIONS
            for has_twin in (True, False)
            if (task in self._twinned if has_twin else task.stands_alone)
        }
        self._sampler.fit(kinds, sample, self.facts, forks)

    def write_all(self, wanted: ClipsWithSwaps, forks: Callable[[int], int]) -> Iterator[Clip]:
        """Writes the groups of these clips for later calls, and gives each clip as it is done.

        `forks` gives the processes for so many clips.
        """
        wanted = [(clip, swaps) for clip, swaps in wanted if swaps not in self._written[clip.id]]

        def draft(index: int) -> list[tuple[Any, ...]]:
            clip, swaps = wanted[index]
            return list(map(all_but_clip, self._draft_anew(clip, swaps)))

        drafts = forked_map(draft, range(len(wanted)), forks(len(wanted)), CLIPS_A_BATCH)
        for (clip, swaps), drafted in zip(wanted, drafts, strict=True):
            self._keep(clip, swaps, [QuestionGroup(clip, *fields) for fields in drafted])
            yield clip
        self._sampler.forget()

    def groups(self, clip: Clip, swaps: tuple[Swap, ...]) -> list[QuestionGroup]:
        """A task that these swaps flip is asked with twins, and any other without."""
        versions = self._written[clip.id]
        if swaps not in versions:
            self._keep(clip, swaps, self._draft_anew(clip, swaps))
        return versions[swaps]

    def _draft_anew(self, clip: Clip, swaps: tuple[Swap, ...]) -> list[QuestionGroup]:
        if clip.id in self.only_for_twins and not swaps:
            return []
        return self._draft(self.facts(clip), swaps, list(self._written[clip.id].values()))

    def _keep(self, clip: Clip, swaps: tuple[Swap, ...], groups: list[QuestionGroup]) -> None:
        versions = self._written[clip.id]
        if len(versions) == _VERSIONS_KEPT:
            del versions[list(versions)[1]]
        versions[swaps] = groups

    def without_twins(self, group: QuestionGroup) -> QuestionGroup:
        if group not in self._alone:
            question = group.question(self.tasks[group.task])
            overlap = overlap_label(question, group.clip, [group.answer_idx])
            self._alone[group] = replace(group.with_twins(()), overlap=overlap)
        return self._alone[group]

    def _draft(
        self, facts: ClipFacts, swaps: tuple[Swap, ...], earlier: Sequence[list[QuestionGroup]]
    ) -> list[QuestionGroup]:
        """`earlier` has the clip's groups for other swaps. Those without twins do not change."""
        groups: list[QuestionGroup] = []
        for task in self._asked:
            asked: set[Hashable] = set()
            with running(task):
                paired = [
                    group
                    for swap in (swaps if task in self._twinned else ())
                    for group in self._write(task, facts, swap, swaps, asked)
                ]
                if paired or facts.clip.id in self.only_for_twins:
                    groups += paired
                    continue
                for version in earlier:
                    own = [group for group in version if group.task == task.name]
                    if not any(group.twins for group in own):
                        groups += own
                        break
                else:
                    groups += self._write(task, facts, None, (), asked)
        return groups

    def _write(
        self,
        task: Task,
        facts: ClipFacts,
        swap: Swap | None,
        swaps: Sequence[Swap],
        asked: set[Hashable],
    ) -> Iterator[QuestionGroup]:
        clip, weights = facts.clip, self._sampler.weights.get((task.name, swap is not None))
        for proposals, options, ranks, _, rng in self._sampler.draw(task, facts, swap, asked):
            chosen = weights.draw(ranks, rng) if weights else rng.randrange(len(options))
            proposal, items = proposals[chosen], options[chosen].tolist()
            rng.shuffle(items)
            timelines = [clip.timeline, swap.twin_of(clip)] if swap else [clip.timeline]
            wordings = self._wordings[task.name]
            question = write_question(task, proposal, items, facts, timelines, wordings, rng)
            answers = [items.index(item) for item in proposal.right]
            if not _holds(question, facts, timelines, answers):
                continue
            asked.update(task.subjects(proposal, facts))
            twins = [Twin(swap, answers[1])] if swap else []
            if self._settings.preset == "cash" and swap and not task.flips_need_clip:
                others = [other for other in swaps if self.may_join(other, twins)]
                twins += _further_twins(question, facts, answers, others)
            name, known = group_id(clip, question), None if len(twins) > 1 else ranks[chosen]
            yield make_group(name, facts, question, answers[0], twins, rng.random(), known)


def _holds(
    question: Question, facts: ClipFacts, timelines: list[Timeline], answers: list[int]
) -> bool:
    """The answer function has the last word. A plug-in's question must also pass `verify`."""
    if answers != [answer(question, timeline) for timeline in timelines]:
        return False
    if not all(map(partial(question.task.is_fair, question), timelines, answers)):
        return False
    return question.task.name in TASKS.shipped or (
        question.reference_speaker in (None, *facts.voices)
        and all(is_consistent(question, timeline) for timeline in timelines)
    )


def _further_twins(
    question: Question, facts: ClipFacts, answers: list[int], swaps: Sequence[Swap]
) -> list[Twin]:
    """A clip's other swaps may flip the question too, each to an answer of its own."""
    twins: dict[int, Twin] = {}
    for swap in swaps:
        if swap.topic(question.task.name, question.anchors) in swap.asked_elsewhere:
            continue
        moved = answer(question, timeline := swap.twin_of(facts.clip))
        if moved is None or moved in answers or moved in twins:
            continue
        if is_worth_asking(question, facts.cast_of(timeline), moved):
            twins[moved] = Twin(swap, moved)
    return list(twins.values())[: MAX_HARD_NEGATIVES - 1]
